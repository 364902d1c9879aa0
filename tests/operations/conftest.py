import io
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from django.core.management import call_command

from botsite.settings import home as homes
from botsite.settings.services import file_storage
from tests.harness.backups import PASSPHRASE
from tests.harness.deployment import PROJECT


@pytest.fixture
def folder():
    """Like `tmp_path`, but guests can pass through it."""
    with tempfile.TemporaryDirectory(prefix="bs-") as name:
        Path(name).chmod(0o711)
        yield Path(name)


@pytest.fixture
def home(folder, settings, monkeypatch, transactional_db):
    """Give this process a data folder and keys of its own, which an operation may replace."""
    monkeypatch.setenv("BOTSITE_HOME", str(folder / "home"))
    settings.HOME = home = homes.make_home()
    settings.KEYS_LOCK = homes.share_keys(home)
    settings.SECRET_KEY, settings.VAULT_KEYS = homes.secret_key(home), homes.vault_keys(home)
    settings.STORAGES = settings.STORAGES | {"default": file_storage(home)}
    settings.BACKUP_PASSPHRASE = PASSPHRASE
    yield home
    os.close(settings.KEYS_LOCK)


@pytest.fixture
def manage(home):
    """Run a command in this process, and return what it printed."""

    def run(*arguments):
        output = io.StringIO()
        call_command(*map(str, arguments), stdout=output, stderr=output)
        return output.getvalue()

    return run


@pytest.fixture
def elsewhere(folder, model):
    """Run a command as another server would, on SQLite. Whatever happens, it shows no traceback."""

    def run(*arguments, **settings):
        env = {
            "PATH": os.environ["PATH"],
            "BOTSITE_HOME": str(folder / "elsewhere"),
            "ANTHROPIC_BASE_URL": model.url,
            "BOTSITE_BACKUP_PASSPHRASE": PASSPHRASE,
        }
        command = [sys.executable, PROJECT / "manage.py", *arguments]
        done = subprocess.run(
            command, cwd=folder, env=env | settings, capture_output=True, text=True, timeout=120
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run

"""An empty, migrated SQLite database. Migrating takes seconds, so tests start from a copy."""

import hashlib
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from functools import cache
from pathlib import Path

PROJECT = Path(__file__).parents[2]


def copy_migrated(file):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(_migrated())


@cache
def _migrated():
    sources = [*sorted(PROJECT.glob("*/migrations/*.py")), PROJECT / "requirements.txt"]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    kept = PROJECT / "build" / f"migrated-{digest[:16]}.sqlite3"
    if not kept.exists():
        kept.parent.mkdir(exist_ok=True)
        partial = kept.with_suffix(f".{os.getpid()}")
        partial.write_bytes(_migrate())
        partial.rename(kept)
    return kept.read_bytes()


def _migrate():
    with tempfile.TemporaryDirectory(prefix="bs-") as home:
        env = {"BOTSITE_HOME": home, "BOTSITE_ENV_FILE": os.devnull}
        command = [sys.executable, "manage.py", "migrate", "--verbosity=0"]
        subprocess.run(command, cwd=PROJECT, env=env, check=True)
        with closing(sqlite3.connect(Path(home, "database", "botsite.sqlite3"))) as database:
            return database.serialize()

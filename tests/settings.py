"""Settings for tests that run in this process: a scratch home, and no way to a real model."""

import atexit
import os
import shutil
import tempfile

from tests.harness.nowhere import NO_CHAT_SERVICES

_home = tempfile.mkdtemp(prefix="bs-")
os.chmod(_home, 0o711)  # noqa: PTH101 - guests run as another user
atexit.register(shutil.rmtree, _home, ignore_errors=True)

_OURS = "BOTSITE_", "ANTHROPIC_", "OPENAI_"
for _name in [name for name in os.environ if name.startswith(_OURS)]:
    del os.environ[_name]
os.environ.update(
    BOTSITE_HOME=_home,
    BOTSITE_ENV_FILE=os.devnull,
    DATABASE_URL=os.environ.get("TEST_DATABASE_URL", ""),
    REDIS_URL="",
    **NO_CHAT_SERVICES,
)

from botsite.settings import *  # noqa: E402, F403
from botsite.settings import DATABASES  # noqa: E402

if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    # Nothing here has to outlast a power cut.
    DATABASES["default"]["OPTIONS"]["init_command"] += ";PRAGMA synchronous=OFF"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]

"""The `botsite` command, which is also `manage.py`."""

import gc
import logging
import os
import sys
import threading
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line

from policy.plumbing.full_disk import DISK_FULL, is_disk_full

logger = logging.getLogger(__name__)


def main() -> None:
    # With the usual 700, collections slow the start and free next to nothing.
    gc.set_threshold(20_000)
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "botsite.settings")
    try:
        settings.HOME  # noqa: B018 - loads the settings, so that a bad one ends in a sentence
    except ImproperlyConfigured as error:
        sys.exit(f"botsite: {error}")
    sys.excepthook = _log_uncaught
    threading.excepthook = lambda crash: _log_uncaught(*crash[:3])
    execute_from_command_line(sys.argv)


def _log_uncaught(kind: type[BaseException], error: Any, _: object) -> None:
    """Python would print it as it is. The log keeps its format, and leaves out credentials."""
    if is_disk_full(error):
        logger.error("%s (%s)", DISK_FULL, error)
    elif not issubclass(kind, SystemExit | KeyboardInterrupt):
        logger.error("An error was not handled", exc_info=error)

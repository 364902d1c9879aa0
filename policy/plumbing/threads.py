"""Background threads, of which at most one runs for each key."""

import logging
import threading
from collections.abc import Callable
from typing import Any

from django.db import connection

from policy.plumbing.outages import DATABASE_ERRORS

logger = logging.getLogger(__name__)

_lock = threading.Lock()
_running: dict[str, threading.Thread] = {}


def start_once(key: str, work: Callable[..., object], *arguments: Any) -> threading.Thread:
    """Run `work` in a thread, unless one with this key is still running. Return that thread."""
    with _lock:
        # After a fork, the parent's threads are still listed but are not alive.
        if not (key in _running and _running[key].is_alive()):
            thread = threading.Thread(
                target=_run, args=[key, work, arguments], name=key, daemon=True
            )
            _running[key] = thread
            thread.start()
        return _running[key]


def _run(key: str, work: Callable[..., object], arguments: tuple[Any, ...]) -> None:
    try:
        work(*arguments)
    except DATABASE_ERRORS as error:
        logger.warning("The database failed %s: %s", key, error)
    except Exception:
        logger.exception("%s failed", key)
    finally:
        connection.close()
        with _lock:
            del _running[key]

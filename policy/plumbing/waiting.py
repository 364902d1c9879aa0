"""How a long wait is given up, and what it may hold meanwhile."""

import time
from collections.abc import Callable

from django.db import connection

from policy.plumbing.faults import fault_point

# Called at least every CHECK_SECONDS during a wait. It raises to abandon the wait.
Check = Callable[[], None]

CHECK_SECONDS = 0.2


def never() -> None:
    """The check of a caller who waits to the end."""


def release_connection() -> None:
    """Hand this thread's database connection back to the pool, before a wait on the network."""
    fault_point("waiting")
    if connection.vendor == "postgresql" and not connection.in_atomic_block:
        connection.close()


def pause(seconds: float, check: Check = never) -> None:
    release_connection()
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        check()
        time.sleep(min(left, CHECK_SECONDS))

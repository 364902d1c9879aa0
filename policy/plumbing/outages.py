"""Waiting out a database that is busy or absent."""

import time
from collections.abc import Callable
from typing import TypeVar

from django.db import InterfaceError, OperationalError, connection

DATABASE_ERRORS = OperationalError, InterfaceError
PATIENCE_SECONDS = 120
RETRY_SECONDS = 0.5

T = TypeVar("T")


def retry_database(attempt: Callable[[], T]) -> T:
    """Repeat `attempt` until the database lets it through, so that what is in hand is not lost."""
    give_up = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return attempt()
        except DATABASE_ERRORS:
            # Inside a transaction, only the whole of it can be repeated.
            if connection.in_atomic_block or time.monotonic() > give_up:
                raise
            connection.close()
            time.sleep(RETRY_SECONDS)

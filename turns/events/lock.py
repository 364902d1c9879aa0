"""The lock that puts all of one owner's changes in a single order."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, transaction

from turns.base import prepared


@contextmanager
def owner_lock(owner_id: int) -> Iterator[None]:
    """Open a transaction in which nobody else starts, parks, resumes or ends this owner's turns.

    It is always taken before any turn's row, so two changes cannot deadlock.
    """
    with transaction.atomic():
        # On SQLite, a transaction already holds the whole database.
        if connection.features.has_select_for_update:
            prepared.fetch("SELECT 1 FROM turns_account WHERE user_id = %s FOR UPDATE", [owner_id])
        yield

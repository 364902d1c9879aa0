"""The lock that puts all of one owner's changes in a single order."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction

from turns.models import Account


@contextmanager
def owner_lock(owner_id: int) -> Iterator[None]:
    """Open a transaction in which nobody else starts, parks, resumes or ends this owner's turns.

    It is always taken before any turn's row, so two changes cannot deadlock.
    """
    with transaction.atomic():
        list(Account.objects.select_for_update().filter(pk=owner_id).values_list("pk"))
        yield

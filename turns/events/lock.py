"""The lock that puts all of one owner's changes in a single order."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib.auth.models import User
from django.db import connection, transaction

from turns import access
from turns.base import prepared
from turns.models import Bot, Role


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


@contextmanager
def change_by(
    by: User | None, bot: Bot, role: Role = Role.OWNER, *, or_permission: str = ""
) -> Iterator[None]:
    """Take the owner's lock, and refuse a person who lacks the role. None is the bot itself.

    A request is checked when it comes in, but the bot may have changed hands since. Staff who have
    the admin's `or_permission` need no role.
    """
    with owner_lock(bot.owner_id):
        if by and or_permission and by.is_staff and by.has_perm(or_permission):
            access.require_same_owner(bot)
        elif by:
            access.require(by, bot, role)
        yield

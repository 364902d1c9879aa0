"""Wait for an owner's events. One query serves all of a process's streams, and needs no Redis."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from django.contrib.auth import HASH_SESSION_KEY
from django.contrib.auth.models import User
from django.contrib.sessions.backends.db import SessionStore
from django.db import Error, connection
from django.utils import timezone
from knox.models import AuthToken

from turns.models import Account

T = TypeVar("T")

POLL_SECONDS = 0.1

# For each waiting stream: its owner, and the number of the last event that it has.
_waiting: dict[asyncio.Future[int], tuple[int, int]] = {}
_poller: asyncio.Task[None] | None = None


@dataclass(frozen=True)
class Listener:
    """Who opened a stream, which must end when their token, session or account does."""

    user_id: int
    token: str
    session: str

    @classmethod
    def of(cls, request: Any) -> "Listener":
        token = request.auth.pk if request.auth else ""
        return cls(request.user.pk, token, "" if token else request.session.session_key)

    def is_welcome(self) -> bool:
        if self.token:
            token = AuthToken.objects.filter(pk=self.token, user__is_active=True)
            return bool(token.exclude(expiry__lte=timezone.now()).exists())
        user = User.objects.filter(pk=self.user_id, is_active=True).first()
        # An expired session loads as an empty one. A new password changes the user's hash.
        signed_in_with = SessionStore(self.session).get(HASH_SESSION_KEY)
        return user is not None and signed_in_with == user.get_session_auth_hash()


async def in_thread(function: Callable[..., T], *arguments: Any) -> T:
    """Run a function that uses the database, and keep no connection afterwards."""

    def run() -> T:
        try:
            return function(*arguments)
        finally:
            connection.close()

    return await asyncio.to_thread(run)


async def newest_event(owner_id: int, after: int, seconds: float) -> int:
    """Return the number of the owner's newest event as soon as it is past `after`, else `after`."""
    global _poller
    future: asyncio.Future[int] = asyncio.get_running_loop().create_future()
    _waiting[future] = owner_id, after
    if _poller is None or _poller.done():
        _poller = asyncio.create_task(_poll())
    try:
        return await asyncio.wait_for(future, seconds)
    except TimeoutError:
        return after
    finally:
        del _waiting[future]


async def _poll() -> None:
    while waiting := dict(_waiting):
        with suppress(Error):
            newest = await in_thread(_newest, {owner_id for owner_id, _ in waiting.values()})
            for future, (owner_id, after) in waiting.items():
                # An owner who was deactivated is absent, and their streams wake to find that out.
                if not future.done() and (owner_id not in newest or newest[owner_id] > after):
                    future.set_result(newest.get(owner_id, after))
        await asyncio.sleep(POLL_SECONDS)


def _newest(owner_ids: set[int]) -> dict[int, int]:
    accounts = Account.objects.filter(pk__in=owner_ids, user__is_active=True)
    return dict(accounts.values_list("pk", "last_event"))

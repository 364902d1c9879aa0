"""Wait for events. One query serves all of a process's streams, and needs no Redis."""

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

from botsite import tokens
from botsite.positions import Position
from botsite.users import has_lapsed
from turns.models import Account

T = TypeVar("T")

POLL_SECONDS = 0.1

# For each waiting stream: its user, and how far it has got.
_waiting: dict[asyncio.Future[None], tuple[int, Position]] = {}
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

    def person(self) -> User | None:
        """The user as they are now, with their token's limits. None once they are signed out."""
        if self.token:
            keys = AuthToken.objects.filter(pk=self.token, user__is_active=True)
            key = keys.exclude(expiry__lte=timezone.now()).select_related("user", "details").first()
            return tokens.holder_of(key) if key and not has_lapsed(key.user) else None
        user = User.objects.filter(pk=self.user_id, is_active=True).first()
        # An expired session loads as an empty one. A new password changes the user's hash.
        signed_in_with = SessionStore(self.session).get(HASH_SESSION_KEY)
        return user if user and signed_in_with == user.get_session_auth_hash() else None


async def in_thread(function: Callable[..., T], *arguments: Any) -> T:
    """Run a function that uses the database, and keep no connection afterwards."""

    def run() -> T:
        try:
            return function(*arguments)
        finally:
            connection.close()

    return await asyncio.to_thread(run)


async def wait_past(position: Position, user_id: int, seconds: float) -> None:
    """Return once a log has more events, the user has been deactivated, or the time is up."""
    global _poller
    future: asyncio.Future[None] = asyncio.get_running_loop().create_future()
    _waiting[future] = user_id, position
    if _poller is None or _poller.done():
        _poller = asyncio.create_task(_poll())
    try:
        with suppress(TimeoutError):
            await asyncio.wait_for(future, seconds)
    finally:
        del _waiting[future]


async def _poll() -> None:
    while waiting := dict(_waiting):
        with suppress(Error):
            owner_ids = {owner for _, position in waiting.values() for owner in position}
            newest, active = await in_thread(_newest, owner_ids)
            for future, (user_id, position) in waiting.items():
                is_behind = any(newest.get(owner, 0) > place for owner, place in position.items())
                if not future.done() and (is_behind or user_id not in active):
                    future.set_result(None)
        await asyncio.sleep(POLL_SECONDS)


def _newest(owner_ids: set[int]) -> tuple[Position, set[int]]:
    accounts = Account.objects.filter(pk__in=owner_ids)
    rows = list(accounts.values_list("pk", "last_event", "user__is_active"))
    return {pk: last for pk, last, _ in rows}, {pk for pk, _, is_active in rows if is_active}

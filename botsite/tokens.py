"""API tokens: making them, and holding their users to their limits."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import DatabaseError, transaction
from django.db.models import QuerySet
from django.utils import timezone
from knox.models import AuthToken

from botsite.models import Token
from turns import access
from turns.access import Limits, Scope
from turns.base.errors import Conflict
from turns.models import Bot

MAX_TOKENS = 200
# So that reading through the API seldom writes.
LAST_USE_STEP = timedelta(minutes=1)


def tokens_of(user: User) -> QuerySet[Token]:
    return Token.objects.filter(key__user=user).select_related("key")


def issue_token(user: User, name: str = "Command line") -> str:
    """Return a new token with no limits, for someone who has the server's own shell."""
    return _store(user, name, Limits())[1]


def create_token(
    user: User,
    name: str,
    scopes: Iterable[str],
    bots: Iterable[Bot] | None = None,
    expires_at: datetime | None = None,
) -> tuple[Token, str]:
    """Return the token and its text, of which only a hash is kept."""
    only = None if bots is None else frozenset(bot.pk for bot in bots)
    wanted = Limits(frozenset(scopes), only, expires_at)
    if expires_at and expires_at <= timezone.now():
        raise ValidationError({"expires_at": "This time has passed."})
    _require_no_stronger(user, wanted, "make")
    if tokens_of(user).count() >= MAX_TOKENS:
        raise Conflict(f"You have {MAX_TOKENS} tokens, which is the limit. Revoke one first.")
    return _store(user, name, wanted)


def revoke_token(token: Token, *, by: User) -> None:
    _require_no_stronger(by, token.limits, "revoke")
    token.key.delete()


def _require_no_stronger(user: User, other: Limits, verb: str) -> None:
    if not access.limits_of(user).covers(other):
        raise PermissionDenied(
            f"A token cannot {verb} one with a scope or a bot that it lacks, or that outlives it."
        )


@transaction.atomic
def _store(user: User, name: str, limits: Limits) -> tuple[Token, str]:
    key, text = AuthToken.objects.create(user)
    key.expiry = limits.expires_at
    key.save(update_fields=["expiry"])
    token = Token.objects.create(
        key=key,
        name=name,
        scopes=[scope.value for scope in Scope if scope in limits.scopes],
        bots=None if limits.bots is None else sorted(map(str, limits.bots)),
    )
    return token, str(text)


def holder_of(key: AuthToken) -> User:
    """Its user, held to its limits."""
    user, limits = key.user, key.details.limits
    access.limit(user, limits)
    if limits.bots is not None:  # What staff may do reaches every bot. This is never saved.
        user.is_staff = user.is_superuser = False
    return user


def note_use(token: Token) -> None:
    now = timezone.now()
    if token.last_used_at is None or now - token.last_used_at > LAST_USE_STEP:
        with suppress(DatabaseError), transaction.atomic():  # On a full disk, reading still works.
            token.change(last_used_at=now)

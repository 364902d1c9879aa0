"""What a worker keeps in memory between steps, so that it need not read it again.

None of it is trusted. A kept turn is good only while its epoch is the stored one, and the rest is
checked against versions as the turn is written. A version is a digest of the rows themselves, so no
change to them can forget to raise it.
"""

import threading
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar, cast
from uuid import UUID

from django.contrib.auth.models import User
from django.db import connection, models

from guests.models import Guest
from policy.models import Rule
from policy.rules import rules_for
from turns.base import prepared
from turns.models import Bot, Call, Context, Secret, Turn
from turns.secrets import vault

MAX_KEPT = 2000

_WITH_GUEST = "JOIN guests_guest ON guests_guest.id = turns_bot.guest_id"
_BOT = (
    f"SELECT {prepared.columns_of(Bot, Guest)} FROM turns_bot {_WITH_GUEST} WHERE turns_bot.id = %s"
)
_FREE_TURN = f"""
    SELECT {prepared.columns_of(Turn, Bot, Guest, Context)} FROM turns_turn
    JOIN turns_bot ON turns_bot.id = turns_turn.bot_id {_WITH_GUEST}
    JOIN turns_context ON turns_context.id = turns_turn.context_id
    WHERE turns_turn.id = %s AND round = %s AND phase = %s AND NOT leased AND due_at IS NOT NULL
"""
_CALLS = f"""
    SELECT {prepared.columns_of(Call)} FROM turns_call
    WHERE turn_id = %s AND round = %s ORDER BY created_at
"""

Value = TypeVar("Value")


@dataclass
class LoadedTurn:
    """A turn, with its bot, guest and context, and the calls of its current round."""

    turn: Turn
    calls: list[Call] = field(default_factory=list)
    # Of the bot and its guest. None when they have just been read.
    bot_version: str | None = None


class Safeguards(NamedTuple):
    """The rules that judge a bot's calls, and the secrets to mask in their results."""

    version: str
    rules: list[Rule]
    secrets: list[vault.Sealed]


class _Shelf(Generic[Value]):
    """Holds the most recently stored values."""

    def __init__(self) -> None:
        self._values: dict[UUID, Value] = {}
        self._lock = threading.Lock()

    def put(self, key: UUID, value: Value) -> None:
        with self._lock:
            self._values.pop(key, None)
            self._values[key] = value
            if len(self._values) > MAX_KEPT:
                del self._values[next(iter(self._values))]

    def get(self, key: UUID) -> Value | None:
        return self._values.get(key)

    def take(self, key: UUID) -> Value | None:
        with self._lock:
            return self._values.pop(key, None)


# A step takes its turn off the shelf, so no two threads share one.
turns: _Shelf[LoadedTurn] = _Shelf()
# By bot. These are never changed, so threads do share them.
safeguards: _Shelf[Safeguards] = _Shelf()


def load_turn(turn_id: UUID, round: int, phase: str) -> LoadedTurn | None:
    """Read the turn, if this step is its next one and no worker has it."""
    for row in prepared.fetch(_FREE_TURN, [turn_id, round, phase]):
        turn, bot, guest, context = prepared.instances_in(row, Turn, Bot, Guest, Context)
        turn.bot, bot.guest, turn.context = bot, guest, context
        rows = prepared.fetch(_CALLS, [turn_id, round]) if phase == Turn.Phase.ACT else []
        calls = [call for row in rows for call in prepared.instances_in(row, Call)]
        for call in calls:
            call.turn = turn
        return LoadedTurn(turn, calls)
    return None


def load_bot(bot_id: UUID) -> Bot:
    [row] = prepared.fetch(_BOT, [bot_id])
    bot, guest = prepared.instances_in(row, Bot, Guest)
    bot.guest = guest
    return cast(Bot, bot)


def safeguards_of(turn: Turn) -> Safeguards:
    """They may be out of date. A write that relies on them checks their version."""
    return safeguards.get(turn.bot_id) or _load_safeguards(turn)


def _load_safeguards(turn: Turn) -> Safeguards:
    [version] = select(turn, safeguards_version())
    while True:
        rules = list(rules_for(turn.bot_id, turn.bot.owner_id))
        loaded = Safeguards(version, rules, vault.sealed_secrets(turn.bot_id))
        # If the version is the same before and after, the rows that were read belong to it.
        [version] = select(turn, safeguards_version())
        if version == loaded.version:
            safeguards.put(turn.bot_id, loaded)
            return loaded


def select(turn: Turn, *columns: str) -> Any:
    sql = f"SELECT {', '.join(columns)} FROM turns_turn WHERE id = %s"
    for row in prepared.fetch(sql, [turn.pk]):
        return row
    raise Turn.DoesNotExist


# These two return SQL, for a statement about one row of the turns' table.


@cache
def safeguards_version() -> str:
    digests = [
        # More rules than reach the bot, which can only cause a needless reload.
        _digest(Rule, "one.bot_id = turns_turn.bot_id OR one.bot_id IS NULL"),
        _digest(User.groups.through, f"one.user_id = {_of_bot('owner_id')}"),
        _digest(Secret, "one.bot_id = turns_turn.bot_id"),
    ]
    return " || ".join(digests)


@cache
def claim_columns() -> tuple[str, ...]:
    """The version of the bot and its guest, whether anything has arrived, and the last entry."""
    bot = _digest(Bot, "one.id = turns_turn.bot_id")
    guest = _digest(Guest, f"one.id = {_of_bot('guest_id')}")
    return (
        f"{bot} || {guest}",
        "EXISTS (SELECT 1 FROM turns_arrival WHERE turn_id = turns_turn.id)",
        "(SELECT max(id) FROM turns_entry WHERE context_id = turns_turn.context_id)",
    )


def _of_bot(column: str) -> str:
    return f"(SELECT {column} FROM turns_bot WHERE turns_bot.id = turns_turn.bot_id)"


def _digest(model: type[models.Model] | Any, where: str) -> str:
    if connection.vendor == "postgresql":
        rows = "md5(string_agg(one::text, '' ORDER BY one.id))"
    else:  # SQLite has no hash function, and no network to send the rows over.
        columns = ", ".join(f'one."{field.column}"' for field in model._meta.concrete_fields)
        rows = f"group_concat(json_array({columns}))"
    return f"(SELECT coalesce({rows}, '-') FROM {model._meta.db_table} AS one WHERE {where})"

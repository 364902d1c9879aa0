"""Work that a person started reaches no bot or channel that is closed to that person.

An asker is someone whose words a turn has read, and who cannot reach all of the owner's bots: a
member, or a token for some bots. Work that descends from the turn keeps its askers. Each is stored
as `[user id, the token's bot ids or null]`, and their roles are looked up when they matter.
"""

from collections.abc import Iterator
from typing import Any
from uuid import UUID

from django.contrib.auth.models import User

from turns import access
from turns.base.errors import Conflict
from turns.models import Bot, Role, Routine, Turn

Askers = list[list[Any]]


def of_person(user: User | None, bot: Bot) -> Askers:
    if user is None:
        return []
    only = access.limits_of(user).bots
    if only is None:
        return [] if user.pk == bot.owner_id else [[user.pk, None]]
    return [[user.pk, sorted(map(str, only))]]


def of(work: Turn | Routine) -> Askers:
    """Read afresh, since a message may have joined a turn that a worker keeps in memory."""
    return type(work).objects.values_list("askers", flat=True).get(pk=work.pk)


def add(work: Turn | Routine, askers: Askers) -> None:
    """Hold the owner's lock."""
    if askers:
        work.change(askers=merged(of(work), askers))


def merged(first: Askers, second: Askers) -> Askers:
    return [*first, *(asker for asker in second if asker not in first)]


def open_bots(turn: Turn, bots: list[Bot]) -> list[Bot]:
    """Those that every asker of the turn could write to."""
    for person in _people(turn):
        theirs = set(access.bots_of(person, Role.MEMBER).values_list("pk", flat=True))
        bots = [bot for bot in bots if person.is_active and bot.pk in theirs]
    return bots


def require_none(turn: Turn, wish: str) -> None:
    for person in _people(turn):
        if person.pk != turn.bot.owner_id or access.limits_of(person).bots is not None:
            raise Conflict(
                f"This work was asked for by {person.username}, whose reach is limited to some "
                f"bots, so it cannot {wish}. Your owner can ask for that."
            )


def _people(turn: Turn) -> Iterator[User]:
    for user_id, bots in of(turn):
        person = User.objects.filter(pk=user_id).first()
        person = person or User(pk=user_id, username="a former user", is_active=False)
        only = None if bots is None else frozenset(map(UUID, bots))
        access.limit(person, access.Limits(bots=only))
        yield person

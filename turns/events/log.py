"""The numbered log of changes that event streams read, and the activity feed."""

from collections.abc import Iterable

from django.db import transaction
from django.db.models import F

from policy.plumbing.faults import fault_point
from turns.base import prepared
from turns.base.text import storable
from turns.models import Account, Activity, Approval, Bot, Event, Row, Turn

Subject = Row | Turn | Approval | Activity


@transaction.atomic(savepoint=False)
def announce(owner_id: int, subject: Subject) -> None:
    """Add an event saying that the subject was made or changed. It has no other effect."""
    event = Event(
        owner_id=owner_id,
        bot_id=subject.bot_id,
        kind=type(subject).__name__.lower(),
        subject_id=subject.pk,
        snapshot={name: getattr(subject, name) for name in subject.CHANGING_FIELDS},
    )

    def store(number: int) -> None:
        event.number = number
        prepared.run(prepared.insert(event))

    # This also takes the owner's lock, so events are numbered in the order of their commits.
    count = prepared.update(Account, where={"user": owner_id}, add={"last_event": 1})
    prepared.run(count.returns(("last_event",), store))
    fault_point("writing")


@transaction.atomic(savepoint=False)
def note_activity(bot: Bot, kind: str, detail: str, turn: Turn | None = None) -> None:
    activity = Activity(bot=bot, turn=turn, kind=kind, detail=storable(detail))
    announce(bot.owner_id, activity)  # First, since the owner's lock comes before any other.
    activity.save(force_insert=True)


def wake_streams(user_ids: Iterable[int]) -> None:
    """Which bots these users can see has changed. Each skips a number, which wakes their streams.

    It is done after the commit and one at a time, since each takes an owner's lock.
    """
    accounts = [Account.objects.filter(pk=user_id) for user_id in user_ids]

    def wake() -> None:
        for account in accounts:
            account.update(last_event=F("last_event") + 1)

    transaction.on_commit(wake, robust=True)

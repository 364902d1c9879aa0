"""The numbered log of changes that event streams read, and the activity feed."""

from django.db import transaction
from django.db.models import QuerySet

from turns.base import prepared
from turns.base.signals import announced
from turns.base.text import storable
from turns.events.lock import owner_lock
from turns.models import CODE_KIND, Account, Activity, Approval, Bot, Event, Row, Turn

Subject = Row | Turn | Approval | Activity


@prepared.Query
def _last_event(owner_id: int) -> QuerySet[Account, tuple[int]]:
    return Account.objects.select_for_update().filter(pk=owner_id).values_list("last_event")


@transaction.atomic(savepoint=False)
def announce(owner_id: int, subject: Subject) -> None:
    """Tell the owner's clients that something was made or changed, if the change commits."""
    if isinstance(subject, Turn) and subject.kind == CODE_KIND:
        return
    number = sum(last for (last,) in _last_event(owner_id)) + 1
    prepared.update(Account, {"user": owner_id}, {"last_event": number})
    event = Event(
        owner_id=owner_id,
        number=number,
        bot_id=subject.bot_id,
        kind=type(subject).__name__.lower(),
        subject_id=subject.pk,
        snapshot={name: getattr(subject, name) for name in subject.CHANGING_FIELDS},
    )
    prepared.insert([event])
    announced.send(type(subject), subject=subject, owner_id=owner_id)


def note_activity(bot: Bot, kind: str, detail: str, turn: Turn | None = None) -> None:
    with owner_lock(bot.owner_id):
        activity = Activity.objects.create(bot=bot, turn=turn, kind=kind, detail=storable(detail))
        announce(bot.owner_id, activity)

"""Fill the outbox. It follows the event log, so a round does nothing for chat apps."""

import secrets
from collections.abc import Iterable
from typing import Any

from django.contrib.auth.models import User
from django.db.models import F, QuerySet
from django.utils import timezone

from turns.chat_apps import cards, links
from turns.chat_apps.targets import Target, Work, hearers, page_of, places
from turns.events import outbox
from turns.events.lock import owner_lock
from turns.models import (
    Account,
    Activity,
    Approval,
    ChatLink,
    ChatPost,
    Event,
    Role,
    Row,
    Turn,
)

BATCH_EVENTS = 500


def follow(owner_id: int, held: QuerySet[ChatLink]) -> bool:
    """Write the posts for the owner's new events, and move past those. False if none matters."""
    theirs = held.filter(bot__owner=owner_id).defer("tokens")
    newest = Account.objects.get(pk=owner_id).last_event
    if not (behind := list(theirs.filter(last_event__lt=newest))):
        return False
    oldest = min(link.last_event for link in behind)
    new = Event.objects.filter(owner=owner_id, number__gt=oldest, number__lte=newest)
    new = new.filter(bot_id__in={link.bot_id for link in behind}).order_by("number")
    if len(events := list(new[:BATCH_EVENTS])) == BATCH_EVENTS:
        newest = events[-1].number
    events = [one for one in events if one.kind != "turn" or one.snapshot.get("in_inbox")]
    moving = held.filter(pk__in=[link.pk for link in behind], last_event__lt=newest)
    if not events:
        moving.update(last_event=newest)
        return False
    with owner_lock(owner_id):
        # Read again, since a link may have been removed, or taken by another beat.
        for link in moving.defer("tokens").select_for_update(no_key=True):
            for event in events:
                if event.bot_id == link.bot_id and event.number > link.last_event:
                    _tell_of(link, event)
        moving.update(last_event=newest)
    return True


def remind(approval: Approval, people: QuerySet[User]) -> None:
    """Show the card again, at the end of the chat. The caller holds the owner's lock."""
    topic = f"reminder:{approval.pk}:{timezone.now():%F %T}"
    for link in approval.bot.chat_links.exclude(state=ChatLink.State.PAUSED):
        targets = places(link, people, Role.APPROVER)
        if not approval.turn.lane:
            targets = Work(link, approval.turn).keep_private(targets)
        for target in _once_each(targets, topic):
            target.post(topic, text="Still waiting: ", **_card_for(link, approval))


def show_row(row: Row, targets: list[Target]) -> None:
    topic = f"row:{row.pk}"
    for target in _once_each(targets, topic):
        card = {"row": row, "token": secrets.token_hex(12), "page": page_of(target.link)}
        target.say(topic, cards.words_of(row), **(card if row.state else {}))
        for file in row.files.all():
            target.post(topic, file=file)


def _tell_of(link: ChatLink, event: Event) -> None:
    model, tell = TELLERS[event.kind]
    if subject := model.objects.filter(pk=event.subject_id).first():
        tell(link, subject)


def _tell_of_row(link: ChatLink, row: Row) -> None:
    if row.kind == Row.Kind.USER:
        return
    if row.state not in ("", Row.State.OPEN):
        _refresh(link.posts.filter(row=row))
        return
    show_row(row, hearers(link, row.turn, row.kind if outbox.is_news(row) else "", row.channel_id))


def _tell_of_approval(link: ChatLink, approval: Approval) -> None:
    _refresh(link.posts.filter(approval=approval))
    if approval.state == Approval.State.PENDING:
        topic = f"approval:{approval.pk}:{approval.revision}"
        for target in _once_each(hearers(link, approval.turn, "approval"), topic):
            target.post(topic, **_card_for(link, approval))


def _tell_of_failure(link: ChatLink, turn: Turn) -> None:
    if turn.in_inbox:
        topic = f"turn:{turn.pk}"
        for target in _once_each(hearers(link, turn, "turn_failed", turn.channel_id), topic):
            target.say(topic, _titled(link, "turn_failed", turn.detail), page=page_of(link))


def _tell_of_activity(link: ChatLink, activity: Activity) -> None:
    # Word of a link's failure would wait behind that failure, and be stale when it came.
    if activity.kind in outbox.EVENTS and activity.kind != links.FAILED:
        topic = f"activity:{activity.pk}"
        for target in _once_each(hearers(link, None, activity.kind), topic):
            target.say(topic, _titled(link, activity.kind, activity.detail), page=page_of(link))


TELLERS: dict[str, tuple[Any, Any]] = {
    "row": (Row, _tell_of_row),
    "approval": (Approval, _tell_of_approval),
    "turn": (Turn, _tell_of_failure),
    "activity": (Activity, _tell_of_activity),
}


def _titled(link: ChatLink, event: str, detail: str) -> str:
    return f"{outbox.EVENTS[event][0].format(link.bot)}. {detail}"


def _card_for(link: ChatLink, approval: Approval) -> dict[str, Any]:
    card = {"approval": approval, "revision": approval.revision, "token": secrets.token_hex(12)}
    return card | {"page": page_of(link)}


def _refresh(posts: QuerySet[ChatPost]) -> None:
    posts.update(version=F("version") + 1)
    posts.filter(due_at=None).exclude(message_id="").update(due_at=timezone.now())


def _once_each(targets: list[Target], topic: str) -> Iterable[Target]:
    """Lazily, so that a chat that is listed twice has heard by the second time."""
    return (target for target in targets if not target.has_heard(topic))

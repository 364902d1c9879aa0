"""What an owner is told of. A notification commits with the change that it is about."""

from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from turns.base.links import public_url
from turns.base.text import clip, storable
from turns.events.lock import owner_lock
from turns.events.log import note_activity
from turns.models import Approval, Bot, Notification, Receiver, Row, Turn

# It fits the shortest message of any hosted service, with room for the link.
BODY_CHARS = 800
# An approval's notification waits this long for others to go with it.
GATHER = timedelta(seconds=3)
# And this long if the owner has just been told of another, or is settling those of the same work.
QUIET = timedelta(minutes=1)

TITLES = {
    "approval": "{} needs your approval",
    "question": "{} has a question",
    "secret_request": "{} needs a secret",
    "egress_blocked": "{} needs a host allowed",
    "skill_proposal": "{} proposes a skill",
    "sign_in_lapsed": "{} needs you to sign in again",
    "message": "{} sent a message",
    "notice": "{} sent a notice",
    "turn_failed": "A turn of {} failed",
    "routine_skipped": "A routine of {} is blocked",
    "routine_cancelled": "A run of {} was cancelled",
    "budget_warning": "{} is near a daily cap",
}
IN_THE_INBOX = "egress_blocked", "skill_proposal", "sign_in_lapsed"


def tell(owner_id: int, event: str, body: str, bot: Bot | None, page: str) -> None:
    notifications = [_written(one, event, body, bot, page) for one in _receivers_of(owner_id)]
    Notification.objects.bulk_create(notifications)


def _receivers_of(owner_id: int) -> QuerySet[Receiver]:
    return Receiver.objects.filter(owner_id=owner_id, owner__is_active=True).defer("url")


def _written(receiver: Receiver, event: str, body: str, bot: Bot | None, page: str) -> Notification:
    return Notification(
        receiver=receiver,
        event=event,
        bot_id=bot.pk if bot else None,
        title=TITLES[event].format(bot.name if bot else "Your spending"),
        body=clip(body, BODY_CHARS),
        link=public_url() + page,
    )


def alert(bot: Bot, kind: str, detail: str, turn: Turn | None = None) -> None:
    """Put something in the activity feed, and tell the owner of it too."""
    with owner_lock(bot.owner_id):
        note_activity(bot, kind, detail, turn)
        page = "/inbox/" if kind in IN_THE_INBOX else f"/bots/{bot.pk}/"
        tell(bot.owner_id, kind, storable(detail), bot, page)


def tell_of_approval(approval: Approval) -> None:
    bot, now = approval.bot, timezone.now()
    # The arguments stay on this server.
    body = f"It wants to use {approval.tool}. {approval.reason}".strip()
    just_settled = bot.approvals.filter(
        turn__origin=approval.turn.origin, settled_at__gt=now - QUIET
    )
    for receiver in _receivers_of(bot.owner_id):
        told_at = receiver.told_of_approval_at
        is_attending = (told_at and told_at > now - QUIET) or just_settled.exists()
        notification = _written(receiver, "approval", body, bot, f"/bots/{bot.pk}/")
        notification.approval = approval
        notification.due_at = now + (QUIET if is_attending else GATHER)
        notification.save(force_insert=True)


def as_one(notifications: list[Notification]) -> Notification:
    """Return what to send for these, which are all about approvals if there are several."""
    if len(notifications) == 1:
        return notifications[0]
    newest = notifications[-1]
    one_bot = all(one.bot_id == newest.bot_id for one in notifications)
    lines = [clip(f"{one.title}. {one.body}", BODY_CHARS // 4) for one in notifications]
    return Notification(
        # A receiver that drops repeated ids must not drop a retry that has gained an approval.
        id=newest.id,
        created_at=newest.created_at,
        event=newest.event,
        bot_id=newest.bot_id if one_bot else None,
        title=f"{len(notifications)} calls need your approval",
        body=clip("\n".join(lines), BODY_CHARS),
        link=newest.link if one_bot else f"{public_url()}/inbox/",
    )


def tell_of_row(row: Row) -> None:
    """A person who is waiting for the turn sees its bubbles anyway."""
    if row.bot and (row.kind != Row.Kind.MESSAGE or (row.turn and row.turn.unattended)):
        tell(row.bot.owner_id, row.kind, row.text, row.bot, _page_of(row))


def tell_of_ending(turn: Turn) -> None:
    if turn.in_inbox:
        tell(turn.bot.owner_id, "turn_failed", turn.detail, turn.bot, _page_of(turn))


def _page_of(subject: Row | Turn) -> str:
    return f"/channels/{subject.channel_id}/" if subject.channel_id else f"/bots/{subject.bot_id}/"

"""What people are told of. A notification commits with the change that it is about."""

from datetime import timedelta
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.dispatch import Signal
from django.utils import timezone

from turns import access
from turns.base.links import public_url
from turns.base.text import clip, storable
from turns.events.lock import owner_lock
from turns.events.log import note_activity
from turns.models import Approval, Bot, Notification, Receiver, Role, Row, Turn

# It fits the shortest message of any hosted service, with room for the link.
BODY_CHARS = 800
# An approval's notification waits this long for others to go with it.
GATHER = timedelta(seconds=3)
# And this long for one who has just been told of another, or if the same work is being settled.
QUIET = timedelta(minutes=1)

# For each event, its title, and the role that a person needs to be told of it.
EVENTS = {
    "approval": ("{} needs your approval", Role.APPROVER),
    "approval_reminder": ("{} is still waiting for your approval", Role.APPROVER),
    "too_few_approvers": ("{} needs more approvers", Role.OWNER),
    "question": ("{} has a question", Role.MEMBER),
    "secret_request": ("{} needs a secret", Role.OWNER),
    "egress_blocked": ("{} needs a host allowed", Role.APPROVER),
    "skill_proposal": ("{} proposes a skill", Role.OWNER),
    "sign_in_lapsed": ("{} needs you to sign in again", Role.OWNER),
    "chat_app_failed": ("A chat app of {} is not working", Role.OWNER),
    "message": ("{} sent a message", Role.READER),
    "notice": ("{} sent a notice", Role.READER),
    "turn_failed": ("A turn of {} failed", Role.MEMBER),
    "routine_skipped": ("A routine of {} is blocked", Role.OWNER),
    "routine_cancelled": ("A run of {} was cancelled", Role.OWNER),
    "budget_warning": ("{} is near a daily cap", Role.OWNER),
}
IN_THE_INBOX = "egress_blocked", "skill_proposal", "sign_in_lapsed"

# With `approval` and `people`. Chat apps learn of all else from the event log.
reminded = Signal()


def tell_owner(owner_id: int, event: str, body: str, bot: Bot | None, page: str) -> None:
    _tell(User.objects.filter(pk=owner_id, is_active=True), event, body, bot, page)


def _tell(people: QuerySet[User], event: str, body: str, bot: Bot | None, page: str) -> None:
    notifications = [_written(one, event, body, bot, page) for one in _receivers_of(people)]
    Notification.objects.bulk_create(notifications)


def audience(bot: Bot, event: str, channel_id: UUID | None = None) -> QuerySet[User]:
    """Those who hear of such an event. What happens in a channel is for its owner alone."""
    return access.people_of(bot, Role.OWNER if channel_id else EVENTS[event][1])


def _receivers_of(people: QuerySet[User]) -> QuerySet[Receiver]:
    return Receiver.objects.filter(owner__in=people).defer("url")


def _written(receiver: Receiver, event: str, body: str, bot: Bot | None, page: str) -> Notification:
    return Notification(
        receiver=receiver,
        event=event,
        bot_id=bot.pk if bot else None,
        title=EVENTS[event][0].format(bot.name if bot else "Your spending"),
        body=clip(body, BODY_CHARS),
        link=public_url() + page,
    )


def alert(bot: Bot, kind: str, detail: str, turn: Turn | None = None) -> None:
    """Put something in the activity feed, and tell people of it too."""
    with owner_lock(bot.owner_id):
        note_activity(bot, kind, detail, turn)
        page = "/inbox/" if kind in IN_THE_INBOX else f"/bots/{bot.pk}/"
        _tell(audience(bot, kind), kind, storable(detail), bot, page)


def tell_of_approval(approval: Approval) -> None:
    bot, now = approval.bot, timezone.now()
    if shortfall := access.shortfall([bot], approval.approvers):
        alert(bot, "too_few_approvers", shortfall, approval.turn)
    notifications = _about(approval, "approval", audience(bot, "approval"))
    same_work = bot.approvals.filter(turn__origin=approval.turn.origin)
    is_attended = notifications and same_work.filter(settled_at__gt=now - QUIET).exists()
    for notification in notifications:
        told_at = notification.receiver.told_of_approval_at
        was_just_told = told_at and told_at > now - QUIET
        notification.due_at = now + (QUIET if is_attended or was_just_told else GATHER)
    Notification.objects.bulk_create(notifications)


def remind_of(approval: Approval) -> None:
    """Tell those who could allow it, and have not."""
    people = audience(approval.bot, "approval_reminder").exclude(pk__in=approval.settled_by.all())
    Notification.objects.bulk_create(_about(approval, "approval_reminder", people))
    reminded.send(Approval, approval=approval, people=people)


def _about(approval: Approval, event: str, people: QuerySet[User]) -> list[Notification]:
    # The arguments stay on this server.
    bot, body = approval.bot, f"It wants to use {approval.tool}. {approval.reason}".strip()
    written = [_written(one, event, body, bot, f"/bots/{bot.pk}/") for one in _receivers_of(people)]
    for notification in written:
        notification.approval = approval
    return written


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


def is_news(row: Row) -> bool:
    """A person who is waiting for the turn sees its bubbles anyway."""
    return row.kind != Row.Kind.MESSAGE or bool(row.turn and row.turn.unattended)


def tell_of_row(row: Row) -> None:
    if row.bot and is_news(row):
        people = audience(row.bot, row.kind, row.channel_id)
        _tell(people, row.kind, row.text, row.bot, _page_of(row))


def tell_of_ending(turn: Turn) -> None:
    if turn.in_inbox:
        people = audience(turn.bot, "turn_failed", turn.channel_id)
        _tell(people, "turn_failed", turn.detail, turn.bot, _page_of(turn))


def _page_of(subject: Row | Turn) -> str:
    return f"/channels/{subject.channel_id}/" if subject.channel_id else f"/bots/{subject.bot_id}/"

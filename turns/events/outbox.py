"""What an owner is told of. A notification commits with the change that it is about."""

from turns.base.links import public_url
from turns.base.text import clip, storable
from turns.events.lock import owner_lock
from turns.events.log import note_activity
from turns.models import Approval, Bot, Notification, Receiver, Row, Turn

# It fits the shortest message of any hosted service, with room for the link.
BODY_CHARS = 800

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
    if receivers := Receiver.objects.filter(owner_id=owner_id, owner__is_active=True).only("pk"):
        fields = {
            "event": event,
            "bot_id": bot and bot.pk,
            "title": TITLES[event].format(bot.name if bot else "Your spending"),
            "body": clip(body, BODY_CHARS),
            "link": public_url() + page,
        }
        Notification.objects.bulk_create(Notification(receiver=one, **fields) for one in receivers)


def alert(bot: Bot, kind: str, detail: str, turn: Turn | None = None) -> None:
    """Put something in the activity feed, and tell the owner of it too."""
    with owner_lock(bot.owner_id):
        note_activity(bot, kind, detail, turn)
        page = "/inbox/" if kind in IN_THE_INBOX else f"/bots/{bot.pk}/"
        tell(bot.owner_id, kind, storable(detail), bot, page)


def tell_of_approval(approval: Approval) -> None:
    # The arguments stay on this server.
    body, bot = f"It wants to use {approval.tool}. {approval.reason}".strip(), approval.bot
    tell(bot.owner_id, "approval", body, bot, f"/bots/{bot.pk}/")


def tell_of_row(row: Row) -> None:
    """A person who is waiting for the turn sees its bubbles anyway."""
    if row.bot and (row.kind != Row.Kind.MESSAGE or (row.turn and row.turn.unattended)):
        tell(row.bot.owner_id, row.kind, row.text, row.bot, _page_of(row))


def tell_of_ending(turn: Turn) -> None:
    if turn.in_inbox:
        tell(turn.bot.owner_id, "turn_failed", turn.detail, turn.bot, _page_of(turn))


def _page_of(subject: Row | Turn) -> str:
    return f"/channels/{subject.channel_id}/" if subject.channel_id else f"/bots/{subject.bot_id}/"

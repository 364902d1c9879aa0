"""What an owner is told of. A notification commits with the change that it is about."""

from typing import Any

from django.dispatch import receiver

from turns.base.links import public_url
from turns.base.signals import announced
from turns.base.text import clip
from turns.events.log import Subject
from turns.models import Activity, Approval, Bot, Notification, Receiver, Row, StopReason, Turn

# It fits the shortest message of any hosted service, with room for the link.
BODY_CHARS = 800

TITLES = {
    "approval": "{} needs your approval",
    "question": "{} has a question",
    "secret_request": "{} needs a secret",
    "egress_blocked": "{} needs a host allowed",
    "notice": "{} sent a notice",
    "turn_failed": "A turn of {} failed",
    "routine_skipped": "A routine of {} is blocked",
    "routine_cancelled": "A run of {} was cancelled",
    "budget_warning": "{} is near a daily cap",
}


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


@receiver(announced)
def tell_of_change(subject: Subject, owner_id: int, **_: Any) -> None:
    event, body = _news_of(subject)
    if event in TITLES:
        tell(owner_id, event, body, subject.bot, _page_of(subject))


def _page_of(subject: Subject) -> str:
    match subject:
        case Activity(kind="egress_blocked"):
            return "/inbox/"
        case Row() | Turn() if subject.channel_id:
            return f"/channels/{subject.channel_id}/"
    return f"/bots/{subject.bot_id}/"


def _news_of(subject: Subject) -> tuple[str, str]:
    match subject:
        case Approval(state=Approval.State.PENDING):
            # The arguments stay on this server.
            return "approval", f"It wants to use {subject.tool}. {subject.reason}".strip()
        case Row(state=Row.State.OPEN) | Row(kind=Row.Kind.NOTICE):
            return subject.kind, subject.text
        # A child's failure goes to its parent, which decides what the owner should hear.
        case Turn(state=Turn.State.DONE, parent_id=None) if subject.stop_reason not in (
            StopReason.FINISHED,
            StopReason.CANCELLED,
        ):
            return "turn_failed", subject.detail
        case Activity():
            return subject.kind, subject.detail
    return "", ""

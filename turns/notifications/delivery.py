"""Empty the outbox. Each receiver has a thread, so that a slow one holds up only itself."""

import logging
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from policy.plumbing.threads import start_once
from policy.plumbing.waiting import release_connection
from turns import access
from turns.base.links import public_url
from turns.base.text import storable
from turns.events import outbox
from turns.models import Approval, Bot, Notification, Receiver
from turns.notifications import services

logger = logging.getLogger(__name__)

# The waits between them double, from 2 seconds up to an hour: about 20 hours in all.
MAX_ATTEMPTS = 31
MAX_WAIT_SECONDS = 3600
# After this, a notification whose beat died while sending it is sent again.
CLAIM = timedelta(seconds=3 * services.SEND_SECONDS)


def deliver_due() -> None:
    for receiver_id in _due().values_list("receiver", flat=True).distinct():
        start_once(f"receiver-{receiver_id}", _serve, receiver_id)


def send_test(owner: User, urls: list[str] | None = None) -> list[Receiver]:
    """Try these URLs now, or else the owner's saved ones. The `error`s say how it went."""
    receivers = list(owner.receivers.all())
    if urls is not None:
        saved = {receiver.url: receiver for receiver in receivers}
        receivers = [saved.get(url) or Receiver(owner=owner, url=url) for url in urls]
    sample = Notification(
        event="test",
        title="Botsite can reach you",
        body="You will hear here when a bot needs you.",
        link=f"{public_url()}/inbox/",
    )
    release_connection()
    with ThreadPoolExecutor(len(receivers) or 1) as pool:
        errors = list(pool.map(lambda receiver: services.send(receiver.url, sample), receivers))
    for receiver, error in zip(receivers, errors, strict=True):
        _record(receiver, error)
    return receivers


def _due() -> QuerySet[Notification]:
    return Notification.objects.filter(due_at__lte=timezone.now())


def _serve(receiver_id: int) -> None:
    waiting = Notification.objects.filter(receiver=receiver_id).select_related("receiver")
    while notification := (waiting & _due()).order_by("created_at").first():
        _attempt(notification)


def _attempt(notification: Notification) -> None:
    receiver = notification.receiver
    _drop_closed(receiver)
    if not (claimed := _claim(notification)):
        return
    error = services.send(receiver.url, outbox.as_one(claimed))
    _record(receiver, error)
    rows = Notification.objects.filter(pk__in=[one.pk for one in claimed])
    if not error:
        rows.delete()
        return
    wait = timedelta(seconds=min(2 ** (notification.attempts + 1), MAX_WAIT_SECONDS))
    rows.update(due_at=timezone.now() + wait)
    given_up, _ = rows.filter(attempts__gte=MAX_ATTEMPTS).delete()
    if given_up:
        logger.warning("A notification to %s was given up: %s", receiver, error)


def _drop_closed(receiver: Receiver) -> None:
    """Its person may have lost a bot since one was written. A deleted bot's are still sent."""
    closed = Bot.objects.exclude(pk__in=access.bots_of(receiver.owner))
    receiver.notifications.filter(bot_id__in=closed.values("pk")).delete()


@transaction.atomic
def _claim(notification: Notification) -> list[Notification]:
    """Return it and those that go with it, or none if it is stale or another beat has it."""
    claim = {"attempts": F("attempts") + 1, "due_at": timezone.now() + CLAIM}
    if not _due().filter(pk=notification.pk, attempts=notification.attempts).update(**claim):
        return []
    if notification.approval_id is None:
        return [notification]
    pending = Notification.objects.filter(
        receiver=notification.receiver, approval__state=Approval.State.PENDING
    )
    together = list(pending.order_by("created_at"))
    if notification not in together:
        notification.delete()
        return []
    others = [one.pk for one in together if one != notification]
    Notification.objects.filter(pk__in=others).update(**claim)
    Receiver.objects.filter(pk=notification.receiver_id).update(told_of_approval_at=timezone.now())
    return together


def _record(receiver: Receiver, error: str) -> None:
    receiver.tried_at, receiver.error = timezone.now(), storable(error)
    Receiver.objects.filter(pk=receiver.pk).update(tried_at=receiver.tried_at, error=receiver.error)

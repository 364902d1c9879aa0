"""Empty the outbox. Each receiver has a thread, so that a slow one holds up only itself."""

import logging
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils import timezone

from policy.plumbing.threads import start_once
from policy.plumbing.waiting import release_connection
from turns.base.links import public_url
from turns.base.text import storable
from turns.models import Notification, Receiver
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
    attempts, receiver = notification.attempts + 1, notification.receiver
    # Another beat may have read the same row.
    unclaimed = Notification.objects.filter(pk=notification.pk, attempts=notification.attempts)
    if not unclaimed.update(attempts=attempts, due_at=timezone.now() + CLAIM):
        return
    error = services.send(receiver.url, notification)
    _record(receiver, error)
    if error and attempts < MAX_ATTEMPTS:
        wait = timedelta(seconds=min(2**attempts, MAX_WAIT_SECONDS))
        notification.change(due_at=timezone.now() + wait)
        return
    if error:
        logger.warning("A notification to %s was given up: %s", receiver, error)
    notification.delete()


def _record(receiver: Receiver, error: str) -> None:
    receiver.tried_at, receiver.error = timezone.now(), storable(error)
    Receiver.objects.filter(pk=receiver.pk).update(tried_at=receiver.tried_at, error=receiver.error)

"""An owner's own settings."""

from collections.abc import Sequence

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError

from turns.events.lock import owner_lock
from turns.models import Account, Receiver
from turns.notifications import services
from turns.notifications.delivery import send_test

MAX_RECEIVERS = 10


def notify_urls_of(owner: User) -> list[str]:
    return [receiver.url for receiver in owner.receivers.all()]


def update_account(
    owner: User, timezone: str | None = None, notify_urls: Sequence[str] | None = None
) -> None:
    """A routine keeps the zone that it was made with."""
    if timezone is not None:
        Account(timezone=timezone).clean_fields(exclude=["user"])
    urls = None if notify_urls is None else _checked(notify_urls, known=notify_urls_of(owner))
    with owner_lock(owner.pk):
        if timezone is not None:
            Account.objects.filter(pk=owner.pk).update(timezone=timezone)
        if urls is not None:
            _set_receivers(owner, urls)


def try_notify_urls(owner: User, notify_urls: Sequence[str] | None = None) -> list[Receiver]:
    """Send a test to these URLs without saving them, or else to the saved ones."""
    urls = None if notify_urls is None else _checked(notify_urls, known=notify_urls_of(owner))
    return send_test(owner, urls)


def _checked(given: Sequence[str], known: Sequence[str]) -> list[str]:
    urls = list(dict.fromkeys(filter(None, map(str.strip, given))))
    if len(urls) > MAX_RECEIVERS:
        raise ValidationError({"notify_urls": f"Give at most {MAX_RECEIVERS} URLs."})
    for number, url in enumerate(urls, 1):
        if url not in known and (fault := services.fault_in(url)):
            raise ValidationError({"notify_urls": f"URL {number}: {fault}"})
    return urls


def _set_receivers(owner: User, urls: list[str]) -> None:
    """One that stays keeps the notifications that it has yet to be sent."""
    receivers = {receiver.url: receiver for receiver in owner.receivers.all()}
    for url in receivers.keys() - urls:
        receivers[url].delete()
    for url in urls:
        if url not in receivers:
            owner.receivers.create(url=url)

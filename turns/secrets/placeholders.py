"""What a sandbox gets in place of a secret that is bound to hosts, and what its proxy makes of it.

Placeholders are rows, so they go on working while the worker that issued them is dead.
"""

from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from uuid import UUID

from django.db.models import Q
from django.utils import timezone
from django.utils.crypto import salted_hmac

from guests import allow_list
from guests.bound_secrets import BoundSecret
from guests.models import Provider
from turns.base.errors import CallFailed
from turns.models import Call, Placeholder, Secret
from turns.secrets import vault

PREFIX = "botsite-placeholder-"
# No longer than a common token, or `base64` would wrap `x-access-token:$TOKEN` onto two lines.
TOKEN_CHARS = 40


def issue(secret: Secret, holder: str, seconds: float, call: Call | None = None) -> str:
    """Return a placeholder that works for so long, and only while `call` runs.

    `holder` names the command or server that gets it, and is always given the same one.
    """
    if secret.bot.guest.provider != Provider.SANDBOX:
        raise CallFailed(
            f"{secret.name} is bound to hosts, so only a sandbox's proxy can send it. "
            "This computer has no proxy."
        )
    vault.current_value(secret)  # Fail now if its key is lost, with the reason.
    token = (PREFIX + salted_hmac(PREFIX, f"{holder} {secret.pk}").hexdigest())[:TOKEN_CHARS]
    expires_at = timezone.now() + timedelta(seconds=seconds)
    Placeholder.objects.update_or_create(
        token=token, defaults={"secret": secret, "call": call, "expires_at": expires_at}
    )
    return token


def withdraw(values: Iterable[str]) -> None:
    """End those of these values that are placeholders."""
    if tokens := [value for value in values if value.startswith(PREFIX)]:
        Placeholder.objects.filter(token__in=tokens).delete()


def bound_to(guest_id: UUID, host: str, port: int) -> list[BoundSecret]:
    """Return the secrets that may be sent there, each with its placeholders that work now."""
    running = Q(call=None) | Q(call__state=Call.State.STARTED)
    live = Placeholder.objects.filter(running, expires_at__gt=timezone.now())
    found = []
    for secret in Secret.objects.filter(bot__guest=guest_id):
        if allow_list.allows(secret.hosts, host, port):
            tokens = live.filter(secret=secret).values_list("token", flat=True)
            with suppress(CallFailed, Secret.DoesNotExist):  # Its key is lost, or it just went.
                value = vault.current_value(secret).encode()
                found.append(BoundSecret(value, [token.encode() for token in tokens]))
    return found

"""Get a server going again when a vault key is lost for good."""

import secrets
from collections import Counter
from typing import Any

from django.db import transaction

from botsite.operations import keys, readiness
from guests import keys as ssh_keys
from guests.models import Guest, SshHost, State
from turns.models import Routine


def discard_unreadable() -> Counter[str]:
    """Return how many rows of each kind lost something, by what became of them."""
    with readiness.alone():
        readiness.require_fleet_stopped()
        with transaction.atomic():
            # A row cannot even be deleted while it holds a value that cannot be read.
            damaged: dict[tuple[Any, Any], list[str]] = {}
            for row, name in list(keys.unreadable_values()):
                damaged.setdefault((row.model, row.values_list("pk").get()[0]), []).append(name)
                row.update(**{name: ""})
            return Counter(
                f"{model._meta.verbose_name_plural} {_mend(model, pk, names)}"
                for (model, pk), names in damaged.items()
            )


def _mend(model: Any, pk: Any, emptied: list[str]) -> str:
    row = model._base_manager.filter(pk=pk)
    if model is Guest:
        row.update(**ssh_keys.for_sandbox())
        row.filter(wanted=State.RUNNING).update(state=State.HIBERNATED, wanted=State.HIBERNATED)
        return "were given new SSH keys, and keep their files"
    if model is SshHost:
        row.update(private_key=ssh_keys.generate())
        return "need their private keys entered again"
    if model is Routine:
        row.filter(hook=True).update(hook_token=secrets.token_urlsafe())
        return "have new hook URLs, and no signing secret"
    if all(model._meta.get_field(name).blank for name in emptied):
        return f"lost their {' and '.join(emptied)}"
    row.delete()
    return "were deleted"

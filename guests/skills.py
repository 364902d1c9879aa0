"""Getting skills' folders to ~/.skills. What a skill is, only the package above knows."""

from collections.abc import Callable, Iterable
from typing import NamedTuple
from uuid import UUID

from django.db.models import F

from guests import helpers, lifecycle
from guests.agent.frames import CHUNK_BYTES
from guests.errors import GuestError
from guests.models import Guest, Provider
from policy.plumbing.waiting import Check


class Package(NamedTuple):
    name: str
    version: str
    # Returns a zip that holds the one folder `name`.
    zipped: Callable[[], bytes]


def reorder(guest_ids: Iterable[UUID]) -> None:
    """Tell these sandboxes' hosts that their skills have changed. A wake waits for that."""
    Guest.objects.filter(pk__in=guest_ids).update(skills_ordered=F("skills_ordered") + 1)


def provide(guest: Guest, package: Package, check: Check) -> None:
    """Return once the folder is in the guest."""
    lifecycle.wake(guest, check)
    in_sandbox = guest.provider == Provider.SANDBOX
    failure = "Its files could not be put on your computer"
    with helpers.borrow(guest, check) as helper:
        present = helper.ask(
            "skill_version", check, failure=failure, name=package.name, in_sandbox=in_sandbox
        )
        if present["version"] == package.version:
            return
        if in_sandbox:
            reorder([guest.pk])
            raise GuestError(f"{failure}: its host did not write them. Try once more.")
        data = package.zipped()
        chunks = (data[at : at + CHUNK_BYTES] for at in range(0, len(data), CHUNK_BYTES))
        helper.ask(
            "place_skill",
            check,
            failure=failure,
            content=chunks,
            name=package.name,
            version=package.version,
        )

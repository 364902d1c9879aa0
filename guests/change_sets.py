"""Orders for snapshots of a sandbox's home, and for undoing what lies between two of them.

Each is a row, which the guest's host carries out. So the caller may be on any machine.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from django.db import IntegrityError, transaction
from django.db.models import F

from guests.errors import GuestError
from guests.models import ChangeSet, ChangeSetQuerySet, Controller, Guest, GuestHost, Provider, Step
from guests.signals import snapshot_failed
from policy.plumbing.waiting import Check, never, pause

POLL_SECONDS = 0.03
# The first snapshot of a large home copies all of it.
MAX_OPENING_SECONDS = 180
MAX_WAIT_SECONDS = 60
HOST_RESTART_SECONDS = 20
TOO_SLOW = "The guest host did not take the snapshot in time."
NO_ANSWER = "The computer's host is busy or does not answer. Try again."
OWNER_USED_DESKTOP = "You used the desktop meanwhile."


def prepare(guest: Guest) -> None:
    """Have the host copy what is new now, so that `begin` later finds little to do."""
    if guest.provider == Provider.SANDBOX:
        Guest.objects.filter(pk=guest.pk).update(wants_snapshot=True)


def begin(guest: Guest, name: UUID, check: Check = never) -> None:
    """Return once the set's first snapshot is taken, or has failed. Calling again does nothing."""
    row = ChangeSet.objects.filter(pk=name)
    if not row.exists():
        control_changes, controller = Guest.objects.values_list(
            "control_changes", "controller"
        ).get(pk=guest.pk)
        overlap = OWNER_USED_DESKTOP if controller == Controller.OWNER else ""
        fields = {"guest": guest, "control_changes": control_changes, "overlap": overlap}
        ChangeSet.objects.get_or_create(pk=name, defaults=fields)
    opening = row.filter(step=Step.OPENING)
    is_late = not _wait_while(opening, MAX_OPENING_SECONDS, check)
    if is_late and opening.update(step=Step.FAILED, error=TOO_SLOW):
        snapshot_failed.send(ChangeSet, change_set=row.get())


def end(name: UUID) -> None:
    """Order the set's last snapshot, if it was begun."""
    row = ChangeSet.objects.filter(pk=name, step__in=[Step.OPENING, Step.OPEN])
    if row.exists():
        row.filter(step=Step.OPENING).delete()
        row.exclude(control_changes=F("guest__control_changes")).note_overlap(OWNER_USED_DESKTOP)
        row.update(step=Step.CLOSING)


@contextmanager
def other_work(guest: Guest, what: str, check: Check = never) -> Iterator[None]:
    """For changing a home outside any set, so that none takes it for its own work.

    `what` is a sentence for the sets that are open, whose undo then asks first.
    """
    sets = ChangeSet.objects.filter(guest=guest)
    _wait_while(sets.filter(step__in=[Step.CLOSING, Step.RESTORING]), MAX_WAIT_SECONDS, check)
    sets.note_overlap(what)
    yield
    sets.note_overlap(what)  # A slow upload can land in a turn that began after it did.


def when_closed(name: UUID) -> ChangeSet | None:
    """Wait for the set's last snapshot. None if it was never begun, or changed nothing."""
    row = ChangeSet.objects.filter(pk=name)
    if not _wait_while(row.filter(step__in=[Step.OPEN, Step.CLOSING]), MAX_WAIT_SECONDS):
        raise GuestError(NO_ANSWER)
    return row.first()


def undo(change_set: ChangeSet, *, force: bool, objection: str = "") -> ChangeSet:
    """Order the undo and return its own set: closed, refused, doubted, failed or still restoring.

    Without `force`, the host doubts it if there is an `objection` or if it finds one of its own.
    """
    change_set.undos.filter(step__in=[Step.REFUSED, Step.DOUBTED]).delete()
    try:
        with transaction.atomic():
            order = change_set.undos.create(
                guest_id=change_set.guest_id, step=Step.UNDOING, force=force, error=objection
            )
    except IntegrityError:
        raise GuestError("This is being undone already.") from None
    row = ChangeSet.objects.filter(pk=order.pk)
    _wait_while(row.filter(step__in=[Step.UNDOING, Step.RESTORING]), MAX_WAIT_SECONDS)
    # Withdrawn, so that it does not take the owner by surprise when the host returns.
    row.filter(step=Step.UNDOING).delete()
    if outcome := row.first():
        return outcome
    raise GuestError(f"Nothing was undone. {NO_ANSWER}")


def _wait_while(sets: ChangeSetQuerySet, seconds: float, check: Check = never) -> bool:
    """False if some still match after that time, or once their host has been silent for a while."""
    began, unattended = time.monotonic(), sets.exclude(guest__host__in=GuestHost.objects.alive())
    while sets.exists():
        waited = time.monotonic() - began
        if waited > seconds or (waited > HOST_RESTART_SECONDS and unattended.exists()):
            return False
        pause(POLL_SECONDS + min(waited / 10, 0.5), check)
    return True

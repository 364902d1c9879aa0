"""Orders for a guest. Each is written on its row, and a sandbox's host carries it out."""

import threading
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.db import connection, transaction
from django.db.models import F, Q
from django.utils import timezone

from guests import egress, helpers
from guests.errors import NO_COMPUTER, GuestError, Unreachable, WakeFailed
from guests.models import (
    DiscardedDisk,
    Guest,
    GuestHost,
    GuestQuerySet,
    Provider,
    State,
    seconds_ago,
)
from policy.plumbing.waiting import Check, never, pause

WAKE_SECONDS = 30
# A live host that has the order may be unpacking a large home.
SLOW_WAKE_SECONDS = 600
POLL_SECONDS = 0.05
DRAINING_IDLE_SECONDS = 10
NO_HOST = (
    f"No guest host took up the computer within {WAKE_SECONDS} seconds. "
    "Start one with `botsite guesthost`."
)


def create_guest(**fields: Any) -> Guest:
    guest = Guest(**fields)
    guest.full_clean()
    guest.save()
    return guest


@transaction.atomic
def update_guest(guest: Guest, **fields: Any) -> None:
    """Change `provider`, `ssh_host`, `egress` or `hibernate_when_idle`. A sandbox's files stay."""
    if fields.get("provider", Provider.SSH) != Provider.SSH:
        fields.setdefault("ssh_host", None)
    machine = guest.provider, guest.ssh_host_id
    for name, value in fields.items():
        setattr(guest, name, value)
    guest.full_clean(validate_unique=False)
    guest.save(update_fields=list(fields))
    if "egress" in fields:
        egress.forget_allowed(guest)
    if machine != (guest.provider, guest.ssh_host_id):
        _row(guest).become(State.STOPPED, wanted=State.STOPPED, ssh_home="", boot=F("boot") + 1)
    guest.refresh_from_db()


def wake(guest: Guest, check: Check = never, *, patience_seconds: float = 0) -> None:
    """Return once a shell works, with `guest` refreshed.

    An SSH host that cannot be reached is tried again for `patience_seconds`.
    """
    _refresh(guest)
    if not guest.has_computer:
        raise WakeFailed(NO_COMPUTER)
    _order_awake(guest)
    if guest.provider == Provider.SSH:
        _connect_to_ssh_host(guest, check, patience_seconds)
    else:
        _wait_for_sandbox(guest, check)


def request_wake(guest: Guest) -> None:
    _refresh(guest)
    if guest.has_computer:
        _order_awake(guest)
    if guest.provider == Provider.SSH:  # It has no host to carry out the order.
        waker = threading.Thread(target=_wake_unattended, args=[guest.pk], daemon=True)
        transaction.on_commit(waker.start)


def hibernate(guest: Guest) -> None:
    _hibernate(_row(guest))
    # With no host at work there are no programs to end, and nobody else to say so.
    unattended = _row(guest).exclude(host__in=GuestHost.objects.alive())
    unattended.filter(wanted=State.HIBERNATED).exclude(state=State.HIBERNATED).become(
        State.HIBERNATED
    )
    guest.refresh_from_db()


@transaction.atomic
def recreate(guest: Guest) -> None:
    """Give a sandbox an empty home and new keys, on whichever host has room.

    An SSH host's files are not ours to remove: it is only connected to afresh.
    """
    if guest.provider == Provider.SANDBOX:
        _discard_disk(guest)
        guest.change_sets.all().expire()
        _row(guest).become(
            State.STARTING,
            wanted=State.RUNNING,
            host=None,
            disk=uuid.uuid4(),
            client_key="",
            excess_mb=0,
            used_mb=0,
            may_only_delete=False,
        )
    request_wake(guest)


@transaction.atomic
def destroy(guest: Guest) -> None:
    """Delete the row. The host ends the programs and removes the files when it sees that."""
    _discard_disk(guest)
    _row(guest).delete()


def set_draining(host_name: str, draining: bool) -> None:
    if not GuestHost.objects.filter(name=host_name).update(draining=draining):
        raise GuestError(f"There is no guest host named {host_name}.")


def sweep(busy: Iterable[Any]) -> None:
    """Beat's part: idle guests, long sleepers and dead hosts. `busy` holds ids that are in use."""
    awake = Guest.objects.filter(wanted=State.RUNNING)
    watched = Q(watched_at__gte=seconds_ago(settings.LEASE_SECONDS + settings.IDLE_SECONDS))
    in_use = Q(pk__in=busy)
    awake.filter(in_use, used_at__lt=seconds_ago(_stale_use_seconds())).update(
        used_at=timezone.now()
    )
    idle = Q(hibernate_when_idle=True, used_at__lt=seconds_ago(settings.IDLE_SECONDS))
    drained = Q(
        host__in=GuestHost.objects.filter(draining=True),
        used_at__lt=seconds_ago(DRAINING_IDLE_SECONDS),
    )
    settled = awake.filter(state__in=[State.RUNNING, State.STOPPED])
    _hibernate(settled.filter(idle | drained).exclude(in_use | watched))

    sandboxes = Guest.objects.filter(provider=Provider.SANDBOX, host__isnull=False)
    sandboxes.filter(
        wanted=State.HIBERNATED,
        state=State.HIBERNATED,
        state_at__lt=seconds_ago(settings.ARCHIVE_SECONDS),
    ).update(wanted=State.ARCHIVED)

    attended = Q(provider=Provider.SANDBOX, host__in=GuestHost.objects.alive())
    sandboxes.filter(state=State.RUNNING).exclude(attended).become(State.STOPPED)
    overdue = Guest.objects.filter(state=State.STARTING, state_at__lt=seconds_ago(WAKE_SECONDS))
    overdue.filter(provider=Provider.SSH).become(State.STOPPED)
    overdue.exclude(attended).become(State.STOPPED, error=NO_HOST)


def _row(guest: Guest) -> GuestQuerySet:
    return Guest.objects.filter(pk=guest.pk)


def _refresh(guest: Guest) -> None:
    try:
        guest.refresh_from_db()
    except Guest.DoesNotExist:
        raise WakeFailed("The computer was deleted.") from None


def _stale_use_seconds() -> float:
    """Use is recorded only this often, so that waking a running guest seldom writes."""
    return float(min(settings.IDLE_SECONDS, DRAINING_IDLE_SECONDS)) / 4


def _order_awake(guest: Guest) -> None:
    is_running = guest.wanted == guest.state == State.RUNNING
    if is_running and guest.used_at > seconds_ago(_stale_use_seconds()):
        return
    _row(guest).update(used_at=timezone.now())
    # One that is running but was ordered to sleep may be ending now, so it starts again too.
    not_running = _row(guest).exclude(wanted=State.RUNNING, state=State.RUNNING)
    not_running.exclude(wanted=State.RUNNING, state=State.STARTING).become(
        State.STARTING, wanted=State.RUNNING
    )
    _refresh(guest)


def _hibernate(guests: GuestQuerySet) -> None:
    guests = guests.exclude(provider=Provider.NONE).exclude(wanted=State.ARCHIVED)
    guests.filter(provider=Provider.SSH).become(State.HIBERNATED, wanted=State.HIBERNATED)
    guests.update(wanted=State.HIBERNATED)


def _discard_disk(guest: Guest) -> None:
    # Locked, because a host may be claiming the guest at this moment.
    for host, disk in _row(guest).select_for_update().values_list("host", "disk"):
        if host:
            DiscardedDisk.objects.get_or_create(disk=disk, host_id=host)


def _wait_for_sandbox(guest: Guest, check: Check) -> None:
    began, cause = time.monotonic(), "The computer took too long to start."
    while True:
        if guest.state == State.ERROR:
            raise WakeFailed(guest.error)
        if guest.state == State.RUNNING and guest.skills_placed == guest.skills_ordered:
            try:
                with helpers.borrow(guest, check) as helper:
                    _note_software(guest, helper)
                    return
            except Unreachable as error:
                cause = str(error)
            except GuestError as error:
                raise WakeFailed(str(error)) from error
        if (waited := time.monotonic() - began) > WAKE_SECONDS:
            if not GuestHost.objects.alive().filter(pk=guest.host_id).exists():
                _row(guest).filter(state=State.STARTING).become(State.STOPPED, error=NO_HOST)
                raise WakeFailed(NO_HOST)
            if guest.state != State.STARTING or waited > SLOW_WAKE_SECONDS:
                raise WakeFailed(cause)
        pause(POLL_SECONDS, check)
        _refresh(guest)
        if guest.provider != Provider.SANDBOX or guest.wanted != State.RUNNING:
            raise WakeFailed("The computer was put to sleep or changed while it was starting.")


def _connect_to_ssh_host(guest: Guest, check: Check, patience_seconds: float) -> None:
    row = _row(guest).filter(provider=Provider.SSH, wanted=State.RUNNING)
    deadline = time.monotonic() + patience_seconds
    while True:
        try:
            with helpers.borrow(guest, check) as helper:
                break
        except GuestError as error:
            if not isinstance(error, Unreachable) or time.monotonic() > deadline:
                row.become(State.ERROR, error=str(error))
                raise WakeFailed(str(error)) from error
        pause(1, check)
    _note_software(guest, helper)
    if (guest.state, guest.ssh_home) != (State.RUNNING, helper.home):
        row.become(State.RUNNING, ssh_home=helper.home)
        _refresh(guest)


def _note_software(guest: Guest, helper: helpers.Helper) -> None:
    if guest.software != helper.software:
        guest.software = helper.software
        _row(guest).update(software=guest.software)


def _wake_unattended(guest_id: uuid.UUID) -> None:
    with suppress(WakeFailed):  # The row has the cause.
        wake(Guest(pk=guest_id))
    connection.close()

"""A guest host's main loop.

It polls its rows instead of listening to Redis. That costs four small queries a tick, and no order
can be lost.
"""

import fcntl
import logging
import resource
import threading
import time
import uuid
from contextlib import suppress
from typing import IO
from uuid import UUID

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from django.db.models import Count, F, Q
from django.utils import timezone

from guests import keys
from guests.errors import GuestError
from guests.host import relay
from guests.host.sandbox import STOP_SECONDS
from guests.host.warden import RETRY_SECONDS, Warden
from guests.models import ChangeSet, DiscardedDisk, Guest, GuestHost, Provider, State
from policy.plumbing.full_disk import is_disk_full
from policy.plumbing.waiting import release_connection

logger = logging.getLogger(__name__)

TICK_SECONDS = 0.2


class Service:
    def __init__(self, stopping: threading.Event) -> None:
        self.stopping = stopping
        self.name: str = settings.GUEST_HOST_NAME
        self.guests = Guest.objects.filter(host=self.name, provider=Provider.SANDBOX)
        self.wardens: dict[UUID, Warden] = {}
        self.machine = self.relay = ""
        self.heartbeat_due = 0.0

    def run(self) -> None:
        """Serve until `stopping` is set, and leave no process behind."""
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        with (settings.HOME / "run" / f"guesthost-{self.name}").open("a+") as lock:
            if not self._wait_for_name(lock):
                return
            try:
                if settings.GUEST_HOST_ADDRESS:
                    self.relay = relay.start(settings.GUEST_HOST_ADDRESS)
                logger.info("Guest host %s is ready", self.name)
                while not self.stopping.is_set():
                    self.stopping.wait(self._try_tick())
            finally:
                self._shut_down()

    def _wait_for_name(self, lock: IO[str]) -> bool:
        """The lock file holds a name on this machine, and the heartbeat holds it against others."""
        said = ""
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self.machine = _machine_id(lock)
                if self._register():
                    return True
                obstacle = "another machine has its name; set BOTSITE_GUEST_HOST_NAME on each"
            except BlockingIOError:
                obstacle = "another process here has its name"
            except DatabaseError as error:
                obstacle = f"the database does not answer, or is not migrated ({error})"
                if is_disk_full(error):
                    obstacle = "the database's disk is full"
            connection.close()
            if obstacle != said:
                logger.warning("Guest host %s is waiting: %s", self.name, said := obstacle)
            if self.stopping.wait(RETRY_SECONDS):
                return False

    def _register(self) -> bool:
        GuestHost.objects.get_or_create(name=self.name)
        is_free = Q(machine=self.machine) | ~Q(pk__in=GuestHost.objects.alive())
        row = GuestHost.objects.filter(is_free, name=self.name)
        return bool(row.update(machine=self.machine, seen_at=timezone.now()))

    def _try_tick(self) -> float:
        """Returns the seconds until the next."""
        try:
            self._heartbeat()
            self._claim_new_guests()
            self._hand_out_orders()
        except DatabaseError as error:
            cause = "The disk is full" if is_disk_full(error) else "The database does not answer"
            logger.warning("%s, so guests stay as they are: %s", cause, error)
            connection.close()
            return RETRY_SECONDS
        release_connection()
        return TICK_SECONDS

    def _heartbeat(self) -> None:
        if time.monotonic() < self.heartbeat_due:
            return
        row = GuestHost.objects.filter(name=self.name, machine=self.machine)
        if not row.update(seen_at=timezone.now()) and not self._register():
            raise GuestError(f"Another machine has taken over the guest host name {self.name}.")
        # Several beats to a lease, so that one slow write does not make a live host look dead.
        self.heartbeat_due = time.monotonic() + settings.LEASE_SECONDS / 4

    def _claim_new_guests(self) -> None:
        """Each host claims only for itself, so a dead one is never given a guest."""
        unplaced = Guest.objects.filter(host=None, provider=Provider.SANDBOX, wanted=State.RUNNING)
        for guest_id in list(unplaced.order_by("state_at").values_list("pk", flat=True)):
            self._heartbeat()
            if self.name not in _least_loaded():
                return
            unplaced.filter(pk=guest_id).update(host=self.name, **keys.for_sandbox())

    def _hand_out_orders(self) -> None:
        self.wardens = {disk: warden for disk, warden in self.wardens.items() if warden.is_alive()}
        live = {disk for disk, warden in self.wardens.items() if warden.has_live_sandbox}
        rows = self.guests.filter(Q(wanted=State.RUNNING) | ~Q(wanted=F("state")))
        due, to_archive, settled = set(), [], set()
        news = F("skills_ordered") - F("skills_placed")
        for disk, wanted, state, sent_mb, new_skills in rows.values_list(
            "disk", "wanted", "state", "sent_mb", news
        ):
            if wanted == State.ARCHIVED:
                to_archive.append(disk)
            elif wanted == state and disk in live and not new_skills:
                settled.add(disk)
                self.wardens[disk].count_sent(sent_mb)
            elif (wanted, state) != (State.RUNNING, State.ERROR):  # That waits for the next wake.
                due.add(disk)
        due.update(self.wardens.keys() - settled, sorted(to_archive)[:1])
        due.update(DiscardedDisk.objects.filter(host=self.name).values_list("disk", flat=True))
        ordered = ChangeSet.objects.for_the_host().values("guest")
        waiting = self.guests.filter(Q(wants_snapshot=True) | Q(pk__in=ordered))
        due.update(waiting.values_list("disk", flat=True))
        for disk in due:
            if disk in self.wardens:
                self.wardens[disk].nudge()
            else:
                self.wardens[disk] = Warden(disk, self.name, self.relay)
                self.wardens[disk].start()

    def _shut_down(self) -> None:
        for warden in self.wardens.values():
            warden.close()
        deadline = time.monotonic() + STOP_SECONDS + 1
        for warden in self.wardens.values():
            warden.join(max(0, deadline - time.monotonic()))
        with suppress(DatabaseError):  # Beat finds out from the silence.
            if GuestHost.objects.filter(name=self.name, machine=self.machine).update(seen_at=None):
                self.guests.filter(state__in=[State.RUNNING, State.STARTING]).become(State.STOPPED)


def _machine_id(lock: IO[str]) -> str:
    lock.seek(0)
    if not (machine := lock.read()):
        print(machine := uuid.uuid4().hex, end="", file=lock, flush=True)
    return machine


def _least_loaded() -> list[str]:
    """The hosts with the fewest guests awake, and among those, with the fewest in all."""
    is_awake = Q(guests__provider=Provider.SANDBOX, guests__wanted=State.RUNNING)
    hosts = GuestHost.objects.alive().filter(draining=False)
    counts = hosts.annotate(awake=Count("guests", filter=is_awake), held=Count("guests"))
    loads = {host.name: (host.awake, host.held) for host in counts}
    return [name for name, load in loads.items() if load == min(loads.values())]

"""Brings one guest to the state that its row asks for."""

import logging
import os
import threading
from uuid import UUID

from django.db import connection
from django.db.models import F

from guests.errors import GuestError
from guests.host import skills
from guests.host.census import Census
from guests.host.disk import Disk
from guests.host.limits import Limits
from guests.host.sandbox import Sandbox
from guests.host.snapshots.orders import Orders
from guests.models import DiscardedDisk, Guest, Provider, State
from policy.plumbing.outages import DATABASE_ERRORS
from policy.plumbing.waiting import pause, release_connection

logger = logging.getLogger(__name__)

RETRY_SECONDS = 1
# A host that restarts has many sandboxes to start, and each must make it in time.
_starts = threading.Semaphore(4 * (os.cpu_count() or 1))


class Warden(threading.Thread):
    """The only thread that changes its disk. It lives for as long as the sandbox does.

    Each write names the order that it answers, so an order that changed meanwhile is never lost.
    """

    def __init__(self, disk: UUID, host_name: str, relay: str) -> None:
        super().__init__(name=f"warden-{disk}", daemon=True)
        self.disk, self.relay = disk, relay
        self.row = Guest.objects.filter(disk=disk, host=host_name, provider=Provider.SANDBOX)
        self.sandbox: Sandbox | None = None
        self.limits: Limits | None = None
        self.snapshots = Orders(disk, self._census, self._stop_for_undo)
        self._nudged = threading.Event()
        self._is_closing = False

    @property
    def has_live_sandbox(self) -> bool:
        sandbox = self.sandbox
        return sandbox is not None and sandbox.is_alive

    def nudge(self) -> None:
        self._nudged.set()

    def count_sent(self, sent_mb: int) -> None:
        if limits := self.limits:
            limits.quota.sent_mb = sent_mb

    def close(self) -> None:
        self._is_closing = True
        self.nudge()

    def run(self) -> None:
        while True:
            self._nudged.clear()
            if self._is_closing:
                break
            try:
                self._obey()
            except DATABASE_ERRORS as error:
                logger.warning("The database failed the order for disk %s: %s", self.disk, error)
                pause(RETRY_SECONDS)
            except Exception:
                logger.exception("The order for disk %s could not be carried out", self.disk)
                pause(RETRY_SECONDS)
            connection.close()
            if self.sandbox is None:
                return
            self._nudged.wait()
        self._end_sandbox()

    def _obey(self) -> None:
        if (guest := self.row.first()) is None:
            self._end_sandbox()
            self._remove_if_discarded()
            return
        self.snapshots.finish_undo()
        if guest.wanted == State.RUNNING:
            self._run(guest)
            self.snapshots.carry_out()  # If an undo stops the guest, the next order starts it.
            return
        self.snapshots.note_leftover_work()
        self._end_sandbox()
        self.snapshots.carry_out()
        if guest.wanted == State.ARCHIVED:
            self._archive()
        else:
            self._report(guest.wanted)

    def _run(self, guest: Guest) -> None:
        if is_starting := not self.has_live_sandbox:
            self._end_sandbox()
            ordered = self.row.filter(wanted=State.RUNNING).exclude(state=State.ERROR)
            if not ordered.become(State.STARTING, boot=F("boot") + 1, relay=self.relay):
                return
            # The last boot's limits may have written these since the row was read.
            guest.refresh_from_db(fields=["used_mb", "excess_mb", "may_only_delete"])
            release_connection()
            try:
                with _starts:
                    self.sandbox = Sandbox(guest)
                self.limits = Limits(guest, self.sandbox)
            except GuestError as error:
                logger.error("Guest %s did not start. %s", guest.id, error)
                ordered.become(State.ERROR, error=str(error))
                return
        if is_starting or guest.skills_placed != guest.skills_ordered:
            skills.place(guest)
        self._report(State.RUNNING)

    def _end_sandbox(self) -> None:
        release_connection()
        if self.sandbox:
            self.sandbox.stop()
            self.sandbox = self.limits = None

    def _census(self) -> Census | None:
        return self.sandbox.census if self.sandbox else None

    def _stop_for_undo(self) -> None:
        self.row.filter(wanted=State.RUNNING, state=State.RUNNING).become(State.STARTING)
        self._end_sandbox()

    def _archive(self) -> None:
        try:
            Disk(self.disk).pack()
        except (GuestError, OSError) as error:
            logger.error("Disk %s stays unpacked. %s", self.disk, error)
            self.row.filter(wanted=State.ARCHIVED).become(State.HIBERNATED, wanted=State.HIBERNATED)
        else:
            self._report(State.ARCHIVED)

    def _remove_if_discarded(self) -> None:
        order = DiscardedDisk.objects.filter(disk=self.disk)
        if order.exists():
            release_connection()
            Disk(self.disk).remove()
            order.delete()

    def _report(self, state: str) -> None:
        self.row.filter(wanted=state).exclude(state=state).become(state)

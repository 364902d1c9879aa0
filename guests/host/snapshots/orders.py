"""Carries out what one guest's change sets ask for. Only its warden's thread comes here."""

import logging
import tarfile
from collections.abc import Callable
from itertools import islice
from typing import Any
from uuid import UUID

from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.utils import timezone

from guests.errors import GuestError
from guests.host.census import Census
from guests.host.disk import Disk
from guests.host.snapshots.describing import describe, mask_rows, masked
from guests.host.snapshots.manifest import FILE, shown
from guests.host.snapshots.restoring import carry_out, plan_return, plan_undo
from guests.host.snapshots.store import Store
from guests.models import ChangeSet, FileChange, Guest, Step
from guests.signals import snapshot_failed, undone
from policy.plumbing.full_disk import DISK_FULL, is_disk_full
from policy.plumbing.waiting import release_connection

logger = logging.getLogger(__name__)

BATCH_ROWS = 500
MAX_CONFLICTS = 1000
FAILURES = GuestError, OSError, ValueError, tarfile.TarError
GONE = "Its snapshots are no longer on the guest host."
LEFTOVER_WORK = "A program that an earlier command left running was at work meanwhile."


class Orders:
    def __init__(
        self, disk: UUID, census: Callable[[], Census | None], stop_guest: Callable[[], None]
    ) -> None:
        self._store = Store(Disk(disk))
        self._guest = Guest.objects.filter(disk=disk)
        self._sets = ChangeSet.objects.filter(guest__disk=disk)
        self._census, self._stop_guest = census, stop_guest
        # For each open set, how much the programs of earlier commands had written at its start.
        self._leftovers: dict[UUID, dict[bytes, int]] = {}

    def finish_undo(self) -> None:
        """Complete an undo that a crash cut short. The guest must not start before this."""
        for undo in self._sets.filter(step=Step.RESTORING):
            self._attempt(self._restore, undo)

    def carry_out(self) -> None:
        """A turn that has ended comes before one that begins, whose work it must not include."""
        work = {Step.CLOSING: self._close, Step.UNDOING: self._undo, Step.OPENING: self._open}
        is_wanted = bool(self._guest.filter(wants_snapshot=True).update(wants_snapshot=False))
        has_worked = False
        while orders := list(self._sets.filter(step__in=work)):
            order = min(orders, key=lambda one: list(work).index(Step(one.step)))
            self._attempt(work[Step(order.step)], order)
            has_worked = True
        if is_wanted and not has_worked:
            try:
                self._take()
            except FAILURES as error:  # A turn that needs it tries again, and reports.
                logger.warning("%s got no snapshot: %s", self._store.disk.home, error)
        if is_wanted or has_worked:
            self._tidy()

    def note_leftover_work(self) -> None:
        """Call this before the guest's programs are ended, which would look like their work."""
        for name in list(self._leftovers):
            self._note_leftover_work(name)

    def _note_leftover_work(self, name: UUID) -> None:
        """A program that has ended since may have written first."""
        then = self._leftovers.pop(name, None)
        if then and not then.items() <= self._written_by_commands().items():
            self._sets.filter(pk=name).note_overlap(LEFTOVER_WORK)

    def _written_by_commands(self) -> dict[bytes, int]:
        return census.written_by_commands() if (census := self._census()) else {}

    def _attempt(self, work: Callable[[ChangeSet], None], order: ChangeSet) -> None:
        try:
            work(order)
        except IntegrityError:
            if self._row(order).exists():  # Otherwise its bot was deleted meanwhile.
                raise
        except FAILURES as error:
            cause = DISK_FULL if is_disk_full(error) else str(error)
            cause = GONE if isinstance(error, FileNotFoundError) else cause
            logger.error("Change set %s failed: %s", order.pk, error)
            if order.step == Step.UNDOING:
                self._advance(order, Step.REFUSED, error=f"Nothing was undone. {cause}")
            elif self._advance(order, Step.FAILED, error=cause):
                snapshot_failed.send(ChangeSet, change_set=order)

    def _advance(self, order: ChangeSet, step: Step, **fields: Any) -> bool:
        """False if the order was withdrawn meanwhile."""
        is_current = self._row(order).update(step=step, **fields)
        vars(order).update(step=step, **fields)
        return bool(is_current)

    def _row(self, order: ChangeSet) -> QuerySet[ChangeSet]:
        return ChangeSet.objects.filter(pk=order.pk, step=order.step)

    def _take(self) -> None:
        release_connection()
        self._store.disk.prepare_if_archived()
        census = self._census()
        self._store.take(census.mapped_for_writing() if census else set())

    def _open(self, order: ChangeSet) -> None:
        began_at = timezone.now()
        self._leftovers[order.pk] = self._written_by_commands()
        self._take()
        self._store.begin(order.pk)
        self._advance(order, Step.OPEN, began_at=began_at)

    def _close(self, order: ChangeSet) -> None:
        if self._record_changes(order):
            self._advance(order, Step.CLOSED)
        else:
            self._row(order).delete()

    def _record_changes(self, order: ChangeSet) -> bool:
        """Take the last snapshot, and list what differs from the first. False if nothing does."""
        self._take()
        self._note_leftover_work(order.pk)
        ended_at, changes = timezone.now(), self._store.finish(order.pk)
        self._row(order).update(ended_at=ended_at)
        order.files.all().delete()  # Those of an attempt that a crash cut short.
        rows = describe(order, changes, self._store)
        while batch := list(islice(rows, BATCH_ROWS)):
            mask_rows(order.guest_id, batch)
            FileChange.objects.bulk_create(batch)
        return bool(changes)

    def _undo(self, undo: ChangeSet) -> None:
        # The first check spares the guest's programs. The second sees what they saved on ending.
        if self._refuses(undo):
            return
        self._stop_guest()
        if self._refuses(undo):
            return
        self._store.begin(undo.pk)
        self._sets.note_overlap("Another turn was undone meanwhile.")
        if self._advance(undo, Step.RESTORING, began_at=timezone.now(), error=""):
            self._restore(undo)

    def _refuses(self, undo: ChangeSet) -> bool:
        self._take()
        assert undo.undoes_id
        plan = plan_undo(self._store.changes(undo.undoes_id), self._store.current())
        for entry in plan.write.values():
            if entry.kind == FILE and not self._store.content(entry).exists():
                raise GuestError(GONE)
        conflicts = masked(undo.guest_id, [*map(shown, plan.conflicts)])
        unkept = masked(undo.guest_id, [*map(shown, plan.unkept)])
        if plan.is_empty:
            error = "Nothing is left to put back."
            if unkept:
                error += f" These were too large to keep: {_named(unkept)}."
            self._advance(undo, Step.REFUSED, error=error)
        elif (objections := _objections(undo, conflicts, unkept)) and not undo.force:
            paths = [*conflicts, *unkept][:MAX_CONFLICTS]
            self._advance(undo, Step.DOUBTED, error=objections, conflicts=paths)
        return undo.step != Step.UNDOING

    def _restore(self, undo: ChangeSet) -> None:
        """The plan comes from stored snapshots alone, so it is the same after a crash."""
        assert undo.undoes_id
        release_connection()
        before = self._store.before(undo.pk)
        plan = plan_undo(self._store.changes(undo.undoes_id), before)
        try:
            carry_out(plan, self._store)
        except FAILURES:  # Back to how it was, so that no undo is left half done.
            carry_out(plan_return(before, self._store), self._store)
            raise
        try:
            self._record_changes(undo)
        except FAILURES as error:
            logger.error("Undo %s is done, but cannot itself be undone: %s", undo.pk, error)
        with transaction.atomic():
            # First, because its receiver takes the owner's lock, which goes before any row's.
            undone.send(ChangeSet, change_set=undo)
            if not self._advance(undo, Step.CLOSED):
                transaction.set_rollback(True)

    def _tidy(self) -> None:
        unfinished = self._sets.filter(step__in=[Step.OPEN, Step.CLOSING, Step.RESTORING])
        closed = self._sets.filter(step=Step.CLOSED).order_by("-ended_at")
        names = set(unfinished.values_list("pk", flat=True)), [one.pk for one in closed]
        release_connection()
        closed.exclude(pk__in=self._store.tidy(*names)).expire()


def _objections(undo: ChangeSet, conflicts: list[str], unkept: list[str]) -> str:
    sentences = [undo.error] if undo.error else []
    if conflicts:
        sentences.append(f"These have changed since: {_named(conflicts)}.")
    if unkept:
        sentences.append(f"These were too large to keep, and would stay: {_named(unkept)}.")
    return " ".join(sentences)


def _named(paths: list[str], most: int = 20) -> str:
    more = f" and {len(paths) - most:,} more" if len(paths) > most else ""
    return ", ".join(path[:300] for path in paths[:most]) + more

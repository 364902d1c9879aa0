"""A worker's right to write to a turn, for one step."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from datetime import datetime, timedelta
from typing import Any, TypeVar

from django.conf import settings
from django.db import InterfaceError, OperationalError, connection, transaction
from django.utils import timezone

from turns.base import prepared
from turns.base.signals import fault_point
from turns.engine import broker, watchdog
from turns.engine.ending import end_turn
from turns.events.lock import owner_lock
from turns.events.log import announce
from turns.models import CODE_KIND, Turn

# The hop from one step to the next counts as work. A longer gap means that no worker was on it.
HOP = timedelta(seconds=1)
PATIENCE_SECONDS = 120

T = TypeVar("T")
Begin = Callable[[], AbstractContextManager[None]]


class Interrupt(BaseException):
    """Stops a step where it stands. It passes through `except Exception`."""


class Fenced(Interrupt):
    """The turn was ended, or given to another worker."""


class Overdue(Interrupt):
    pass


class Draining(Interrupt):
    pass


def through_outage(attempt: Callable[[], T]) -> T:
    """Wait out a busy or absent database, so that a reply or a result in hand is not lost."""
    give_up = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return attempt()
        except (OperationalError, InterfaceError):
            if time.monotonic() > give_up:
                raise
            connection.close()
            time.sleep(min(settings.SWEEP_SECONDS, 0.5))


class Lease:
    """The first write claims the turn, by a conditional update, and each later one checks it.

    So a step may read before it claims: if the epoch has not moved, what it read still stands.
    """

    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self.hold: watchdog.Hold | None = None
        self.released = False
        self._unclaimed_epoch = turn.epoch
        self._deadline_at = self._resume_clock()

    def _resume_clock(self) -> datetime:
        turn, now = self.turn, timezone.now()
        if turn.deadline_at is None or turn.alive_at is None:
            return now + timedelta(seconds=turn.allowed_seconds)
        unattended = now - turn.alive_at
        return turn.deadline_at + unattended if unattended > HOP else turn.deadline_at

    def check(self) -> None:
        """For a wait that a draining worker sees out, because no other could take it up."""
        if self.hold and self.hold.lost:
            raise Fenced
        if timezone.now() >= self._deadline_at:
            raise Overdue

    def check_or_let_go(self) -> None:
        self.check()
        if watchdog.draining.value:
            raise Draining

    def reach(self, name: str) -> None:
        fault_point.send(Lease, name=name, turn=self.turn)

    def claim(self) -> None:
        """Hold the turn through a wait, if no write has claimed it yet."""
        if self.hold is None:
            # One statement needs no transaction around it.
            with self._write(nullcontext, {}):
                pass

    def write(self, *, announces: bool = True, **changes: Any) -> AbstractContextManager[None]:
        """Open a transaction that commits only while the turn is ours, and apply `changes` to it.

        A write that announces nothing and touches no other turn can do without the owner's lock.
        A code loop's writes touch its parent, which pays for it.
        """
        locks = announces or self.turn.kind == CODE_KIND
        return self._write(self._owner_lock if locks else transaction.atomic, changes)

    def _owner_lock(self) -> AbstractContextManager[None]:
        return owner_lock(self.turn.bot.owner_id)

    @contextmanager
    def _write(self, begin: Begin, changes: dict[str, Any]) -> Iterator[None]:
        turn = self.turn
        starting = turn.state == Turn.State.QUEUED
        epoch = self._unclaimed_epoch + 1
        if self.hold is None:
            changes = {"epoch": epoch, "leased": True, "deadline_at": self._deadline_at, **changes}
        if starting:
            changes |= {"state": Turn.State.RUNNING, "started_at": timezone.now()}
        with through_outage(lambda: self._fence(self._owner_lock if starting else begin, changes)):
            for name, value in changes.items():
                setattr(turn, name, value)
            if starting:
                announce(turn.bot.owner_id, turn)
            yield
        self.released = not turn.leased
        if self.released:
            self.close()
        elif self.hold is None:
            self.hold = watchdog.Hold(turn.pk, epoch)
            watchdog.watch(self.hold)

    def _fence(self, begin: Begin, changes: dict[str, Any]) -> ExitStack:
        """Return the open transaction."""
        epoch = self.hold.epoch if self.hold else self._unclaimed_epoch
        ours = {"id": self.turn.pk, "epoch": epoch}
        with ExitStack() as stack:
            stack.enter_context(begin())
            if not prepared.update(Turn, ours, {"alive_at": timezone.now(), **changes}):
                raise Fenced
            return stack.pop_all()

    @contextmanager
    def hand_on(
        self, *, delay_seconds: float = 0, announces: bool = False, **changes: Any
    ) -> Iterator[None]:
        """Write, let go of the turn, and publish its next step."""
        due_at = broker.resend_time(delay_seconds)
        with self.write(announces=announces, leased=False, due_at=due_at, **changes):
            yield
            broker.offer(self.turn, delay_seconds)

    def end(self, reason: str, detail: str = "") -> None:
        with self.write(leased=False):
            end_turn(self.turn, reason, detail)

    def close(self) -> None:
        if self.hold:
            watchdog.forget(self.hold)

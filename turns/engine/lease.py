"""A worker's right to write to a turn, for one step."""

import secrets
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from django.db import transaction
from django.utils import timezone

from policy.plumbing.outages import retry_database
from turns.base import prepared
from turns.engine import warm, watchdog
from turns.events.lock import owner_lock
from turns.models import Turn

# The hop from one step to the next counts as work. A longer gap means that no worker was on it.
MAX_HOP = timedelta(seconds=1)

# Further writes, which commit together with a change to the turn. They may be run again.
Writes = Callable[[], object]
# Returns what to store in the same statement as a change to the turn. It may change the turn's
# calls and context in memory, since `write` undoes that before it tries again.
Records = Callable[[], Iterable[prepared.Write]]


class Interrupt(BaseException):
    """Stops a step where it stands. It passes through `except Exception`."""


class Fenced(Interrupt):
    """The turn was ended, or given to another worker."""


class Overdue(Interrupt):
    """The turn's deadline has passed."""


class Draining(Interrupt):
    """The worker is shutting down."""


class SafeguardsChanged(Exception):
    """A write was not stored, because the rules or secrets that it relied on have changed."""


class Lease:
    """The step's first write claims the turn by raising its epoch, and each later one checks it.

    So a step may read before it claims: if the claim succeeds, nobody changed the turn meanwhile.
    Only `transitions` calls `write`.
    """

    def __init__(self, loaded: warm.LoadedTurn) -> None:
        self.loaded, self.turn = loaded, loaded.turn
        # Set by the first write that leaves the turn leased. The watchdog renews it until `close`.
        self.hold: watchdog.Hold | None = None
        # A write of this step has freed or ended the turn, so the step must write no more.
        self.released = False
        # As they were when the turn was claimed.
        self.has_arrivals = False
        self.last_entry_id: int | None = None
        # If set, the next step is published after this many seconds, once this one is over.
        self.next_step_delay: float | None = None
        self.began_at = timezone.now()
        self._deadline_at = self._resume_clock()

    def _resume_clock(self) -> datetime:
        """Return the deadline, moved on by any time that the turn had no worker."""
        turn, now = self.turn, timezone.now()
        if turn.deadline_at is None or turn.alive_at is None:
            return now + timedelta(seconds=turn.allowed_seconds)
        gap = now - turn.alive_at
        return turn.deadline_at + gap if gap > MAX_HOP else turn.deadline_at

    def check(self) -> None:
        """For a wait that even a draining worker must finish, since no other could take it over."""
        if self.hold and self.hold.lost:
            raise Fenced
        if timezone.now() >= self._deadline_at:
            raise Overdue

    def check_or_drain(self) -> None:
        """For a wait that another worker can take over."""
        self.check()
        if watchdog.draining.value:
            raise Draining

    def write(
        self,
        changes: dict[str, Any],
        also: Writes | None = None,
        *,
        records: Records = tuple,
        lock: bool = False,
        cost_usd: Decimal | None = None,
        relies_on: warm.Safeguards | None = None,
    ) -> None:
        """If the turn is this worker's, change it, store `records` and run `also`: all or none.

        `lock` takes the owner's lock, which `also` needs if it announces anything or touches
        another turn. If the database fails at any point, the write is repeated until it is stored.
        """
        write_id, tries = secrets.randbits(63), 0
        in_memory = [self.turn, self.turn.context, *self.loaded.calls]
        before = [(one, vars(one).copy()) for one in in_memory if one]

        def forget_attempt() -> None:
            for one, fields in before:
                vars(one).clear()
                vars(one).update(fields)

        def attempt() -> None:
            nonlocal tries
            tries += 1
            if tries > 1:  # A commit can succeed although its connection broke.
                if self._was_stored(write_id):
                    return
                forget_attempt()
            try:
                with self._transaction(lock, single=not also):
                    self._update_turn(
                        {**changes, "write_id": write_id}, records, cost_usd, relies_on
                    )
                    if also:
                        also()
            except Fenced:  # Perhaps by an earlier try, which reached the database late.
                if not (tries > 1 and self._was_stored(write_id)):
                    raise

        try:
            retry_database(attempt)
        except BaseException:
            forget_attempt()
            raise
        self.released = not self.turn.leased
        if self.released:
            self.close()
        elif self.hold is None:
            self.hold = watchdog.watch(self.turn.pk, self.turn.epoch)

    def _transaction(self, lock: bool, *, single: bool) -> AbstractContextManager[None]:
        if lock:
            return owner_lock(self.turn.bot.owner_id)
        return nullcontext() if single else transaction.atomic()

    def _update_turn(
        self,
        changes: dict[str, Any],
        records: Records,
        cost_usd: Decimal | None,
        relies_on: warm.Safeguards | None,
    ) -> None:
        turn, claiming = self.turn, self.hold is None
        # With the last write's id in it, a statement that was sent twice is stored only once.
        fence = {"id": turn.pk, "epoch": turn.epoch, "write_id": turn.write_id}
        if claiming:
            claim = {"epoch": turn.epoch + 1, "leased": True, "deadline_at": self._deadline_at}
            changes = claim | changes
        changes["alive_at"] = timezone.now()
        update = prepared.update(Turn, fence, changes, {"cost_usd": cost_usd} if cost_usd else {})
        if relies_on:
            update = update.only_if(warm.safeguards_version(), relies_on.version)
        if claiming:
            update = update.returns(warm.claim_columns(), self._note_claim)
        vars(turn).update(changes)
        if prepared.run_if(update, list(records())):
            return
        if relies_on and Turn.objects.filter(**fence).exists():
            warm.safeguards.take(turn.bot_id)
            raise SafeguardsChanged
        raise Fenced

    def _note_claim(self, bot_version: str, has_arrivals: int, last_entry_id: int | None) -> None:
        self.has_arrivals, self.last_entry_id = bool(has_arrivals), last_entry_id
        self._refresh_bot(bot_version)

    def _refresh_bot(self, version: str) -> None:
        if self.loaded.bot_version is None:
            # The bot may have changed between its loading and this claim. An empty version
            # matches none, so the next claim loads it again.
            version = ""
        elif version != self.loaded.bot_version:
            self.turn.bot = warm.load_bot(self.turn.bot_id)
        self.loaded.bot_version = version

    @transaction.atomic
    def _was_stored(self, write_id: int) -> bool:
        # The lock waits for a commit that is still on its way.
        row = Turn.objects.select_for_update(no_key=True).filter(pk=self.turn.pk)
        is_stored = row.values_list("write_id", flat=True).first() == write_id
        if is_stored and self.hold is None:  # What the claim returned may not have arrived.
            self._note_claim(*warm.select(self.turn, *warm.claim_columns()))
        return is_stored

    def close(self) -> None:
        if self.hold:
            watchdog.forget(self.hold)

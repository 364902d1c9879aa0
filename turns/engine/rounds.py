"""The writes that record a round's calls. Each is one transaction, under the lease."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from turns.base import prepared
from turns.base.text import storable
from turns.calls import loop_guard, results
from turns.calls.tool import Change, LiveCall, Result, Wait
from turns.context import transcript
from turns.engine import broker, children, waiting
from turns.engine.ending import end_turn
from turns.engine.lease import Lease, through_outage
from turns.events.log import announce, note_activity
from turns.models import CODE_KIND, Approval, Call, StopReason, Turn

DOING_CHARS = 200

# Writes the verdict to the trail, in the transaction of whatever comes of it.
Record = Callable[[], None]


@prepared.Query
def _calls(turn_id: UUID, round: int) -> QuerySet[Call]:
    return Call.objects.filter(turn_id=turn_id, round=round).order_by("created_at")


class Round:
    def __init__(self, lease: Lease) -> None:
        self.lease, self.turn = lease, lease.turn
        self.calls = _calls(self.turn.pk, self.turn.round)
        for call in self.calls:
            call.turn = self.turn
        # Changes to the turn that go with the next write.
        self.unsaved: dict[str, Any] = {}

    def start(self, call: Call, doing: str, record: Record) -> None:
        """Record that the call is about to have its effect."""
        with self._write(record, doing=" ".join(storable(doing).split())[:DOING_CHARS]):
            call.change(state=Call.State.STARTED, started_at=timezone.now())
            self._report_progress(call)

    def park(self, call: Call, fields: dict[str, Any], record: Record) -> None:
        turn = self.turn
        with self._write(record, announces=True):
            call.change(state=Call.State.PARKED)
            approval = Approval.objects.create(bot=turn.bot, turn=turn, call=call, **fields)
            waiting.suspend(turn)
            announce(turn.bot.owner_id, approval)

    def finish(self, live: LiveCall, result: Result, record: Record | None = None) -> None:
        fields = through_outage(lambda: self._stored(live, result))
        closing = self._closing() if live.record is self.calls[-1] else {}
        with self._write(record, doing="", recoveries=0, **closing):
            waiting.conclude(live.record, **fields)
            if closing:
                self._pass_results_on()

    def commit(self, live: LiveCall, change: Change, record: Record | None = None) -> None:
        """Make a change to the database, and store its result with it."""
        call = live.record
        with self._write(record, announces=True, doing="", recoveries=0):
            if call.started_at is None:
                self._report_progress(call)
            started: dict[str, Any] = {"started_at": call.started_at or timezone.now()}
            outcome = change()
            if isinstance(outcome, Wait):
                call.change(state=Call.State.WAITING, **started)
                waiting.suspend(self.turn, outcome.doing)
                return
            waiting.conclude(call, **self._stored(live, outcome), **started)
            if call is self.calls[-1]:
                self.turn.change(**self._closing())
                self._pass_results_on()

    def abandon(self, first: Call, why: str) -> None:
        """Run neither this call nor those after it, which may have counted on it."""
        with self._write(**self._closing()):
            for call in self.calls[self.calls.index(first) :]:
                waiting.conclude(call, why, failed=True)
            self._pass_results_on()

    def close(self) -> None:
        with self._write(**self._closing()):
            self._pass_results_on()

    @contextmanager
    def _write(
        self, record: Record | None = None, *, announces: bool = False, **changes: Any
    ) -> Iterator[None]:
        turn = self.turn
        shows = changes.get("doing", turn.doing) != turn.doing
        changes, self.unsaved = self.unsaved | changes, {}
        with self.lease.write(announces=announces or shows or bool(turn.parent_id), **changes):
            if record:
                record()
            if shows:
                announce(turn.bot.owner_id, turn)
            yield

    def _stored(self, live: LiveCall, result: Result) -> dict[str, Any]:
        fields = results.prepare(self.turn.bot, result, live.used_secrets)
        fields["result"] += loop_guard.warning(self.unsaved.get("repeats", self.turn.repeats))
        return fields

    def _closing(self) -> dict[str, Any]:
        return {
            "round": self.turn.round + 1,
            "phase": Turn.Phase.THINK,
            "leased": False,
            "due_at": broker.resend_time(),
        }

    def _pass_results_on(self) -> None:
        turn = self.turn
        assert turn.context_id is not None, "only a child that has ended has no context"
        transcript.append(turn.context_id, [transcript.results_of(self.calls)])
        if turn.kind == CODE_KIND and (summary := children.out_of_rounds(turn)):
            end_turn(turn, StopReason.FINISHED, prose=summary)
        else:
            broker.offer(turn)

    def _report_progress(self, call: Call) -> None:
        turn = self.turn
        if turn.parent_id and turn.kind != CODE_KIND:
            note_activity(
                turn.bot, "task_progress", f"{turn.kind}: {turn.doing or call.tool}", turn
            )

"""Every change of a turn's state. docs/architecture.md draws them.

Those that take a `Lease` are made by the worker that runs the step, each in one transaction that
commits only while the turn is still that worker's. Those that take a `Turn` can be made by any
process, and their caller holds the owner's lock.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

from django.contrib.auth.models import User
from django.utils import timezone

from policy import trail
from policy.decide import Verdict
from turns.base import prepared
from turns.base.text import storable
from turns.calls.results import Outcome
from turns.calls.tool import Wait
from turns.context import transcript
from turns.engine import broker
from turns.engine.lease import Lease, Records, Writes
from turns.engine.warm import Safeguards
from turns.events import outbox
from turns.events.log import announce, note_activity
from turns.models import Approval, Bot, Call, Cause, StopReason, Turn

logger = logging.getLogger(__name__)

State, Phase = Turn.State, Turn.Phase

DOING_CHARS = 200
# A usable reply ends any run of failures.
_ANSWERED = {"retries": 0, "setbacks": 0, "failing_since": None, "strikes": 0, "doing": ""}
# So does a call's result, after file storage was out of reach.
_CALL_ENDED = {"retries": 0, "failing_since": None, "strikes": 0, "doing": ""}
_NO_GRANTS = {"granted": [], "job_allowed": False}


class MessageUnread(Exception):
    """A write was rolled back, because the turn would have waited with a message unread."""


class Judgement(NamedTuple):
    tool: str
    verdict: Verdict
    # What it was made by. The write that records it checks that these are still current.
    safeguards: Safeguards


# Made by any process, under the owner's lock.


def schedule(turn: Turn) -> None:
    """A queued turn has nothing ahead of it any more, so a worker may start it."""
    turn.change(due_at=broker.resend_time())
    broker.publish_after_commit(turn)


def resume(turn: Turn) -> None:
    """What a waiting turn waited for has come from a child. Its clock goes on where it stopped."""
    _resume(turn)


def resume_with_deadline(turn: Turn, deadline_at: datetime | None) -> None:
    """As `resume`, for a child that spent its parent's time."""
    _resume(turn, deadline_at=deadline_at, alive_at=timezone.now())


def resume_afresh(turn: Turn) -> None:
    """A person settled what the turn waited for, so it gets its whole time again."""
    _resume(turn, deadline_at=None)


def resume_with_answer(turn: Turn) -> None:
    """As `resume_afresh`. An answer is also a word from a person, as a message is."""
    _resume(turn, deadline_at=None, repeats=0, heard_at=turn.heard_at and timezone.now())


def grant(turn: Turn, tool: str) -> None:
    """A person allowed this tool for the rest of a waiting turn."""
    turn.change(granted=[*turn.granted, tool])


def grant_job(turn: Turn) -> None:
    """A person allowed the job of a waiting turn. Children that it starts later inherit that."""
    turn.change(job_allowed=True)
    Turn.objects.unfinished().filter(parent=turn).update(job_allowed=True)


def end_grants(turn: Turn) -> None:
    """Someone who could not have allowed a call has steered a waiting turn, so it asks again."""
    turn.change(**_NO_GRANTS)


def take_back(turn: Turn, strikes: int, delay: timedelta) -> bool:
    """Fence off a worker that went silent. False if its lease was renewed after `turn` was read."""
    silent = Turn.objects.filter(pk=turn.pk, epoch=turn.epoch, alive_at=turn.alive_at)
    return bool(
        silent.update(
            leased=False,
            epoch=turn.epoch + 1,
            strikes=strikes,
            due_at=timezone.now() + delay,
        )
    )


def postpone_resend(turn_id: UUID, round: int, phase: str, until: datetime) -> None:
    """The sweep has published this step again. It needs no lock."""
    step = Turn.objects.filter(pk=turn_id, round=round, phase=phase, leased=False)
    step.filter(due_at__lte=timezone.now()).update(due_at=until)


def mark_done(turn: Turn, reason: str, detail: str, by: User | None, report: str) -> None:
    """End the turn and fence its worker off. Call `ending.end_turn`, which also tidies up."""
    turn.change(
        state=State.DONE,
        stop_reason=reason,
        detail=storable(detail),
        stopped_by=by,
        report=report,
        # A child's failure goes to its parent, which decides what a person should hear.
        in_inbox=not turn.parent_id and reason not in (StopReason.FINISHED, StopReason.CANCELLED),
        doing="",
        ended_at=timezone.now(),
        leased=False,
        epoch=turn.epoch + 1,
        due_at=None,
        waiting_since=None,
    )
    logger.info("Turn %s ended: %s", turn.pk, reason, extra={"turn": turn.pk})
    _announce(turn)


def clear_failure(turn: Turn, by: User) -> None:
    """A person retried or dismissed the failed turn."""
    turn.change(in_inbox=False, stopped_by=by)
    _announce(turn)


def adopt_call(task: Turn, call: Call) -> None:
    """A new task takes over a call that runs, or that waits for a child. It starts at `act`."""
    Call.objects.filter(pk=call.pk).update(turn=task, round=task.round)
    now = timezone.now()
    task.change(state=State.RUNNING, started_at=now, phase=Phase.ACT, tools=[call.tool])
    if call.state == Call.State.WAITING:
        _wait(task, "Running the code agent")
    else:
        _announce(task)


def give_desktop(task: Turn) -> None:
    """A new task of a desktop kind has the desktop from the start."""
    task.change(has_desktop=True)


def lose_desktop(turn: Turn) -> None:
    Turn.objects.filter(pk=turn.pk).update(has_desktop=False)


def _resume(turn: Turn, **changes: Any) -> None:
    turn.change(
        state=State.RUNNING,
        doing="",
        due_at=broker.resend_time(),
        waiting_since=None,
        wake_failed=False,
        **changes,
    )
    _announce(turn)
    broker.publish_after_commit(turn)


# Made by the worker, in either step.


def claim(lease: Lease) -> None:
    """Take the turn, unless an earlier write of this step has. Call it before any wait."""
    turn = lease.turn

    def start() -> None:
        turn.bot.change(status=Bot.Status.AWAKE)
        _announce(turn)

    if turn.state == State.QUEUED:
        lease.write({"state": State.RUNNING, "started_at": timezone.now()}, start, lock=True)
    elif lease.hold is None:
        lease.write({})


def release(lease: Lease) -> None:
    """Give the step up, for another worker to do again."""
    lease.write(_free())
    lease.next_step_delay = 0


def store(lease: Lease, writes: Writes) -> None:
    """Write something that belongs to the turn, such as its context, and leave its state alone."""
    lease.write({}, writes)


def end(
    lease: Lease, ending: Writes, reply: Records = tuple, cost_usd: Decimal | None = None
) -> None:
    """Run `ending`, which calls `end_turn`, if the turn is still this worker's."""
    changes = {"leased": False, "due_at": None}
    lease.write(changes, ending, records=reply, lock=True, cost_usd=cost_usd)


def retry_step(lease: Lease, delay_seconds: float, doing: str, *, stop_clock: bool) -> None:
    """Something that the step needs is out of reach. Try again later, holding no worker meanwhile.

    With `stop_clock`, the time that this try took does not count toward the deadline.
    """
    turn, now = lease.turn, timezone.now()
    changes = {"retries": turn.retries + 1, "failing_since": turn.failing_since or now}
    changes |= {"doing": _one_line(doing), "strikes": 0, **_free(delay_seconds)}
    if turn.phase == Phase.THINK:
        # A new round, so that a stray copy of the old message cannot cut the wait short.
        changes["round"] = turn.round + 1
    if stop_clock and turn.deadline_at:
        changes["deadline_at"] = turn.deadline_at + (now - lease.began_at)
    _write_showing(lease, changes)
    lease.next_step_delay = delay_seconds


def take_desktop(lease: Lease, take_over: Writes) -> None:
    lease.write({"has_desktop": True}, take_over, lock=True)


def note_wake_failed(lease: Lease, cause: str) -> None:
    turn = lease.turn
    lease.write(
        {"wake_failed": True},
        lambda: note_activity(turn.bot, "wake_failed", cause, turn),
        lock=True,
    )


def note_awake(lease: Lease) -> None:
    lease.write({"wake_failed": False})


# Made by the worker, in `think`.


def read_arrivals(
    lease: Lease,
    read: Writes,
    *,
    tools: Sequence[str] | None,
    origin: UUID | None,
    ends_grants: bool,
    lock: bool,
) -> None:
    """`read` moves arrivals into the context.

    `tools` are given when the turn opens. `origin` is given when a person's message is among the
    arrivals, which starts new work and resets the count of repeated calls. The owner's lock is
    needed only for an arrival that brings askers, or that was held over for no turn in particular.
    """
    changes: dict[str, Any] = {} if tools is None else {"tools": list(tools)}
    if origin:
        changes |= {"heard_at": timezone.now(), "repeats": 0, "origin": origin}
        # That person now waits for it.
        changes |= {"unattended": False, "retries": 0, "failing_since": None}
    lease.write(changes | _NO_GRANTS if ends_grants else changes, read, lock=lock)


def accept_calls(lease: Lease, reply: Records, cost_usd: Decimal) -> None:
    """The reply has calls. Nothing is published, since `act` is the next link of the chain."""
    changes = {"phase": Phase.ACT, **_free(), **_ANSWERED}
    _write_showing(lease, changes, records=reply, cost_usd=cost_usd)


def ask_again(
    lease: Lease, reply: Records, add_prompt: Writes, cost_usd: Decimal, *, reminded: bool
) -> None:
    """The reply has no calls, but the model is prompted once more before the turn ends."""
    changes = {"reminded": reminded, **_next_round(lease.turn), **_ANSWERED}
    _write_showing(lease, changes, add_prompt, records=reply, cost_usd=cost_usd)
    lease.next_step_delay = 0


def redo_round(lease: Lease, repair: Writes | None = None, tools: list[str] | None = None) -> None:
    """The request was refused or the reply was unusable. Try again, with the context repaired."""
    changes = {"setbacks": lease.turn.setbacks + 1, **_next_round(lease.turn)}
    lease.write(changes if tools is None else changes | {"tools": tools}, repair)
    lease.next_step_delay = 0


def change_model(
    lease: Lease, switch: Writes, tools: list[str], *, retries: int, in_outage: bool
) -> None:
    """The model failed, and `switch` moves the context to another. Ask that one at once."""
    turn = lease.turn
    since = turn.failing_since or (timezone.now() if in_outage else None)
    failing = {"retries": retries, "setbacks": 0, "failing_since": since}
    lease.write({"tools": tools, **failing, **_next_round(turn)}, switch, lock=True)
    lease.next_step_delay = 0


# Made by the worker, in `act`. A write that takes a judgement stores its verdict in the trail, and
# raises SafeguardsChanged if the rules are no longer those that it was made by.


def start_call(lease: Lease, call: Call, judgement: Judgement, doing: str) -> None:
    """Record that the call is about to have its effect."""

    def records() -> Iterator[prepared.Write]:
        yield _changing(call, state=Call.State.STARTED, started_at=timezone.now())

    _write_call(lease, {"doing": _one_line(doing)}, _progress_of(call), judgement, records=records)


def park_call(lease: Lease, call: Call, judgement: Judgement, approval: Approval) -> None:
    """The call needs a person's approval. The turn waits for it, holding no worker."""

    def park() -> None:
        require_no_message(lease.turn)
        call.change(state=Call.State.PARKED, element=call.element)
        approval.save(force_insert=True)
        _announce(lease.turn)
        announce(lease.turn.bot.owner_id, approval)
        outbox.tell_of_approval(approval)

    _write_call(lease, _waiting(), park, judgement)


def keep_waiting(lease: Lease, is_pending: Callable[[], bool]) -> None:
    """The turn was woken although its approval is not settled. Wait on, unless it is by now."""

    def wait() -> None:
        if is_pending():
            _wait(lease.turn)

    lease.write({}, wait, lock=True)


def finish_call(
    lease: Lease,
    call: Call,
    outcome: Outcome,
    masked_by: Safeguards,
    judgement: Judgement | None = None,
) -> None:
    """Store the call's result. After the round's last call, the next round begins."""
    is_last = call is lease.loaded.calls[-1]
    ran_at_once = call.started_at is None and not outcome.failed

    def records() -> Iterator[prepared.Write]:
        yield _concluding(call, outcome, started=ran_at_once)
        if is_last:
            yield _appending_results(lease)

    changes = {**_CALL_ENDED, **(_next_round(lease.turn) if is_last else {})}
    report = _progress_of(call) if ran_at_once else None
    _write_call(lease, changes, report, judgement, records=records, relies_on=masked_by)
    lease.next_step_delay = 0 if is_last else None


def commit_call(
    lease: Lease, call: Call, run: Callable[[], Outcome | Wait], judgement: Judgement | None = None
) -> None:
    """Run a tool whose effect is a database write, and store its result in the same transaction."""
    turn = lease.turn

    def commit() -> None:
        if call.started_at is None and (report := _progress_of(call)):
            report()
        outcome = run()
        if isinstance(outcome, Wait):
            call.change(state=Call.State.WAITING, started_at=call.started_at or timezone.now())
            _wait(turn, outcome.doing)
            return
        conclude_call(call, outcome, started=call.started_at is None)
        if call is lease.loaded.calls[-1]:
            turn.change(**_next_round(turn))
            prepared.run(_appending_results(lease))

    _write_call(lease, _CALL_ENDED, commit, judgement)
    lease.next_step_delay = 0 if turn.phase == Phase.THINK else None


def close_round(lease: Lease, why_not_run: str = "", first: Writes | None = None) -> None:
    """Begin the next round. Any call that is still open fails unrun, with this reason."""

    def close() -> None:
        if first:
            first()
        for call in lease.loaded.calls:
            if call.is_open:
                conclude_call(call, Outcome(why_not_run, failed=True))
        prepared.run(_appending_results(lease))

    _write_call(lease, {"doing": "", **_next_round(lease.turn)}, close)
    lease.next_step_delay = 0


def require_no_message(turn: Turn) -> None:
    """Call it under the owner's lock, before the turn waits for a person."""
    if turn.arrivals.filter(cause=Cause.MESSAGE).exists():
        raise MessageUnread


def conclude_call(call: Call, outcome: Outcome, *, started: bool = False) -> None:
    """Give a call its result, inside the transaction of whatever brought that about."""
    prepared.run(_concluding(call, outcome, started=started))


def _concluding(call: Call, outcome: Outcome, *, started: bool) -> prepared.Write:
    now = timezone.now()
    return _changing(
        call,
        state=Call.State.FAILED if outcome.failed else Call.State.DONE,
        result=outcome.text,
        artifact=outcome.artifact,
        picture=outcome.picture,
        element=call.element or outcome.element,
        started_at=now if started else call.started_at,
        finished_at=now,
    )


def _write_call(
    lease: Lease,
    changes: dict[str, Any],
    locked: Writes | None,
    judgement: Judgement | None = None,
    *,
    records: Records = tuple,
    relies_on: Safeguards | None = None,
) -> None:
    """`locked` is run under the owner's lock."""
    turn = lease.turn

    def with_verdict() -> Iterator[prepared.Write]:
        if judgement:
            tool, verdict, _ = judgement
            yield prepared.insert(trail.entry(turn.bot_id, turn.pk, tool, verdict))
        yield from records()

    # The loop guard counted the call in memory.
    changes = {"repeated_call": turn.repeated_call, "repeats": turn.repeats, **changes}
    relies_on = judgement.safeguards if judgement else relies_on
    lock = locked is not None
    _write_showing(lease, changes, locked, records=with_verdict, lock=lock, relies_on=relies_on)


def _write_showing(
    lease: Lease,
    changes: dict[str, Any],
    writes: Writes | None = None,
    *,
    lock: bool = False,
    **options: Any,
) -> None:
    """Write, and announce the turn if what it is doing changes, which takes the owner's lock."""
    if changes.get("doing", lease.turn.doing) == lease.turn.doing:
        lease.write(changes, writes, lock=lock, **options)
        return

    def announce_too() -> None:
        _announce(lease.turn)
        if writes:
            writes()

    lease.write(changes, announce_too, lock=True, **options)


def _one_line(doing: str) -> str:
    return " ".join(storable(doing).split())[:DOING_CHARS]


def _changing(call: Call, **fields: Any) -> prepared.Write:
    vars(call).update(fields)
    return prepared.update(Call, {"id": call.pk}, fields)


def _appending_results(lease: Lease) -> prepared.Write:
    assert lease.turn.context_id is not None, "only a turn that has ended has no context"
    return transcript.appending(lease.turn.context_id, transcript.results_of(lease.loaded.calls))


def _progress_of(call: Call) -> Writes | None:
    """A task tells the activity feed of each call that it begins."""
    turn = call.turn

    def report() -> None:
        note_activity(turn.bot, "task_progress", f"{turn.kind}: {turn.doing or call.tool}", turn)

    return report if turn.is_task else None


def _announce(turn: Turn) -> None:
    if turn.traits.shown:
        announce(turn.bot.owner_id, turn)


def _wait(turn: Turn, doing: str = "") -> None:
    turn.change(**_waiting(), doing=doing)
    _announce(turn)


def _waiting() -> dict[str, Any]:
    return {
        "state": State.WAITING,
        "leased": False,
        "due_at": None,
        "waiting_since": timezone.now(),
    }


def _free(delay_seconds: float = 0) -> dict[str, Any]:
    """No worker has the turn, and the sweep publishes its step if none takes it soon."""
    return {"leased": False, "due_at": broker.resend_time(delay_seconds)}


def _next_round(turn: Turn, delay_seconds: float = 0) -> dict[str, Any]:
    return {"round": turn.round + 1, "phase": Phase.THINK, **_free(delay_seconds)}

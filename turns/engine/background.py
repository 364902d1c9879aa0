"""A command or a code agent that is still running when a person writes goes on as a task.

The task is a child turn that takes the call over, and that the person can see and cancel. It asks
no model: the call's result is its report, and so reaches the parent exactly once.
"""

from datetime import timedelta
from uuid import UUID

from django.utils import timezone

from policy.plumbing.waiting import Check
from turns.base.text import clip
from turns.calls.results import Outcome
from turns.calls.tool import Result
from turns.engine import queueing, transitions
from turns.engine.lease import Interrupt, Lease
from turns.events.log import note_activity
from turns.models import Call, Turn, kinds

# A command that ends within this is simply waited for.
GRACE = timedelta(seconds=2)
NOT_RUN = "This call was not run: the command before it is still running."


class MessageArrived(Interrupt):
    """A person wrote while a command was running."""


def check_for(lease: Lease, call: Call) -> Check:
    """Return the check for a call that can go on without its turn."""

    def check() -> None:
        lease.check_or_drain()
        if lease.hold and timezone.now() - (call.started_at or call.created_at) > GRACE:
            lease.hold.wants_messages = True
            if lease.hold.has_message:
                raise MessageArrived

    return check


def move_to_task(lease: Lease, call: Call) -> None:
    """Hand the running call to a task, and begin the next round so that the message is read."""
    turn, calls = lease.turn, lease.loaded.calls
    # The call keeps its id, which names the command in the guest. A copy stays in the round.
    copy = _copy_of(call)

    def hand_over() -> None:
        task = _create_task(call, turn.seconds_left)
        copy.child_id = task.pk
        copy.save(force_insert=True)
        transitions.adopt_call(task, call)
        transitions.schedule(task)
        transitions.conclude_call(copy, _moved_to(task.pk))

    calls[calls.index(call)] = copy
    transitions.close_round(lease, NOT_RUN, first=hand_over)


def stop_waiting_for_child(call: Call) -> Outcome:
    """Let the call's child go on in the background, and return what to tell the model."""
    assert call.child_id, "only a call that started a child waits for one"
    child = call.turn.children.get(pk=call.child_id)
    if child.is_task:
        return _moved_to(child.pk)
    # A code agent is hidden, so a task waits for it in its parent's place.
    task = _create_task(call, child.allowed_seconds)
    copy = _copy_of(call)
    copy.state, copy.child_id = Call.State.WAITING, child.pk
    copy.save(force_insert=True)
    transitions.adopt_call(task, copy)
    return _moved_to(task.pk)


def _copy_of(call: Call) -> Call:
    fields = "turn", "round", "use_id", "tool", "input", "created_at", "started_at"
    return Call(**{name: getattr(call, name) for name in fields})


def _create_task(call: Call, seconds: float) -> Turn:
    task = queueing.create_child(call.turn, kinds.COMMAND_KIND, seconds)
    note_activity(task.bot, "task_started", f"{task.kind}: {_gist(call)}", task)
    return task


def _moved_to(task_id: UUID) -> Outcome:
    return Outcome(
        f"A message came, so this goes on in the background, as task {task_id}. "
        "Its result will reach you when it ends."
    )


def report_of(turn: Turn) -> Result | None:
    """Return the report of a task that only waited for a call, now that it has ended."""
    if turn.asks_a_model:
        return None
    call = turn.calls.get()
    what = "The code agent's work on" if call.child_id else "The command"
    text = f"{what} {_gist(call)} has ended.\n{call.result}"
    return Result(text, is_error=call.state == Call.State.FAILED)


def _gist(call: Call) -> str:
    asked = call.arguments.get("command") or call.arguments.get("goal")
    return clip(" ".join(str(asked).split()), 120)

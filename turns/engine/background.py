"""A command that is still running when a person writes goes on as a task.

The task is a child turn that takes the running call over, as a worker does after a crash. It asks
no model: the command's result is its report, and so reaches the parent exactly once.
"""

from datetime import timedelta

from django.utils import timezone

from policy.plumbing.waiting import Check
from turns.base.text import clip
from turns.calls.results import Outcome
from turns.calls.tool import Result
from turns.engine import queueing, tasks, transitions
from turns.engine.lease import Interrupt, Lease
from turns.events.log import note_activity
from turns.models import Call, Turn, roles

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
    fields = "turn", "round", "use_id", "tool", "input", "created_at", "started_at"
    # The call keeps its id, which names the command in the guest. A copy stays in the round.
    copy = Call(**{name: getattr(call, name) for name in fields})

    def hand_over() -> None:
        copy.save(force_insert=True)
        task = queueing.create_child(copy, roles.COMMAND_KIND, turn.seconds_left)
        transitions.adopt_call(task, call)
        transitions.schedule(task)
        note_activity(turn.bot, "task_started", f"{task.kind}: {_gist(call)}", task)
        transitions.conclude_call(copy, Outcome(tasks.moved_to_background(task.pk)))

    calls[calls.index(call)] = copy
    transitions.close_round(lease, NOT_RUN, first=hand_over)


def report_of(turn: Turn) -> Result | None:
    """Return the report of a task that only waited for a command, now that it has ended."""
    if turn.asks_a_model:
        return None
    call = turn.calls.get()
    text = f"The command {_gist(call)} has ended.\n{call.result}"
    return Result(text, is_error=call.state == Call.State.FAILED)


def _gist(call: Call) -> str:
    return clip(" ".join(str(call.arguments.get("command")).split()), 120)

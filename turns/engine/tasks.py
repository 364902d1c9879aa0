"""Tasks: child turns that a bot dispatches, and whose reports it gets exactly once.

A report is written in the transaction that ends the task, under the owner's lock.
"""

from django.conf import settings

from turns.base.errors import CallFailed
from turns.base.text import clip, quoted
from turns.calls import loop_guard, results
from turns.calls.results import Outcome
from turns.calls.tool import Result
from turns.engine import queueing, transitions
from turns.events.log import note_activity
from turns.models import Call, Cause, Turn

DESKTOP_KINDS = "browser", "computer"
MAX_TASKS = 8
DETAIL_CHARS = 300


def start(call: Call, kind: str, brief: str) -> Turn:
    bot = call.turn.bot
    running = list(bot.turns.unfinished().tasks().values_list("kind", flat=True))
    if len(running) >= MAX_TASKS:
        raise CallFailed(f"{MAX_TASKS} tasks are running already. Wait for one to end.")
    if kind in DESKTOP_KINDS and set(running) & set(DESKTOP_KINDS):
        raise CallFailed("Another task is using the desktop. Wait for it to end.")
    task = queueing.start_child(call, kind, f"[task:{kind}] {brief}", settings.TASK_SECONDS)
    note_activity(bot, "task_started", f"{kind}: {clip(brief, DETAIL_CHARS)}", task)
    return task


def require_desktop(turn: Turn) -> None:
    others = turn.bot.turns.unfinished().exclude(pk=turn.pk)
    if others.filter(kind__in=DESKTOP_KINDS).exists():
        raise CallFailed("A task is driving the desktop, and has it alone until it ends.")


def move_to_background(call: Call) -> None:
    """Stop waiting for the task that this call dispatched, if it is a task."""
    if call.child_id and Turn.objects.tasks().filter(pk=call.child_id).exists():
        moved = f"The owner wrote, so task {call.child_id} goes on in the background."
        transitions.conclude_call(call, Outcome(f"{moved} Its report will reach you when it ends."))
        transitions.resume_afresh(call.turn)


def finish(task: Turn, report: Result | None) -> None:
    """Give the report to the call that waits for it, or else to the bot's next round."""
    bot = task.bot
    if report is None:
        note_activity(bot, Cause.TASK_FAILED, f"{task.kind}: {task.detail}", task)
        return
    cause = Cause.TASK_FAILED if report.is_error else Cause.TASK_COMPLETED
    outcome = results.prepare(bot, report)
    note_activity(bot, cause, f"{task.kind}: {clip(outcome.text, DETAIL_CHARS)}", task)
    parent = Turn.objects.get(children=task)
    if call := parent.calls.filter(child_id=task.pk, state=Call.State.WAITING).first():
        transitions.conclude_call(call, outcome.plus(loop_guard.warning(parent.repeats)))
        transitions.resume(parent)
    else:
        text = f"[{cause}] Task {task.pk} ({task.kind}) reports:\n{quoted(outcome.text)}"
        queueing.deliver(
            bot, cause, text, channel_id=parent.channel_id, origin=task.origin, by=task.started_by
        )

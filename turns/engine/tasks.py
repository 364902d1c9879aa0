"""Tasks: child turns that a bot dispatches, and whose reports it gets exactly once.

A report is written in the transaction that ends the task, under the owner's lock.
"""

from django.conf import settings

from turns.base.errors import CallFailed
from turns.base.text import clip, quoted
from turns.calls import loop_guard, results
from turns.calls.results import Outcome
from turns.calls.tool import Result
from turns.engine import askers, desktop, queueing, transitions
from turns.events.log import note_activity
from turns.models import Call, Cause, Turn

MAX_TASKS = 8
DETAIL_CHARS = 300


def start(call: Call, kind: str, brief: str) -> Turn:
    bot = call.turn.bot
    if bot.turns.unfinished().tasks().count() >= MAX_TASKS:
        raise CallFailed(f"{MAX_TASKS} tasks are running already. Wait for one to end.")
    if kind in desktop.TASK_KINDS:
        desktop.require_free(call.turn)
    task = queueing.start_child(call, kind, f"[task:{kind}] {brief}", settings.TASK_SECONDS)
    if kind in desktop.TASK_KINDS:
        desktop.hand_over(task)
        transitions.give_desktop(task)
    note_activity(bot, "task_started", f"{kind}: {clip(brief, DETAIL_CHARS)}", task)
    return task


def finish(task: Turn, report: Result | None) -> None:
    """Give the report to the call that waits for it, or else to the bot's next round."""
    bot = task.bot
    if report is None:
        note_activity(bot, Cause.TASK_FAILED, f"{task.kind}: {task.detail}", task)
        return
    cause = Cause.TASK_FAILED if report.is_error else Cause.TASK_COMPLETED
    outcome = results.prepare(bot, report)
    note_activity(bot, cause, f"{task.kind}: {clip(outcome.text, DETAIL_CHARS)}", task)
    if call := deliver_report(task, outcome):
        transitions.resume(call.turn)


def deliver_report(child: Turn, report: Outcome) -> Call | None:
    """Return the call that was waiting for it, if any. The caller then resumes that call's turn."""
    parent = Turn.objects.get(children=child)
    # A code agent in the background is awaited by another child of its parent.
    family = [parent, *parent.children.unfinished()]
    waiting = Call.objects.filter(turn__in=family, child_id=child.pk, state=Call.State.WAITING)
    if call := waiting.first():
        transitions.conclude_call(call, report.plus(loop_guard.warning(call.turn.repeats)))
        return call
    cause = Cause.TASK_FAILED if report.failed else Cause.TASK_COMPLETED
    text = f"[{cause}] Task {child.pk} ({child.kind}) reports:\n{quoted(report.text)}"
    queueing.deliver(child.bot, cause, text, about=parent, asked_by=askers.of(child))
    return None

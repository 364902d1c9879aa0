"""Child turns: dispatching one, and getting its report to the parent exactly once.

A report is written in the transaction that ends the child, under the owner's lock.
"""

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from turns.base.errors import CallFailed
from turns.base.text import clip, quoted
from turns.calls import loop_guard, results
from turns.calls.tool import Result
from turns.engine import queueing, waiting
from turns.events.log import note_activity
from turns.models import CODE_KIND, Bot, Call, Cause, StopReason, Turn

DESKTOP_KINDS = "browser", "computer"
MAX_CHILDREN = 8
CODE_ROUNDS = 20
DETAIL_CHARS = 300


def dispatch_task(call: Call, kind: str, brief: str) -> Turn:
    bot = call.turn.bot
    running = list(_tasks_of(bot).values_list("kind", flat=True))
    if len(running) >= MAX_CHILDREN:
        raise CallFailed(f"{MAX_CHILDREN} tasks are running already. Wait for one to end.")
    if kind in DESKTOP_KINDS and set(running) & set(DESKTOP_KINDS):
        raise CallFailed("Another task is using the desktop. Wait for it to end.")
    child = _start(call, kind, f"[task:{kind}] {brief}", settings.TASK_SECONDS)
    note_activity(bot, "task_started", f"{kind}: {clip(brief, DETAIL_CHARS)}", child)
    return child


def dispatch_code(call: Call, goal: str) -> Turn:
    """The loop runs on what is left of its parent's time."""
    left = (call.turn.deadline_at or timezone.now()) - timezone.now()
    return _start(call, CODE_KIND, f"Your goal: {goal}", max(left.total_seconds(), 0.001))


def _start(call: Call, kind: str, text: str, seconds: float) -> Turn:
    parent = call.turn
    child = queueing.start_turn(
        parent.bot,
        Cause.TASK,
        text,
        origin=parent.origin,
        seconds=seconds,
        parent=parent,
        kind=kind,
    )
    call.change(child_id=child.pk)
    return child


def _tasks_of(bot: Bot) -> QuerySet[Turn]:
    return bot.turns.unfinished().exclude(kind__in=["", CODE_KIND])


def require_desktop(turn: Turn) -> None:
    if _tasks_of(turn.bot).filter(kind__in=DESKTOP_KINDS).exclude(pk=turn.pk).exists():
        raise CallFailed("A task is driving the desktop, and has it alone until it ends.")


def report(child: Turn, prose: str) -> None:
    bot, parent = child.bot, Turn.objects.get(children=child)
    failed = child.stop_reason != StopReason.FINISHED
    cause = Cause.TASK_FAILED if failed else Cause.TASK_COMPLETED
    text = f"It ended early ({child.stop_reason}). {child.detail}" if failed else prose
    fields = results.prepare(bot, Result(text or "It ended without a report.", is_error=failed))
    if child.kind != CODE_KIND:
        note_activity(bot, cause, f"{child.kind}: {clip(fields['result'], DETAIL_CHARS)}", child)
    if call := parent.calls.filter(child_id=child.pk, state=Call.State.WAITING).first():
        fields["result"] += loop_guard.warning(parent.repeats)
        waiting.conclude(call, **fields)
        # The time that a code loop took was its parent's own.
        spent = {"deadline_at": child.deadline_at, "alive_at": timezone.now()}
        waiting.resume(parent, **(spent if child.kind == CODE_KIND else {}))
    else:
        news = f"[{cause}] Task {child.pk} ({child.kind}) reports:\n{quoted(fields['result'])}"
        queueing.deliver(bot, cause, news, channel_id=parent.channel_id, origin=child.origin)


def out_of_rounds(child: Turn) -> str:
    """Return the summary of a code loop that has used all its rounds, or nothing if it has not."""
    if child.calls.values("round").distinct().count() < CODE_ROUNDS:
        return ""
    newest = reversed(child.calls.order_by("-created_at")[:3])
    steps = [f"{clip(call.input, DETAIL_CHARS)}\n{clip(call.result, 1000)}" for call in newest]
    stopped = f"The code agent was stopped after {CODE_ROUNDS} rounds, and may not have finished."
    return "\n\n".join([f"{stopped} Its last steps:", *steps])

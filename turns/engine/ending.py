"""The one way that a turn ends, whoever ends it. It leaves the bot able to talk."""

from django.contrib.auth.models import User
from django.db.models import Q

from turns.base.text import storable
from turns.calls.results import OUTCOME_UNKNOWN, Outcome
from turns.calls.tool import Result, failure
from turns.context import transcript
from turns.engine import (
    background,
    code_agent,
    queueing,
    requests,
    signals,
    snapshots,
    tasks,
    transitions,
)
from turns.engine.lease import Lease
from turns.events import outbox
from turns.events.lock import owner_lock
from turns.events.log import announce
from turns.llm import caps
from turns.models import Arrival, Bot, Call, Cause, StopReason, Turn
from turns.secrets import vault

DETAILS: dict[str, str] = {
    StopReason.CANCELLED: "The turn was cancelled, and stopped where it was.",
    StopReason.DEADLINE: "The turn timed out. Effects outside Botsite may already have happened.",
    StopReason.STUCK: "One call kept repeating without progress, so the turn was stopped.",
}


def stop(lease: Lease, reason: str, detail: str = "", *, prose: str = "") -> None:
    """End the turn from the worker that holds it."""
    transitions.end(lease, lambda: end_turn(lease.turn, reason, detail, prose=prose))


def end_turn(
    turn: Turn,
    reason: str,
    detail: str = "",
    *,
    by: User | None = None,
    prose: str = "",
    report: bool = True,
) -> bool:
    """End the turn. False if it had ended already.

    `prose` is its last reply, which is the report of a child or of a routine's run. Without
    `report`, a child's parent is told nothing.
    """
    with owner_lock(turn.bot.owner_id):
        bot, turn = turn.bot, Turn.objects.select_for_update(no_key=True).get(pk=turn.pk)
        turn.bot = bot
        if turn.state == Turn.State.DONE:
            return False
        kept = vault.masked(bot, storable(prose)) if prose and (turn.is_task or turn.lane) else ""
        transitions.mark_done(turn, reason, detail or DETAILS.get(reason, ""), by, kept)
        if reason != StopReason.FINISHED:
            requests.withdraw_all(turn)
            _cancel_children(turn, by)
            _close_calls(turn)
        snapshots.after_turn(turn)
        # The last reply can cross a cap's warning line, and no call may follow it for hours.
        caps.warn_if_near(bot.owner_id, turn)
        if turn.parent_id:
            _end_child(turn, _report_of(turn, prose) if report else None)
        else:
            outbox.tell_of_ending(turn)
            _pass_on_arrivals(turn)
            queueing.start_next(bot, turn.lane)
            signals.ended.send(Turn, turn=turn)
        if not bot.turns.unfinished().exists():
            Bot.objects.filter(pk=bot.pk, status=Bot.Status.AWAKE).update(status=Bot.Status.RESTING)
    return True


def end_all_turns(bot: Bot, by: User | None = None) -> None:
    with owner_lock(bot.owner_id):
        # Ending one can start another, for messages that it had not read.
        while turns := bot.turns.unfinished().oldest_first():
            end_turn(turns[-1], StopReason.CANCELLED, by=by, report=False)


def _close_calls(turn: Turn) -> None:
    """Give each open call a result, since no model takes a context in which one has none."""
    if turn.phase != Turn.Phase.ACT or turn.context_id is None:
        return
    calls = list(turn.calls.filter(round=turn.round).order_by("created_at"))
    why = f"The turn ended ({turn.stop_reason})"
    for call in calls:
        if not call.is_open:
            continue
        if call.state == Call.State.STARTED or call.child_id:
            text = f"{why} while this call was running. {OUTCOME_UNKNOWN}"
            call.change(abandoned=call.tool == "shell")
        elif call.state == Call.State.WAITING:
            text = f"{why} before anyone answered."
        else:
            text = f"{why}, so this call was not run."
        transitions.conclude_call(call, Outcome(text, failed=True))
    transcript.append(turn.context_id, [transcript.results_of(calls)])


def _cancel_children(turn: Turn, by: User | None) -> None:
    """A cancel ends them all. Any other ending ends only a code agent that the turn waits for."""
    waiting = turn.calls.filter(round=turn.round, state=Call.State.WAITING)
    awaited = list(waiting.exclude(child_id=None).values_list("child_id", flat=True))
    for child in turn.bot.turns.unfinished().filter(Q(parent=turn) | Q(pk__in=awaited)):
        if turn.stop_reason == StopReason.CANCELLED or (child.pk in awaited and not child.is_task):
            end_turn(child, StopReason.CANCELLED, by=by, report=False)


def _report_of(child: Turn, prose: str) -> Result:
    if child.stop_reason != StopReason.FINISHED:
        return failure(f"It ended early ({child.stop_reason}). {child.detail}")
    return background.report_of(child) or Result(prose or "It ended without a report.")


def _end_child(child: Turn, report: Result | None) -> None:
    if child.is_task:
        tasks.finish(child, report)
    else:
        code_agent.finish(child, report)
    for unread in child.arrivals.filter(cause=Cause.APPROVAL) if report else []:
        queueing.deliver(child.bot, unread.cause, unread.text, about=child, asked_by=unread.askers)
    child.arrivals.all().delete()
    if child.context:
        child.context.delete()


def _pass_on_arrivals(turn: Turn) -> None:
    """What the turn did not read goes to another, so that it is neither lost nor read twice."""
    if turn.is_opened and turn.stop_reason != StopReason.FINISHED and not turn.lane:
        text = f"[server] Your previous turn ended early. {turn.detail}"
        Arrival.objects.create(bot_id=turn.bot_id, channel_id=turn.channel_id, text=text)
    for place, arrival in enumerate(turn.arrivals.order_by("id")):
        if place == 0 and not turn.is_opened:
            _hold_over(arrival, turn)
            continue
        if not arrival.cause:
            _pass_on_remark(arrival, turn)
            continue
        arrival.delete()
        row = arrival.row
        by = row.author if row else None
        successor = queueing.deliver(
            turn.bot,
            arrival.cause,
            arrival.text,
            about=turn,
            row=row,
            by=by,
            asked_by=arrival.askers,
        )
        if row:
            row.change(turn=successor)
            announce(turn.bot.owner_id, row)


def _pass_on_remark(remark: Arrival, turn: Turn) -> None:
    """What the server says, as of an undo, stays true. An approval's cue was only for this turn."""
    if remark.text.startswith("[server]") and not turn.lane:
        Arrival.objects.filter(pk=remark.pk).update(turn=None)
    else:
        remark.delete()


def _hold_over(arrival: Arrival, turn: Turn) -> None:
    """Keep what started a turn that never opened, for the next turn or a retry.

    To start a turn for it now would undo the cancel, or repeat the fault.
    """
    is_message = arrival.cause == Cause.MESSAGE
    if is_message or (arrival.cause in queueing.REPORTS and not turn.lane):
        if is_message and turn.stop_reason == StopReason.CANCELLED:
            arrival.text += "\n[server] The turn that this message started was cancelled."
        arrival.turn = None
        arrival.save()
    elif not turn.in_inbox:  # A failed turn keeps it, for a retry.
        arrival.delete()

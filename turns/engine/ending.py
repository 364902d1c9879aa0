"""The one way that a turn ends, whoever ends it. It leaves the bot able to talk."""

import logging

from django.utils import timezone

from turns.base.text import storable
from turns.context import transcript
from turns.engine import children, queueing, waiting
from turns.events.lock import owner_lock
from turns.events.log import announce, note_activity
from turns.models import (
    CODE_KIND,
    Approval,
    Arrival,
    Bot,
    Call,
    Cause,
    Row,
    StopReason,
    Turn,
)

logger = logging.getLogger(__name__)

DETAILS: dict[str, str] = {
    StopReason.CANCELLED: "The turn was cancelled, and stopped where it was.",
    StopReason.DEADLINE: "The turn timed out. Effects outside Botsite may already have happened.",
    StopReason.STUCK: "One call kept repeating without progress, so the turn was stopped.",
}
OUTCOME_UNKNOWN = "Its outcome is unknown: look at what happened before you try it again."


def end_turn(
    turn: Turn, reason: str, detail: str = "", *, prose: str = "", report: bool = True
) -> bool:
    """End the turn and fence its worker off. False if it had ended already."""
    owner_id = turn.bot.owner_id
    with owner_lock(owner_id):
        turn = Turn.objects.select_for_update(no_key=True).get(pk=turn.pk)
        if turn.state == Turn.State.DONE:
            return False
        turn.change(
            state=Turn.State.DONE,
            stop_reason=reason,
            detail=storable(detail or DETAILS.get(reason, "")),
            doing="",
            ended_at=timezone.now(),
            leased=False,
            epoch=turn.epoch + 1,
            due_at=None,
            waiting_since=None,
        )
        logger.info("Turn %s ended: %s", turn.pk, reason, extra={"turn": turn.pk})
        if reason != StopReason.FINISHED:
            _withdraw_requests(turn)
            _close_calls(turn)
            _cancel_children(turn)
        announce(owner_id, turn)
        if turn.parent_id:
            _end_child(turn, prose, report)
        else:
            _pass_on_arrivals(turn)
            queueing.start_next(turn.bot)
        if not turn.bot.turns.unfinished().exists():
            Bot.objects.filter(pk=turn.bot_id, status=Bot.Status.AWAKE).update(
                status=Bot.Status.RESTING
            )
    return True


def end_all_turns(bot: Bot) -> None:
    with owner_lock(bot.owner_id):
        # Ending one can start another, for messages that it had not read.
        while turns := bot.turns.unfinished().oldest_first():
            end_turn(turns[-1], StopReason.CANCELLED, report=False)


def _withdraw_requests(turn: Turn) -> None:
    for approval in turn.approvals.filter(state=Approval.State.PENDING):
        waiting.settle(approval, Approval.State.WITHDRAWN)
    for row in turn.rows.filter(state=Row.State.OPEN):
        waiting.close_row(row, turn.bot.owner_id, Row.State.DISMISSED)


def _close_calls(turn: Turn) -> None:
    if turn.phase != Turn.Phase.ACT or turn.context_id is None:
        return
    calls = list(turn.calls.filter(round=turn.round).order_by("created_at"))
    why = f"The turn ended ({turn.stop_reason})"
    for call in calls:
        if call.state == Call.State.STARTED or (call.is_open and call.child_id):
            result = f"{why} while this call was running. {OUTCOME_UNKNOWN}"
            waiting.conclude(call, result, failed=True, abandoned=call.tool == "shell")
        elif call.state == Call.State.WAITING:
            waiting.conclude(call, f"{why} before the owner answered.", failed=True)
        elif call.is_open:
            waiting.conclude(call, f"{why}, so this call was not run.", failed=True)
    transcript.append(turn.context_id, [transcript.results_of(calls)])


def _cancel_children(turn: Turn) -> None:
    for child in Turn.objects.unfinished().filter(parent=turn):
        if turn.stop_reason == StopReason.CANCELLED or child.kind == CODE_KIND:
            end_turn(child, StopReason.CANCELLED, report=False)


def _end_child(turn: Turn, prose: str, report: bool) -> None:
    if report:
        children.report(turn, prose)
    elif turn.kind != CODE_KIND:
        note_activity(turn.bot, Cause.TASK_FAILED, f"{turn.kind}: {turn.detail}", turn)
    turn.arrivals.all().delete()
    if turn.context:
        turn.context.delete()


def _pass_on_arrivals(turn: Turn) -> None:
    """What the turn did not read goes to another, so that it is neither lost nor read twice."""
    opened, cancelled = bool(turn.tools), turn.stop_reason == StopReason.CANCELLED
    if opened and turn.stop_reason != StopReason.FINISHED:
        text = f"[server] Your previous turn ended early. {turn.detail}"
        Arrival.objects.create(bot_id=turn.bot_id, channel_id=turn.channel_id, text=text)
    for place, arrival in enumerate(turn.arrivals.order_by("id")):
        is_message = arrival.cause == Cause.MESSAGE
        if not is_message and arrival.cause not in queueing.REPORTS:
            arrival.delete()
        elif not opened and place == 0:
            # It started this turn. To start another would undo the cancel, or repeat the fault.
            if is_message and cancelled:
                arrival.text += "\n[server] The owner cancelled the turn that this message started."
            arrival.turn = None
            arrival.save()
        else:
            arrival.delete()
            successor = queueing.deliver(
                turn.bot,
                arrival.cause,
                arrival.text,
                channel_id=turn.channel_id,
                origin=turn.origin,
                row=arrival.row,
            )
            if arrival.row:
                arrival.row.change(turn=successor)
                announce(turn.bot.owner_id, arrival.row)

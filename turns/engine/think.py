"""The first half of a round: ask the model, and record its reply."""

from datetime import timedelta
from typing import Any

from django.utils import timezone

from turns.base import prepared
from turns.base.text import to_json
from turns.context import compaction, request, transcript
from turns.context.transcript import Item, Kind
from turns.engine import arrivals, broker, setbacks
from turns.engine.ending import end_turn
from turns.engine.lease import Fenced, Lease, through_outage
from turns.llm import ask, errors, tour
from turns.llm.metering import meter
from turns.llm.replies import Reply
from turns.models import Call, Context, Row, StopReason, Turn

# More room each time that a reply is cut off.
REPLY_TOKENS = 16_000, 32_000, 64_000
ANSWERED: dict[str, Any] = {"retries": 0, "setbacks": 0, "failing_since": None, "recoveries": 0}

# The API takes no empty reply back. With none at all, the request would look unanswered next turn.
SILENCE = Item.saying(Kind.REPLY, "(Nothing to add.)")
REMINDER = (
    "[server] Your prose is not delivered: the owner has seen nothing from you since they wrote. "
    "If you have something to tell them, call send_to_user. If not, reply with one word."
)


def think(lease: Lease) -> None:
    turn, context = lease.turn, lease.turn.context
    assert context, "only a child that has ended has no context"
    items = arrivals.gather(lease, context)
    # After two rejections in a row, whatever the API objects to is taken to be in an old round.
    if compaction.is_due(items) or context.rejections >= 2:
        items = setbacks.rewrite_context(lease, context, items, keep_rounds=context.rejections < 2)
    try:
        reply = _ask_planner(lease, context, items)
    except errors.ModelError as error:
        setbacks.handle_error(lease, context, error)
        return
    lease.reach("replied")
    if reply.stop_reason in setbacks.UNUSABLE:
        meter(reply, turn.bot.owner_id, turn)
        setbacks.handle_unusable(lease, context, reply)
        return
    try:
        _handle_reply(lease, context, reply)
    except Fenced:
        meter(reply, turn.bot.owner_id, turn)  # The money is spent, whoever has the turn now.
        raise


def _ask_planner(lease: Lease, context: Context, items: list[Item]) -> Reply:
    turn = lease.turn
    if turn.bot.scripted:
        return tour.reply_for(turn)
    body = request.body(context.preamble, items, REPLY_TOKENS[min(turn.setbacks, 2)])
    return ask.send(body, context.model, turn.bot.owner_id, turn, lease.check)


def _handle_reply(lease: Lease, context: Context, reply: Reply) -> None:
    turn = lease.turn
    if reply.calls:
        # The chain's own next link is `act`, so there is nothing to publish.
        acting = {"phase": Turn.Phase.ACT, "leased": False, "due_at": broker.resend_time()}
        with lease.write(announces=False, **acting, **ANSWERED):
            _record(turn, context, reply)
    elif prompt := through_outage(lambda: _reason_to_go_on(turn, reply)):
        reminded = turn.reminded or prompt == REMINDER
        with lease.hand_on(round=turn.round + 1, reminded=reminded, **ANSWERED):
            _record(turn, context, reply)
            transcript.append(context.pk, [Item.saying(Kind.REMARK, prompt)])
    else:
        with lease.write(leased=False):
            _record(turn, context, reply)
            end_turn(turn, StopReason.FINISHED, prose=reply.text)


def _record(turn: Turn, context: Context, reply: Reply) -> None:
    meter(reply, turn.bot.owner_id, turn)
    spoke = reply.calls or reply.text
    transcript.append(context.pk, [Item.of(Kind.REPLY, reply.blocks) if spoke else SILENCE])
    now = timezone.now()
    prepared.insert(
        Call(
            turn=turn,
            round=turn.round,
            use_id=call["id"],
            tool=call["name"],
            input=to_json(call["input"]),
            created_at=now + timedelta(microseconds=position),
        )
        for position, call in enumerate(reply.calls)
    )
    if context.rejections:
        Context.objects.filter(pk=context.pk).update(rejections=0)


def _reason_to_go_on(turn: Turn, reply: Reply) -> str:
    if reply.stop_reason == "pause_turn":
        # The reply goes back as it is, but the API takes no request that ends with one.
        return "[server] Go on."
    if not reply.text or turn.reminded or turn.heard_at is None:
        return ""
    sent = turn.rows.exclude(kind=Row.Kind.USER).filter(created_at__gte=turn.heard_at)
    return "" if sent.exists() else REMINDER

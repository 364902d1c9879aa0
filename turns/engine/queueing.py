"""How work reaches a bot: it starts a turn, or joins one. Callers hold the owner's lock."""

import uuid
from collections.abc import Sequence
from uuid import UUID

from django.conf import settings
from django.contrib.auth.models import User

from turns.base.text import storable
from turns.engine import transitions
from turns.events.log import announce
from turns.models import Arrival, Bot, Call, Cause, Context, Row, Turn

REPORTS = Cause.TASK_COMPLETED, Cause.TASK_FAILED


def start_turn(
    bot: Bot,
    cause: str,
    text: str,
    *,
    channel_id: UUID | None = None,
    origin: UUID | None = None,
    seconds: float | None = None,
    row: Row | None = None,
    by: User | None = None,
) -> Turn:
    """Queue a turn of its own for `text`, which begins with its cue."""
    turn = Turn.objects.create(
        bot=bot,
        cause=cause,
        channel_id=channel_id,
        origin=origin or uuid.uuid4(),
        started_by=by,
        allowed_seconds=seconds or settings.TURN_SECONDS,
        context=bot.contexts.get(is_main=True),
    )
    _add_arrival(turn, cause, text, row)
    announce(bot.owner_id, turn)
    start_next(bot)
    return turn


def start_child(call: Call, kind: str, text: str, seconds: float) -> Turn:
    """Start a turn with a fresh context, which runs beside the one that made the call."""
    parent = call.turn
    child = Turn.objects.create(
        bot=parent.bot,
        cause=Cause.TASK,
        parent=parent,
        kind=kind,
        origin=parent.origin,
        started_by_id=parent.started_by_id,
        allowed_seconds=seconds,
        context=Context.objects.create(bot=parent.bot),
    )
    call.change(child_id=child.pk)
    _add_arrival(child, Cause.TASK, text, None)
    if child.role.shown:
        announce(parent.bot.owner_id, child)
    transitions.schedule(child)
    return child


def deliver(
    bot: Bot,
    cause: str,
    text: str,
    *,
    channel_id: UUID | None = None,
    origin: UUID | None = None,
    row: Row | None = None,
    by: User | None = None,
) -> Turn:
    """Give a message or a report to the turn in progress for its destination, or start one."""
    turns = bot.turns.top_level().unfinished().filter(channel=channel_id).oldest_first()
    alike = causes_like(cause)
    # One that is queued for the same purpose comes first, so that nothing overtakes what it holds.
    queued = [turn for turn in turns if turn.state == Turn.State.QUEUED and turn.cause in alike]
    if not (joinable := queued or [turn for turn in turns if _is_in_progress(turn)]):
        return start_turn(bot, cause, text, channel_id=channel_id, origin=origin, row=row, by=by)
    _add_arrival(joinable[0], cause, text, row)
    return joinable[0]


def causes_like(cause: str) -> Sequence[str]:
    return REPORTS if cause in REPORTS else [cause]


def bring_forward(queued: Turn) -> Turn | None:
    """Move what a queued turn holds to any other that is in progress for its destination."""
    turns = queued.bot.turns.top_level().unfinished().filter(channel=queued.channel_id)
    if not (ahead := next(filter(_is_in_progress, turns.exclude(pk=queued.pk)), None)):
        return None
    queued.arrivals.update(turn=ahead)
    for row in queued.rows.order_by("created_at"):
        row.change(turn=ahead)
        announce(queued.bot.owner_id, row)
    return ahead


def remark(turn: Turn, text: str) -> None:
    """Tell the model something at this turn's next round."""
    _add_arrival(turn, "", text, None)


def start_next(bot: Bot) -> None:
    turns = bot.turns.top_level().unfinished().oldest_first()
    if turns and not any(map(_is_in_progress, turns)):
        transitions.schedule(turns[0])


def _is_in_progress(turn: Turn) -> bool:
    return turn.state != Turn.State.QUEUED or turn.due_at is not None


def _add_arrival(turn: Turn, cause: str, text: str, row: Row | None) -> None:
    Arrival.objects.create(
        bot_id=turn.bot_id,
        turn=turn,
        channel_id=turn.channel_id,
        cause=cause,
        text=storable(text),
        row=row,
    )

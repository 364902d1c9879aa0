"""How work reaches a bot: it starts a turn, or joins one. Callers hold the owner's lock."""

import uuid
from collections.abc import Sequence
from uuid import UUID

from django.conf import settings
from django.contrib.auth.models import User

from turns.base.text import storable
from turns.engine import askers, transitions
from turns.engine.askers import Askers
from turns.events.log import announce
from turns.models import Arrival, Bot, Call, Cause, Context, Row, Turn

REPORTS = Cause.TASK_COMPLETED, Cause.TASK_FAILED
# A person who causes one of these is waiting for the turn, unless it is in a routine's lane.
ATTENDED = Cause.MESSAGE, Cause.SKILL, Cause.APPROVAL
MAX_ECHOES = 30


def start_turn(
    bot: Bot,
    cause: str,
    text: str,
    *,
    channel_id: UUID | None = None,
    origin: UUID | None = None,
    seconds: float | None = None,
    row: Row | None = None,
    lane: str = "",
    context: Context | None = None,
    by: User | None = None,
    asked_by: Askers | None = None,
) -> Turn:
    """Queue a turn of its own for `text`, which begins with its cue.

    In a routine's lane it gets a fresh context, unless it goes on with an earlier turn's.
    """
    if context is None:
        context = Context.objects.create(bot=bot) if lane else bot.contexts.get(is_main=True)
    turn = Turn.objects.create(
        bot=bot,
        cause=cause,
        channel_id=channel_id,
        origin=origin or uuid.uuid4(),
        lane=lane,
        unattended=bool(lane) or cause not in ATTENDED,
        started_by=by,
        askers=asked_by or [],
        allowed_seconds=seconds or settings.TURN_SECONDS,
        context=context,
    )
    _add_arrival(turn, cause, text, row, asked_by)
    announce(bot.owner_id, turn)
    start_next(bot, lane)
    return turn


def start_child(call: Call, kind: str, text: str, seconds: float) -> Turn:
    """Start a turn with a fresh context, which runs beside the one that made the call."""
    child = create_child(call.turn, kind, seconds)
    call.change(child_id=child.pk)
    _add_arrival(child, Cause.TASK, text, None)
    if child.traits.shown:
        announce(child.bot.owner_id, child)
    transitions.schedule(child)
    return child


def create_child(parent: Turn, kind: str, seconds: float) -> Turn:
    return Turn.objects.create(
        bot=parent.bot,
        cause=Cause.TASK,
        parent=parent,
        kind=kind,
        origin=parent.origin,
        lane=parent.lane,
        unattended=parent.unattended,
        job_allowed=parent.job_allowed,
        started_by_id=parent.started_by_id,
        askers=askers.of(parent),
        allowed_seconds=seconds,
        context=Context.objects.create(bot=parent.bot),
    )


def deliver(
    bot: Bot,
    cause: str,
    text: str,
    *,
    about: Turn | None = None,
    channel_id: UUID | None = None,
    row: Row | None = None,
    by: User | None = None,
    asked_by: Askers | None = None,
) -> Turn:
    """Give a message, a report or an approval to the turn that should read it, or start one.

    `about` is the turn that it follows from, whose lane, destination and context it keeps to.
    Without one it goes to the conversation's turn for `channel_id`.
    """
    while about and about.parent and (about.state == Turn.State.DONE or not about.asks_a_model):
        about = about.parent
    if about and about.parent_id:
        _add_arrival(about, cause, text, row, asked_by)
        return about
    if about and about.context_id is None:  # A later run has dropped its context.
        about = None
    lane, channel_id = (about.lane, about.channel_id) if about else ("", channel_id)
    if turn := _joinable(bot, cause, channel_id, lane, about.context_id if about else None):
        _add_arrival(turn, cause, text, row, asked_by)
        return turn
    return start_turn(
        bot,
        cause,
        text,
        channel_id=channel_id,
        origin=about.origin if about else None,
        seconds=about.allowed_seconds if about and lane else None,
        row=row,
        lane=lane,
        context=about.context if about else None,
        by=by or (about.started_by if about else None),
        asked_by=asked_by,
    )


def _joinable(
    bot: Bot, cause: str, channel_id: UUID | None, lane: str, context_id: int | None
) -> Turn | None:
    same_place = bot.turns.top_level().unfinished().filter(channel=channel_id, lane=lane)
    turns = (same_place.filter(context=context_id) if context_id else same_place).oldest_first()
    alike = causes_like(cause)
    # One that is queued for the same purpose comes first, so that nothing overtakes what it holds.
    queued = [turn for turn in turns if turn.state == Turn.State.QUEUED and turn.cause in alike]
    return next(iter(queued or filter(_is_in_progress, turns)), None)


def has_left_channel(turn: Turn) -> bool:
    """Whether the bot may no longer write where this turn, or its parent, did."""
    while turn.parent:
        turn = turn.parent
    channel_id = turn.channel_id
    return channel_id is not None and not turn.bot.channels.filter(pk=channel_id).exists()


def echo(row: Row, text: str) -> None:
    """Tell the conversation what a routine's run said or heard, when it next reads anything."""
    assert row.bot, "only a bot's rows are echoed"
    Arrival.objects.create(bot=row.bot, text=storable(text), row=row)
    echoes = Arrival.objects.filter(bot=row.bot, turn=None, cause="").exclude(row=None)
    older = echoes.order_by("-id").values_list("pk", flat=True)[MAX_ECHOES:]
    # Their rows stay in the thread, where `recall` finds them.
    echoes.filter(pk__in=list(older)).delete()


def causes_like(cause: str) -> Sequence[str]:
    return REPORTS if cause in REPORTS else [cause]


def bring_forward(queued: Turn) -> Turn | None:
    """Move what a queued turn holds to any other that is in progress for its destination."""
    turns = queued.bot.turns.top_level().unfinished().filter(channel=queued.channel_id, lane="")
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


def start_next(bot: Bot, lane: str) -> None:
    turns = bot.turns.top_level().unfinished().filter(lane=lane).oldest_first()
    if turns and not any(map(_is_in_progress, turns)):
        transitions.schedule(turns[0])


def _is_in_progress(turn: Turn) -> bool:
    return turn.state != Turn.State.QUEUED or turn.due_at is not None


def _add_arrival(
    turn: Turn, cause: str, text: str, row: Row | None, asked_by: Askers | None = None
) -> None:
    Arrival.objects.create(
        bot_id=turn.bot_id,
        turn=turn,
        channel_id=turn.channel_id,
        cause=cause,
        text=storable(text),
        row=row,
        askers=asked_by or [],
    )

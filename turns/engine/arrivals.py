"""Before the model is prompted: wake the guest, and put what has arrived into the context."""

import uuid
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from django.db.models import Q
from django.utils import timezone

from guests.errors import WakeFailed
from guests.models import State
from turns.base import signals
from turns.calls import registry
from turns.context import briefings, request, transcript
from turns.context.transcript import Item, Kind
from turns.engine import computer, queueing
from turns.engine.lease import Lease
from turns.events.log import announce
from turns.models import Account, Arrival, Bot, Cause, Context, Row, Turn

RESTARTED = (
    "[server] Your computer's programs were restarted. Files in your home are kept; "
    "background processes, windows and /tmp are gone."
)


def gather(lease: Lease, context: Context) -> list[Item]:
    """Return the whole context, as it stood while the turn was surely this worker's.

    Read after the claim, it could hold what a successor wrote while this worker was frozen.
    """
    turn, guest = lease.turn, lease.turn.bot.guest
    opening = not turn.tools
    if guest.has_computer and not turn.wake_failed and (opening or guest.state != State.RUNNING):
        with suppress(WakeFailed):
            computer.wake(lease)
            computer.stop_abandoned_commands(turn.bot)
    if opening and not turn.parent_id:
        lease.claim()
        signals.opening.send(Turn, turn=turn, check=lease.check_or_let_go)
    # A lease that is held already has been through a wait, in which something may have come.
    arrivals = _arrivals(turn, opening) if opening or turn.has_news or lease.hold else []
    restarted = guest.has_computer and guest.boot != context.boot
    if not (opening or arrivals or restarted or lease.hold):
        items = transcript.load(context.pk)
        lease.claim()
        return items

    remarks = computer.deliver_attachments(lease) if guest.has_computer else []
    if restarted and context.boot:
        remarks.append(RESTARTED)
    changes = _effects_of(arrivals, turn)
    with lease.write(**changes):
        items = [
            Item.saying(Kind.REQUEST, one.text, turn.pk)
            if one.cause
            else Item.saying(Kind.REMARK, one.text)
            for one in arrivals
        ]
        items += [Item.saying(Kind.REMARK, text) for text in remarks]
        if opening:
            items += _open(turn, context)
        elif arrivals:  # The turn may have waited for days.
            items.append(Item.saying(Kind.REMARK, _time_for(turn.bot)))
        transcript.append(context.pk, items)
        context.boot = guest.boot
        context.save()
        _mark_read(arrivals, turn)
        return transcript.load(context.pk)


def _arrivals(turn: Turn, opening: bool) -> list[Arrival]:
    if not opening:
        return list(turn.arrivals.order_by("id"))
    wanted = Q(turn=turn)
    if not turn.parent_id:
        wanted |= Q(turn=None, bot_id=turn.bot_id, channel=turn.channel_id)
    # The cue of what started the turn comes first.
    first = queueing.causes_like(turn.cause)
    return sorted(Arrival.objects.filter(wanted), key=lambda one: (one.cause not in first, one.pk))


def _effects_of(arrivals: Sequence[Arrival], turn: Turn) -> dict[str, Any]:
    for one in reversed(arrivals):
        if one.turn_id == turn.pk and one.cause in (Cause.MESSAGE, Cause.SKILL):
            # By its row, so that the bots addressed by one message in a channel share an origin.
            return {"heard_at": timezone.now(), "repeats": 0, "origin": one.row_id or uuid.uuid4()}
    return {}


def _open(turn: Turn, context: Context) -> list[Item]:
    """Fix the prompt and the tools for this turn, and return what it opens with."""
    tools = registry.offered(turn)
    turn.change(tools=[tool.name for tool in tools])
    turn.bot.change(status=Bot.Status.AWAKE)
    if (preamble := request.preamble(turn, tools)) != context.preamble:
        context.model, context.preamble = request.model_of(turn), preamble
        transcript.strip(context.pk)
    known, context.briefed = briefings.updates(turn.bot, context.briefed)
    return [Item.saying(Kind.REQUEST, _time_for(turn.bot), turn.pk), *known]


def _time_for(bot: Bot) -> str:
    zone = Account.objects.get(pk=bot.owner_id).zone
    return f"[server] It is {timezone.now().astimezone(zone):%A %Y-%m-%d %H:%M} in {zone.key}."


def _mark_read(arrivals: Sequence[Arrival], turn: Turn) -> None:
    Arrival.objects.filter(pk__in=[arrival.pk for arrival in arrivals]).delete()
    held_over = [arrival.row_id for arrival in arrivals if arrival.row_id and not arrival.turn_id]
    for row in Row.objects.filter(pk__in=held_over):
        row.change(turn=turn)
        announce(turn.bot.owner_id, row)

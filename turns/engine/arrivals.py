"""Before the model is prompted: wake the guest, and put what has arrived into the context."""

import uuid
from collections.abc import Sequence
from contextlib import suppress

from django.db.models import Q
from django.utils import timezone

from guests import change_sets
from guests.errors import WakeFailed
from guests.models import State
from turns.context import briefings, forgetting, transcript
from turns.context.transcript import Kind
from turns.engine import askers, computer, prompt, queueing, signals, transitions
from turns.engine.lease import Fenced, Lease
from turns.events.log import announce
from turns.llm import providers
from turns.models import Account, Arrival, Bot, Cause, Context, Entry, Row, Turn

RESTARTED = (
    "[server] Your computer's programs were restarted. Files in your home are kept; "
    "background processes, windows and /tmp are gone."
)


def claim_and_read(lease: Lease) -> list[Entry]:
    """Claim the turn, and return its whole context with anything new added."""
    turn, context = lease.turn, lease.turn.context
    assert context, "only a turn that has ended has no context"
    transitions.claim(lease)
    guest = turn.bot.guest
    may_wake = guest.has_computer and not turn.wake_failed
    must_wake = may_wake and (not turn.is_opened or guest.state != State.RUNNING)
    restarted = guest.has_computer and guest.boot != context.boot
    if turn.is_opened and not (lease.has_arrivals or must_wake or restarted):
        entries = transcript.load(context.pk, lease.last_entry_id)
        if (entries[-1].pk if entries else None) != lease.last_entry_id:
            raise Fenced  # This worker froze after its claim, and another has written since.
        return entries

    if must_wake:
        with suppress(WakeFailed):
            computer.wake(lease)
            computer.stop_abandoned_commands(turn.bot)
    if not turn.is_opened and not turn.parent_id:
        signals.opening.send(Turn, turn=turn, check=lease.check_or_drain)
    return _read(lease, context)


def _read(lease: Lease, context: Context) -> list[Entry]:
    turn, guest = lease.turn, lease.turn.bot.guest
    arrivals = _waiting_for(turn)
    remarks = []
    if guest.has_computer:
        remarks += computer.deliver_attachments(lease)
        # Only those whose files are delivered, and read again since that may have renamed one.
        current = Arrival.objects.in_bulk([one.pk for one in arrivals])
        arrivals = [current[one.pk] for one in arrivals if one.pk in current]
    if not turn.is_opened:
        change_sets.prepare(guest)
    if guest.has_computer and context.boot not in (0, guest.boot):
        remarks.append(RESTARTED)
    opening = None if turn.is_opened else prompt.build(turn, providers.current().model_of(turn.bot))
    entries: list[Entry] = []

    def read() -> None:
        added = [
            Entry.saying(Kind.REQUEST, one.text, turn.pk)
            if one.cause
            else Entry.saying(Kind.REMARK, one.text)
            for one in arrivals
        ]
        added += [Entry.saying(Kind.REMARK, text) for text in remarks]
        if opening:
            added += _open(turn, context, opening)
        elif arrivals:  # The turn may have waited for days.
            added.append(Entry.saying(Kind.REMARK, _time_for(turn.bot)))
        transcript.append(context.pk, added)
        context.boot = guest.boot
        context.save(update_fields=["boot", "briefed"])
        _mark_read(arrivals, turn)
        entries[:] = transcript.load(context.pk)

    transitions.read_arrivals(
        lease,
        read,
        tools=opening.tools if opening else None,
        origin=_new_origin(arrivals, turn),
        ends_grants=any(one.ends_grants for one in arrivals),
        lock=any(one.askers or not one.turn_id for one in arrivals),
    )
    return entries


def _waiting_for(turn: Turn) -> list[Arrival]:
    wanted = Q(turn=turn)
    if not (turn.parent_id or turn.lane):
        wanted |= Q(turn=None, bot_id=turn.bot_id, channel=turn.channel_id)
    if turn.is_opened:
        return list(Arrival.objects.filter(wanted).order_by("id"))
    # The cue of what started the turn comes first.
    first = queueing.causes_like(turn.cause)
    return sorted(Arrival.objects.filter(wanted), key=lambda one: (one.cause not in first, one.pk))


def _new_origin(arrivals: Sequence[Arrival], turn: Turn) -> uuid.UUID | None:
    for one in reversed(arrivals):
        if one.turn_id == turn.pk and one.cause in (Cause.MESSAGE, Cause.SKILL):
            # By its row, so that the bots addressed by one message in a channel share an origin.
            return one.row_id or uuid.uuid4()
    return None


def _open(turn: Turn, context: Context, opening: prompt.Prompt) -> list[Entry]:
    """Fix the prompt and the tools for this turn, and return what it opens with."""
    prompt.apply(context, opening)
    forgetting.drop_deleted(turn.bot, context)
    max_chars = opening.limits.briefing_chars
    known, context.briefed = briefings.updates(turn.bot, context.briefed, max_chars)
    return [Entry.saying(Kind.REQUEST, _time_for(turn.bot), turn.pk), *known]


def _time_for(bot: Bot) -> str:
    zone = Account.objects.get(pk=bot.owner_id).zone
    return f"[server] It is {timezone.now().astimezone(zone):%A %Y-%m-%d %H:%M} in {zone.key}."


def _mark_read(arrivals: Sequence[Arrival], turn: Turn) -> None:
    Arrival.objects.filter(pk__in=[arrival.pk for arrival in arrivals]).delete()
    for arrival in arrivals:
        askers.add(turn, arrival.askers)
    held_over = [arrival.row_id for arrival in arrivals if arrival.row_id and not arrival.turn_id]
    for row in Row.objects.filter(pk__in=held_over, kind=Row.Kind.USER) if held_over else ():
        row.change(turn=turn)
        announce(turn.bot.owner_id, row)

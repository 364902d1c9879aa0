"""A turn that failed waits in the inbox, until a person retries or dismisses it."""

from django.contrib.auth.models import User

from turns import access
from turns.base import prompts
from turns.base.errors import Conflict
from turns.context import people
from turns.engine import askers, queueing, transitions
from turns.events.lock import owner_lock
from turns.models import Cause, Entry, Role, Row, Turn


def retry_turn(turn: Turn, *, by: User) -> Turn:
    """Start a turn that takes the failed one's work up, in the context that it left."""
    with owner_lock(turn.bot.owner_id):
        _take_from_inbox(turn, by)
        # A turn that failed before it opened still holds what started it.
        unread = list(turn.arrivals.order_by("id").values_list("text", flat=True))
        turn.arrivals.all().delete()
        return queueing.start_turn(
            turn.bot,
            turn.cause,
            "\n".join([*unread, _cue_for(turn)]),
            channel_id=None if queueing.has_left_channel(turn) else turn.channel_id,
            origin=turn.origin,
            seconds=turn.allowed_seconds,
            lane=turn.lane,
            context=turn.context,
            by=by,
            asked_by=askers.merged(turn.askers, askers.of_person(by, turn.bot)),
        )


def dismiss_failure(turn: Turn, *, by: User) -> None:
    with owner_lock(turn.bot.owner_id):
        _take_from_inbox(turn, by)
        turn.arrivals.all().delete()


def _take_from_inbox(turn: Turn, by: User) -> None:
    access.require(by, turn.bot, Role.MEMBER)
    turn.refresh_from_db()
    if not turn.in_inbox:
        raise Conflict("This turn has not failed, or was already retried or dismissed.")
    transitions.clear_failure(turn, by)


def _cue_for(turn: Turn) -> str:
    """Quote the request only if a rewrite has dropped it, so that it is never there twice."""
    in_context = Entry.objects.filter(context=turn.context_id, turn_id=turn.pk).exists()
    dropped = turn.is_opened and not in_context
    asked = turn.rows.filter(kind=Row.Kind.USER).order_by("created_at") if dropped else []
    return prompts.render(
        "retry",
        cue="" if turn.cause == Cause.MESSAGE else f"[{turn.cause}] ",
        began=f"{turn.created_at.astimezone(turn.bot.owner.account.zone):%Y-%m-%d %H:%M}",
        request="\n".join(people.signed(row.author, turn.bot, row.text) for row in asked),
    )

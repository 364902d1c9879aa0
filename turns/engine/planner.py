"""Ask the planner, the model that runs a turn, and deal with getting no usable reply."""

from django.db.models import F

from policy.plumbing.faults import fault_point
from turns.base.text import clip
from turns.context import briefings, compaction, request, rewrite, transcript
from turns.context.limits import Limits
from turns.context.transcript import Kind
from turns.engine import fallback, outages, prompt, transitions
from turns.engine.ending import end_turn, stop
from turns.engine.lease import Lease
from turns.llm import errors, providers, tour
from turns.llm.ask import send
from turns.llm.caps import require_budget
from turns.llm.metering import meter
from turns.llm.reply import Reply, Stop
from turns.llm.request import NO_VISION
from turns.models import Context, Entry, StopReason

MAX_SETBACKS = 3

SAVED = "Your message is saved, and the bot will see it when you next write."
CUT_OFF = (
    "[server] Your last reply was cut off, so none of its calls ran. "
    "Try again in smaller steps: write a long file's start, and add to it with `edit`."
)


def ask(lease: Lease, entries: list[Entry]) -> Reply | None:
    """Return a usable reply. Without one, the round is set to be retried or the turn is ended."""
    turn, context = lease.turn, lease.turn.context
    assert context, "only a turn that has ended has no context"
    try:
        reply = _request(lease, context, entries)
    except errors.ModelError as error:
        _handle_error(lease, context, error)
        return None
    fault_point("replied", turn)
    if reply.stop in (Stop.FINISHED, Stop.PAUSED):
        return reply
    meter(reply, turn.bot.owner_id, turn)
    _handle_unusable(lease, context, reply)
    return None


def _request(lease: Lease, context: Context, entries: list[Entry]) -> Reply:
    turn, owner_id = lease.turn, lease.turn.bot.owner_id
    catalog = providers.cached() if turn.bot.scripted else require_budget(owner_id, turn)
    model = catalog.model(context.model)
    limits = Limits.of(model, context.preamble)
    # After two rejections in a row, whatever the provider objects to is taken to be in a round.
    if compaction.is_due(entries, limits) or context.rejections >= 2:
        entries = _rewrite(lease, context, entries, limits, keep_rounds=context.rejections < 2)
        if not turn.bot.scripted:
            require_budget(owner_id, turn)  # The summary may have spent the rest.
    if turn.bot.scripted:
        return tour.reply_for(turn)
    # Twice the room each time that a reply is cut off. After an overflow, that would cause another.
    recent = entries[-2 * turn.setbacks :] if turn.setbacks else []
    cut_offs = sum(entry.kind == Kind.REMARK and CUT_OFF in entry.content for entry in recent)
    max_tokens = limits.reply_tokens * 2 ** min(cut_offs, turn.setbacks, 2)
    asked = request.for_planner(context, entries, max_tokens)
    return send(model, asked, owner_id, turn, lease.check)


def _rewrite(
    lease: Lease, context: Context, entries: list[Entry], limits: Limits, **how: bool
) -> list[Entry]:
    known, briefed = briefings.updates(lease.turn.bot, {}, limits.briefing_chars)
    entries = rewrite.rewritten(lease.turn, entries, known, limits, lease.check, **how)

    def replace() -> None:
        transcript.replace(context.pk, entries)
        context.briefed, context.rejections = briefed, 0
        context.save()

    transitions.store(lease, replace)
    return entries


def _handle_unusable(lease: Lease, context: Context, reply: Reply) -> None:
    if reply.stop == Stop.REFUSED:
        detail = f"The model refused to go on ({clip(reply.refusal or 'it gave no reason', 1000)})."
        if context.rejections:
            _end_with_fresh_start(lease, context, detail)
        else:
            _end_rejected(lease, context, detail)
    elif reply.stop == Stop.WINDOW_FULL:
        _handle_error(lease, context, errors.TooLong("The context is too long for the model."))
    elif lease.turn.setbacks >= MAX_SETBACKS:
        stop(lease, StopReason.ERROR, "The model's replies kept being cut off before their end.")
    else:
        remark = Entry.saying(Kind.REMARK, CUT_OFF)
        transitions.redo_round(lease, lambda: transcript.append(context.pk, [remark]))


def _handle_error(lease: Lease, context: Context, error: errors.ModelError) -> None:
    if isinstance(error, errors.Unavailable):
        if not (
            fallback.try_next_model(lease, context, error)
            or outages.retry_later(lease, str(error), error.retry_after_seconds)
        ):
            stop(
                lease, StopReason.MODEL_UNAVAILABLE, f"{error} Try again in a few minutes. {SAVED}"
            )
    elif isinstance(error, errors.AccountError):
        if not fallback.try_next_model(lease, context, error):
            stop(lease, StopReason.MODEL_UNAVAILABLE, f"{error} {SAVED}")
    elif isinstance(error, errors.OverBudget):
        if not (outages.waits_out_outages(lease.turn) and outages.retry_later(lease, str(error))):
            stop(lease, StopReason.BUDGET, str(error))
    else:
        _handle_rejection(lease, context, error)


def _handle_rejection(lease: Lease, context: Context, error: errors.ModelError) -> None:
    entries = transcript.load(context.pk)
    if isinstance(error, errors.TooLong) and lease.turn.setbacks < MAX_SETBACKS:
        _make_room(lease, context, entries)
    elif isinstance(error, errors.BadSignature) and transcript.has_reasoning(entries):
        transitions.redo_round(lease, lambda: transcript.strip_reasoning(context.pk))
    elif isinstance(error, errors.NoVision) and any(entry.pictures for entry in entries):
        transitions.redo_round(lease, lambda: transcript.strip_pictures(context.pk, NO_VISION))
    else:
        _end_rejected(lease, context, str(error))


def _make_room(lease: Lease, context: Context, entries: list[Entry]) -> None:
    """Rewrite the context, harder with each setback. The error may have taught us the window."""
    setbacks = lease.turn.setbacks
    fitted = prompt.build(lease.turn, providers.current().model(context.model))
    how = {"keep_rounds": setbacks < 1, "unread_fits": setbacks < 2}
    _rewrite(lease, context, entries, fitted.limits, **how)
    transitions.redo_round(lease, lambda: prompt.apply(context, fitted), fitted.tools)


def _end_rejected(lease: Lease, context: Context, detail: str) -> None:
    """End the turn, and drop what is likeliest to get the next one rejected as well."""

    def end() -> None:
        transcript.strip_pictures(context.pk)
        Context.objects.filter(pk=context.pk).update(rejections=F("rejections") + 1)
        end_turn(lease.turn, StopReason.ERROR, detail)

    transitions.end(lease, end)


def _end_with_fresh_start(lease: Lease, context: Context, detail: str) -> None:
    """What was refused stays in the context, where it would get every later turn refused."""
    entries = rewrite.fresh_start(lease.turn, transcript.load(context.pk))

    def end() -> None:
        transcript.replace(context.pk, entries)
        Context.objects.filter(pk=context.pk).update(briefed={}, rejections=0)
        end_turn(lease.turn, StopReason.ERROR, f"{detail} The bot's next turn starts afresh.")

    transitions.end(lease, end)

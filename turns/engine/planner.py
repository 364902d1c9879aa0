"""Ask the planner, the model that runs a turn, and deal with getting no usable reply."""

import logging
import random

from django.conf import settings
from django.db.models import F
from django.utils import timezone

from policy.plumbing.faults import fault_point
from turns.base.text import clip
from turns.context import briefings, compaction, request, rewrite, transcript
from turns.context.transcript import Item, Kind
from turns.engine import transitions
from turns.engine.ending import end_turn, stop
from turns.engine.lease import Lease
from turns.llm import errors, tour
from turns.llm.ask import send
from turns.llm.metering import meter
from turns.llm.replies import Reply
from turns.models import Context, StopReason

logger = logging.getLogger(__name__)

UNUSABLE = "refusal", "max_tokens", "schema_enforcement_failed", "model_context_window_exceeded"
MAX_SETBACKS = 3
# More room each time that a reply is cut off.
REPLY_TOKENS = 16_000, 32_000, 64_000
FIRST_RETRY_SECONDS = 0.5
MAX_RETRY_SECONDS = 20

SAVED = "Your message is saved, and the bot will see it when you next write."
CUT_OFF = (
    "[server] Your last reply was cut off, so none of its calls ran. "
    "Try again in smaller steps: write a long file's start, and add to it with `edit`."
)


def ask(lease: Lease, entries: list[Item]) -> Reply | None:
    """Return a usable reply. Without one, the round is set to be retried or the turn is ended."""
    turn, context = lease.turn, lease.turn.context
    assert context, "only a turn that has ended has no context"
    # After two rejections in a row, whatever the API objects to is taken to be in an old round.
    if compaction.is_due(entries) or context.rejections >= 2:
        entries = _rewrite(lease, context, entries, keep_rounds=context.rejections < 2)
    try:
        reply = _request(lease, context, entries)
    except errors.ModelError as error:
        _handle_error(lease, context, error)
        return None
    fault_point("replied", turn)
    if reply.stop_reason not in UNUSABLE:
        return reply
    meter(reply, turn.bot.owner_id, turn)
    _handle_unusable(lease, context, reply)
    return None


def _request(lease: Lease, context: Context, entries: list[Item]) -> Reply:
    turn = lease.turn
    if turn.bot.scripted:
        return tour.reply_for(turn)
    body = request.body(context.preamble, entries, REPLY_TOKENS[min(turn.setbacks, 2)])
    return send(body, context.model, turn.bot.owner_id, turn, lease.check)


def _rewrite(lease: Lease, context: Context, items: list[Item], *, keep_rounds: bool) -> list[Item]:
    head, *rest = rewrite.rewritten(lease.turn, items, lease.check, keep_rounds=keep_rounds)
    known, context.briefed = briefings.updates(lease.turn.bot, {})
    items, context.rejections = [head, *known, *rest], 0

    def replace() -> None:
        transcript.replace(context.pk, items)
        context.save()

    transitions.store(lease, replace)
    return items


def _handle_unusable(lease: Lease, context: Context, reply: Reply) -> None:
    if reply.stop_reason == "refusal":
        details = [str(reply.stop_details.get(key, "")) for key in ("category", "explanation")]
        said = clip(": ".join(filter(None, details)) or "it gave no reason", 1000)
        detail = f"The model refused to go on ({said})."
        if context.rejections:
            _end_with_fresh_start(lease, context, detail)
        else:
            _end_rejected(lease, context, detail)
    elif reply.stop_reason == "model_context_window_exceeded":
        _handle_error(lease, context, errors.TooLong("The context is too long for the model."))
    elif lease.turn.setbacks >= MAX_SETBACKS:
        stop(lease, StopReason.ERROR, "The model's replies kept being cut off before their end.")
    else:
        remark = Item.saying(Kind.REMARK, CUT_OFF)
        transitions.redo_round(lease, lambda: transcript.append(context.pk, [remark]))


def _handle_error(lease: Lease, context: Context, error: errors.ModelError) -> None:
    setbacks = lease.turn.setbacks
    if isinstance(error, errors.Unavailable):
        _retry(lease, error)
    elif isinstance(error, errors.AccountError):
        stop(lease, StopReason.MODEL_UNAVAILABLE, f"{error} {SAVED}")
    elif isinstance(error, errors.OverBudget):
        stop(lease, StopReason.BUDGET, str(error))
    elif isinstance(error, errors.TooLong) and setbacks < MAX_SETBACKS:
        _rewrite(lease, context, transcript.load(context.pk), keep_rounds=not setbacks)
        transitions.redo_round(lease)
    elif isinstance(error, errors.BadSignature) and _has_thinking(context):
        transitions.redo_round(lease, lambda: transcript.strip(context.pk))
    else:
        _end_rejected(lease, context, str(error))


def _has_thinking(context: Context) -> bool:
    replies = (item for item in transcript.load(context.pk) if item.kind == Kind.REPLY)
    return any(block["type"] in transcript.THINKING for item in replies for block in item.blocks)


def _end_rejected(lease: Lease, context: Context, detail: str) -> None:
    """End the turn, and drop what is likeliest to get the next one rejected as well."""

    def end() -> None:
        transcript.strip(context.pk, "image")
        Context.objects.filter(pk=context.pk).update(rejections=F("rejections") + 1)
        end_turn(lease.turn, StopReason.ERROR, detail)

    transitions.end(lease, end)


def _end_with_fresh_start(lease: Lease, context: Context, detail: str) -> None:
    """What was refused stays in the context, where it would get every later turn refused."""
    items = rewrite.fresh_start(lease.turn, transcript.load(context.pk))

    def end() -> None:
        transcript.replace(context.pk, items)
        Context.objects.filter(pk=context.pk).update(briefed={}, rejections=0)
        end_turn(lease.turn, StopReason.ERROR, f"{detail} The bot's next turn starts afresh.")

    transitions.end(lease, end)


def _retry(lease: Lease, error: errors.Unavailable) -> None:
    turn, now = lease.turn, timezone.now()
    since = turn.failing_since or now
    left_seconds = settings.MODEL_RETRY_SECONDS - (now - since).total_seconds()
    backoff = min(FIRST_RETRY_SECONDS * 2 ** min(turn.retries, 10), MAX_RETRY_SECONDS)
    # Spread out, so that the turns of a busy server do not all come back at once.
    delay = max(error.retry_after_seconds, min(backoff * random.uniform(0.7, 1), left_seconds))
    if left_seconds <= 0 or delay > left_seconds:
        stop(lease, StopReason.MODEL_UNAVAILABLE, f"{error} Try again in a few minutes. {SAVED}")
        return
    logger.info("The model will be asked again in %.1f s: %s", delay, error)
    transitions.retry_round(lease, delay)

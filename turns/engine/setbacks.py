"""What to do when a round brings no reply that can be used."""

import logging
import random
from contextlib import AbstractContextManager

from django.conf import settings
from django.db.models import F
from django.utils import timezone

from turns.base.text import clip
from turns.context import briefings, rewrite, transcript
from turns.context.transcript import Item, Kind
from turns.engine.ending import end_turn
from turns.engine.lease import Lease
from turns.llm import errors
from turns.llm.replies import Reply
from turns.models import Context, StopReason

logger = logging.getLogger(__name__)

UNUSABLE = "refusal", "max_tokens", "schema_enforcement_failed", "model_context_window_exceeded"
MAX_SETBACKS = 3
FIRST_RETRY_SECONDS = 0.5
MAX_RETRY_SECONDS = 20

SAVED = "Your message is saved, and the bot will see it when you next write."
CUT_OFF = (
    "[server] Your last reply was cut off, so none of its calls ran. "
    "Try again in smaller steps: write a long file's start, and add to it with `edit`."
)


def rewrite_context(
    lease: Lease, context: Context, items: list[Item], *, keep_rounds: bool
) -> list[Item]:
    head, *rest = rewrite.rewritten(lease.turn, items, lease.check, keep_rounds=keep_rounds)
    known, context.briefed = briefings.updates(lease.turn.bot, {})
    items, context.rejections = [head, *known, *rest], 0
    with lease.write(announces=False):
        transcript.replace(context.pk, items)
        context.save()
    return items


def handle_unusable(lease: Lease, context: Context, reply: Reply) -> None:
    if reply.stop_reason == "refusal":
        details = [str(reply.stop_details.get(key, "")) for key in ("category", "explanation")]
        said = clip(": ".join(filter(None, details)) or "it gave no reason", 1000)
        detail = f"The model refused to go on ({said})."
        if context.rejections:
            _end_with_fresh_start(lease, context, detail)
        else:
            _end_rejected(lease, context, detail)
    elif reply.stop_reason == "model_context_window_exceeded":
        handle_error(lease, context, errors.TooLong("The context is too long for the model."))
    elif lease.turn.setbacks >= MAX_SETBACKS:
        lease.end(StopReason.ERROR, "The model's replies kept being cut off before their end.")
    else:
        with _after_setback(lease):
            transcript.append(context.pk, [Item.saying(Kind.REMARK, CUT_OFF)])


def handle_error(lease: Lease, context: Context, error: errors.ModelError) -> None:
    setbacks = lease.turn.setbacks
    if isinstance(error, errors.Unavailable):
        _retry(lease, error)
    elif isinstance(error, errors.AccountError):
        lease.end(StopReason.MODEL_UNAVAILABLE, f"{error} {SAVED}")
    elif isinstance(error, errors.OverBudget):
        lease.end(StopReason.BUDGET, str(error))
    elif isinstance(error, errors.TooLong) and setbacks < MAX_SETBACKS:
        rewrite_context(lease, context, transcript.load(context.pk), keep_rounds=not setbacks)
        with _after_setback(lease):
            pass
    elif isinstance(error, errors.BadSignature) and _has_thinking(context):
        with _after_setback(lease):
            transcript.strip(context.pk)
    else:
        _end_rejected(lease, context, str(error))


def _has_thinking(context: Context) -> bool:
    replies = (item for item in transcript.load(context.pk) if item.kind == Kind.REPLY)
    return any(block["type"] in transcript.THINKING for item in replies for block in item.blocks)


def _after_setback(lease: Lease) -> AbstractContextManager[None]:
    return lease.hand_on(round=lease.turn.round + 1, setbacks=lease.turn.setbacks + 1)


def _end_rejected(lease: Lease, context: Context, detail: str) -> None:
    """End the turn, and drop what is likeliest to get the next one rejected as well."""
    with lease.write(leased=False):
        transcript.strip(context.pk, "image")
        Context.objects.filter(pk=context.pk).update(rejections=F("rejections") + 1)
        end_turn(lease.turn, StopReason.ERROR, detail)


def _end_with_fresh_start(lease: Lease, context: Context, detail: str) -> None:
    """What was refused stays in the context, where it would get every later turn refused."""
    items = rewrite.fresh_start(lease.turn, transcript.load(context.pk))
    with lease.write(leased=False):
        transcript.replace(context.pk, items)
        Context.objects.filter(pk=context.pk).update(briefed={}, rejections=0)
        end_turn(lease.turn, StopReason.ERROR, f"{detail} The bot's next turn starts afresh.")


def _retry(lease: Lease, error: errors.Unavailable) -> None:
    turn, now = lease.turn, timezone.now()
    since = turn.failing_since or now
    left_seconds = settings.MODEL_RETRY_SECONDS - (now - since).total_seconds()
    backoff = min(FIRST_RETRY_SECONDS * 2 ** min(turn.retries, 10), MAX_RETRY_SECONDS)
    # Spread out, so that the turns of a busy server do not all come back at once.
    delay = max(error.retry_after_seconds, min(backoff * random.uniform(0.7, 1), left_seconds))
    if left_seconds <= 0 or delay > left_seconds:
        lease.end(StopReason.MODEL_UNAVAILABLE, f"{error} Try again in a few minutes. {SAVED}")
        return
    # A new round, so that a stray copy of the old message cannot cut the wait short.
    later = {"round": turn.round + 1, "retries": turn.retries + 1, "failing_since": since}
    with lease.hand_on(delay_seconds=delay, announces=False, **later):
        logger.info("The model will be asked again in %.1f s: %s", delay, error)

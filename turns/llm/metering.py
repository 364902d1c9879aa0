"""Count each model call in tokens and dollars."""

from collections.abc import Iterable
from uuid import UUID

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from policy.plumbing.outages import retry_database
from turns.base import prepared
from turns.base.text import to_json
from turns.llm import prices
from turns.llm.providers import Model
from turns.llm.reply import Reply
from turns.llm.request import CHARS_PER_TOKEN, Request
from turns.models import Turn, Usage

NO_BOT = UUID(int=0)


def appraise(reply: Reply, model: Model, request: Request) -> None:
    """Estimate whatever the provider did not report, and set the reply's cost."""
    tokens = reply.tokens
    # Output is reported last, so a reply that was broken off has a count that is too low, or none.
    unfinished = reply.stop is None or tokens.estimated
    written = reply.written_chars // CHARS_PER_TOKEN
    # A count of 1 is what a stream opens with.
    if unfinished or (tokens.output <= 1 and written > 2 * tokens.output):
        written += _beyond_ascii([to_json(reply.parts)])
        tokens.output, tokens.estimated = max(tokens.output, written), True
    if not tokens.all_input:
        more = _beyond_ascii(entry.content for entry in request.entries)
        tokens.input, tokens.estimated = request.estimated_tokens + more, True
    reply.cost_usd = prices.cost_of(tokens, model, reply.served_by)


def _beyond_ascii(texts: Iterable[str]) -> int:
    """Return the further tokens that other scripts take. They go by bytes more than by letters."""
    return sum(len(text.encode()) - len(text) for text in texts) // CHARS_PER_TOKEN


def meter(reply: Reply, owner_id: int, turn: Turn | None) -> None:
    """Count a call whose cost no transition stores."""

    @transaction.atomic(savepoint=False)
    def count() -> None:
        if turn:
            Turn.objects.filter(pk=turn.pk).update(cost_usd=F("cost_usd") + reply.cost_usd)
        prepared.run(*usage_of(reply, owner_id, turn))

    retry_database(count)


def usage_of(reply: Reply, owner_id: int, turn: Turn | None) -> list[prepared.Write]:
    if not reply.started:  # It came from a script.
        return []
    tokens = reply.tokens
    counts = {
        "calls": 1,
        "estimated_calls": int(tokens.estimated),
        "input_tokens": tokens.input,
        "cache_write_tokens": tokens.cache_write,
        "cache_read_tokens": tokens.cache_read,
        "output_tokens": tokens.output,
        "cost_usd": reply.cost_usd,
    }
    usage = Usage(day=timezone.now().date(), owner_id=owner_id, model=reply.model, **counts)
    usage.bot_id = usage.payer_id = NO_BOT
    if turn:
        bot = turn.bot
        usage.bot_id, usage.payer_id, usage.bot_name = bot.pk, bot.payer_id or bot.pk, bot.name
    key = "day", "owner_id", "bot_id", "model"
    return [prepared.add_or_insert(usage, key, add=list(counts))]

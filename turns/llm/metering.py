"""Count each model call in tokens and dollars."""

import re
from decimal import Decimal
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from policy.plumbing.outages import retry_database
from turns.base import prepared
from turns.llm.replies import Reply
from turns.models import Price, Turn, Usage

NO_BOT = UUID(int=0)

# Dollars for a million tokens, in and out.
PRICES = {
    "claude-sonnet-5-6": (Decimal(2), Decimal(10)),
    "claude-opus-5-6": (Decimal(4), Decimal(20)),
    "claude-haiku-5-5": (Decimal("0.10"), Decimal("0.50")),
}
CACHE_WRITE_FACTOR = Decimal("1.25")
CACHE_READ_FACTOR = Decimal("0.1")
SEARCH_USD = Decimal("0.01")


@prepared.Query
def _set_by_staff() -> QuerySet[Price, tuple[str, Decimal, Decimal]]:
    return Price.objects.values_list("model", "input_usd", "output_usd")


def price_of(model: str) -> tuple[Decimal, Decimal]:
    prices = PRICES | {name: (into, out) for name, into, out in _set_by_staff()}
    highest = max(into for into, _ in prices.values()), max(out for _, out in prices.values())
    return prices.get(model) or prices.get(re.sub(r"-\d{8}$", "", model), highest)


def meter(reply: Reply, owner_id: int, turn: Turn | None) -> None:
    """Count a call whose cost no transition stores."""

    @transaction.atomic(savepoint=False)
    def count() -> None:
        cost = cost_of(reply)
        if turn:
            prepared.update(Turn, {"id": turn.pk}, add={"cost_usd": cost})
        record_usage(reply, cost, owner_id, turn)

    retry_database(count)


def _counts(reply: Reply) -> dict[str, int]:
    return {
        "calls": 1,
        "input_tokens": reply.usage.get("input_tokens", 0),
        "cache_write_tokens": reply.usage.get("cache_creation_input_tokens", 0),
        "cache_read_tokens": reply.usage.get("cache_read_input_tokens", 0),
        "output_tokens": reply.usage.get("output_tokens", 0),
    }


def cost_of(reply: Reply) -> Decimal:
    counts = _counts(reply)
    into, out = price_of(reply.model)
    tokens_in = (
        counts["input_tokens"]
        + counts["cache_write_tokens"] * CACHE_WRITE_FACTOR
        + counts["cache_read_tokens"] * CACHE_READ_FACTOR
    )
    searches = reply.usage.get("server_tool_use", {}).get("web_search_requests") or 0
    return (tokens_in * into + counts["output_tokens"] * out) / 10**6 + searches * SEARCH_USD


def record_usage(reply: Reply, cost: Decimal, owner_id: int, turn: Turn | None) -> None:
    if not reply.usage:
        return
    key = {"day": timezone.now().date(), "owner_id": owner_id, "model": reply.model}
    names: dict[str, object] = {"payer_id": NO_BOT}
    if turn:
        names = {"payer_id": turn.bot.payer_id or turn.bot_id, "bot_name": turn.bot.name}
    key["bot_id"] = turn.bot_id if turn else NO_BOT
    more = {**_counts(reply), "cost_usd": cost}
    if not prepared.update(Usage, key, add=more):
        Usage.objects.get_or_create(**key, defaults=names)
        prepared.update(Usage, key, add=more)

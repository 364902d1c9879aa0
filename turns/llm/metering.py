"""Count each model call in tokens and dollars."""

import re
from decimal import Decimal
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from turns.base import prepared
from turns.llm.replies import Reply
from turns.models import CODE_KIND, Price, Turn, Usage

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


@transaction.atomic(savepoint=False)
def meter(reply: Reply, owner_id: int, turn: Turn | None) -> None:
    if not reply.usage:
        return
    counts = {
        "calls": 1,
        "input_tokens": reply.usage.get("input_tokens", 0),
        "cache_write_tokens": reply.usage.get("cache_creation_input_tokens", 0),
        "cache_read_tokens": reply.usage.get("cache_read_input_tokens", 0),
        "output_tokens": reply.usage.get("output_tokens", 0),
    }
    into, out = price_of(reply.model)
    tokens_in = (
        counts["input_tokens"]
        + counts["cache_write_tokens"] * CACHE_WRITE_FACTOR
        + counts["cache_read_tokens"] * CACHE_READ_FACTOR
    )
    searches = reply.usage.get("server_tool_use", {}).get("web_search_requests") or 0
    cost = (tokens_in * into + counts["output_tokens"] * out) / 10**6 + searches * SEARCH_USD

    key = {"day": timezone.now().date(), "owner_id": owner_id, "model": reply.model}
    names: dict[str, object] = {"payer_id": NO_BOT}
    if turn:
        billed = (turn.kind == CODE_KIND and turn.parent_id) or turn.pk
        prepared.update(Turn, {"id": billed}, add={"cost_usd": cost})
        names = {"payer_id": turn.bot.payer_id or turn.bot_id, "bot_name": turn.bot.name}
    key["bot_id"] = turn.bot_id if turn else NO_BOT
    more = {**counts, "cost_usd": cost}
    if not prepared.update(Usage, key, add=more):
        Usage.objects.get_or_create(**key, defaults=names)
        prepared.update(Usage, key, add=more)

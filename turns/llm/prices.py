"""What a call costs: by staff's prices, or else by the table that genai-prices ships."""

import re
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from importlib import import_module
from typing import Any

from django.utils import timezone

from turns.llm import providers
from turns.llm.providers import Kind, Model
from turns.llm.reply import Tokens

# Dollars for a million tokens of a model that has no price: those of Anthropic's dearest.
UNKNOWN_INPUT_USD, UNKNOWN_OUTPUT_USD = Decimal(10), Decimal(50)
# For a price that gives no rates of its own for the cache.
CACHE_WRITE_FACTOR = Decimal("1.25")
CACHE_READ_FACTOR = Decimal("0.1")
SEARCH_USD = Decimal("0.01")
# Whose prices apply, by the table's names, for a kind of provider that has one seller.
SELLERS: dict[str, str] = {Kind.BEDROCK: "aws", Kind.VERTEX: "google"}


def cost_of(tokens: Tokens, model: Model, served_by: str = "") -> Decimal:
    """`served_by` is the model that the provider says answered, which a gateway may choose."""
    if model.provider.free:
        return Decimal(0)
    return _cost_of_tokens(tokens, model, served_by) + tokens.searches * SEARCH_USD


def is_listed(model: Model) -> bool:
    return _listed(model.provider.kind, model.provider.base_url, model.remote_name) is not None


def _cost_of_tokens(tokens: Tokens, model: Model, served_by: str) -> Decimal:
    provider, by_staff = model.provider, providers.cached().prices
    names = list(dict.fromkeys(filter(None, [served_by, model.remote_name])))
    undated = [re.sub(r"-\d{8}$", "", name) for name in names]
    for name in (*names, *undated):
        if price := by_staff.get(f"{provider.name}:{name}") or by_staff.get(name):
            return _at_flat_rate(tokens, price.input_usd, price.output_usd)
    for name in names:
        if listed := _listed(provider.kind, provider.base_url, name):
            usage = import_module("genai_prices").Usage(
                input_tokens=tokens.all_input,
                cache_write_tokens=tokens.cache_write,
                cache_read_tokens=tokens.cache_read,
                output_tokens=tokens.output,
            )
            return Decimal(listed.get_prices(timezone.now()).calc_price(usage)["total_price"])
    input_usd = max([UNKNOWN_INPUT_USD, *(price.input_usd for price in by_staff.values())])
    output_usd = max([UNKNOWN_OUTPUT_USD, *(price.output_usd for price in by_staff.values())])
    return _at_flat_rate(tokens, input_usd, output_usd)


def _at_flat_rate(tokens: Tokens, input_usd: Decimal, output_usd: Decimal) -> Decimal:
    cached = tokens.cache_write * CACHE_WRITE_FACTOR + tokens.cache_read * CACHE_READ_FACTOR
    return ((tokens.input + cached) * input_usd + tokens.output * output_usd) / 10**6


@lru_cache(maxsize=1024)
def _listed(kind: str, base_url: str, name: str) -> Any:
    """Find the model at this seller, or else at its maker. The table is large, so it loads late."""
    table = import_module("genai_prices.data_snapshot").get_snapshot()
    places = [(name, SELLERS.get(kind), base_url or None), (name.rpartition("/")[2], None, None)]
    for model_name, seller, url in places:
        with suppress(LookupError):
            return table.find_provider_model(model_name, None, seller, None if seller else url)[1]
    return None

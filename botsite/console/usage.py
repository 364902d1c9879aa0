"""Spending by day and bot. The chart is SVG, in percentages of its box."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

from django.db.models import F, Max, Sum
from django.http import HttpResponse
from django.utils import timezone

from botsite.console.pages import Visit, page, signed_in
from botsite.console.tags import HUES
from turns.models import Usage

DAYS = 30
LABEL_EVERY_DAYS = 7
TOP, HEIGHT = 10, 78
COLUMN = 100 / DAYS


@dataclass(frozen=True)
class Bar:
    day: date
    bot: dict[str, Any]
    cost_usd: Decimal
    x: float
    y: float
    height: float


@signed_in
def usage(request: Visit) -> HttpResponse:
    today = timezone.now().date()
    days = [today - timedelta(days=ago) for ago in reversed(range(DAYS))]
    rows = Usage.objects.filter(owner=request.user, day__range=(days[0], today))
    tokens_in = F("input_tokens") + F("cache_write_tokens") + F("cache_read_tokens")
    by_bot = rows.values("bot_id").annotate(
        name=Max("bot_name"),
        spent=Sum("cost_usd"),
        requests=Sum("calls"),
        tokens=Sum(tokens_in + F("output_tokens")),
    )
    spenders = [
        {**bot, "hue": min(rank, HUES - 1)} for rank, bot in enumerate(by_bot.order_by("-spent"))
    ]
    costs: dict[date, dict[Any, Decimal]] = defaultdict(dict)
    for day, bot_id, cost in rows.values_list("day", "bot_id").annotate(Sum("cost_usd")):
        costs[day][bot_id] = cost
    totals = {day: sum(costs[day].values(), Decimal(0)) for day in days}
    peak = _rounded_up(max(totals.values()))
    return page(
        request,
        "usage",
        since=days[0],
        spenders=spenders,
        spent_today=totals[today],
        spent=sum(totals.values()),
        daily=[(day, total) for day, total in reversed(totals.items()) if total],
        bars=list(_bars(days, spenders, costs, peak)) if peak else [],
        bar_width=COLUMN * 0.75,
        levels=[(TOP + HEIGHT * half / 2, peak * (2 - half) / 2) for half in range(3)],
        labels=[(day, (days.index(day) + 1) * COLUMN) for day in days[:3:-LABEL_EVERY_DAYS]],
    )


def _rounded_up(amount: Decimal) -> Decimal:
    """A top for the axis that is a round figure, as its half is too."""
    tops = (Decimal(step).scaleb(amount.adjusted()) for step in (1, 2, 3, 4, 6, 8, 10))
    return amount and next(top for top in tops if top >= amount)


def _bars(
    days: list[date],
    spenders: list[dict[str, Any]],
    costs: dict[date, dict[Any, Decimal]],
    peak: Decimal,
) -> Iterator[Bar]:
    for column, day in enumerate(days):
        y = float(TOP + HEIGHT)
        for bot in spenders:
            if cost := costs[day].get(bot["bot_id"]):
                height = float(cost / peak) * HEIGHT
                y -= height
                yield Bar(day, bot, cost, column * COLUMN, y, height)

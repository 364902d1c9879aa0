"""Daily caps on spending: a bot's, a user's and the server's. A day is one in UTC."""

from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import QuerySet, Subquery, Sum
from django.utils import timezone

from turns.base import prepared
from turns.events.lock import owner_lock
from turns.events.outbox import alert, tell
from turns.llm.errors import OverBudget
from turns.models import Account, Bot, CapWarning, ServerCap, Turn, Usage
from turns.models.base import trimmed

WARN_AT = Decimal("0.8")
RESETS = "It resets at midnight UTC."


class Cap(NamedTuple):
    key: str
    holder: str
    limit_usd: Decimal
    spent_usd: Decimal


def require_budget(owner_id: int, turn: Turn | None) -> None:
    """Raise if no further model call may go out today. It is called outside any transaction."""
    for cap in _review(owner_id, turn):
        if cap.spent_usd >= cap.limit_usd:
            raise OverBudget(
                f"{cap.holder} has reached its daily cap of ${trimmed(cap.limit_usd):f}. {RESETS}"
            )


def warn_if_near(owner_id: int, turn: Turn) -> None:
    _review(owner_id, turn)


def _review(owner_id: int, turn: Turn | None) -> list[Cap]:
    """Return the caps that apply, and warn of those that are near."""
    caps = list(_caps(owner_id, turn.bot if turn else None))
    for cap in caps:
        if cap.spent_usd and cap.spent_usd >= cap.limit_usd * WARN_AT:
            _warn(owner_id, turn, cap)
    return caps


def _spent_usd(field: str | None = None, value: Any = None) -> Decimal:
    return sum((usd for (usd,) in _spending_by(field)(timezone.now().date(), value)), Decimal(0))


@cache
def _spending_by(field: str | None) -> prepared.Query[tuple[Decimal]]:
    @prepared.Query
    def spending(day: date, value: Any) -> QuerySet[Usage, Any]:
        usage = Usage.objects.filter(day=day, **({field: value} if field else {}))
        return usage.values("day").annotate(usd=Sum("cost_usd")).values_list("usd")

    return spending


@prepared.Query
def _wider_caps(owner_id: int) -> QuerySet[Account, Any]:
    server = Subquery(ServerCap.objects.values("daily_budget_usd"))
    return Account.objects.filter(pk=owner_id).values_list("daily_budget_usd", server)


def _caps(owner_id: int, bot: Bot | None) -> Iterator[Cap]:
    if bot:
        payer = bot.payer or bot
        yield _cap_of(payer, bot, _spent_usd("payer_id", payer.pk))
        if bot.payer:
            yield from _caps_within(payer, bot)
    [(user_usd, server_usd)] = _wider_caps(owner_id)
    if user_usd is not None:
        yield Cap("account", "Your account", user_usd, _spent_usd("owner_id", owner_id))
    if server_usd is not None:
        yield Cap("server", "This server", server_usd, _spent_usd())


def _cap_of(holder: Bot, bot: Bot, spent_usd: Decimal) -> Cap:
    name = bot.name if holder == bot else f"{holder.name}, from whose cap {bot.name} spends,"
    return Cap(holder.pk.hex, name, holder.daily_budget_usd, spent_usd)


def _caps_within(payer: Bot, bot: Bot) -> Iterator[Cap]:
    """A made bot has a cap too, which holds it together with the bots that it makes in turn."""
    family = payer.dependants.only("name", "daily_budget_usd", "maker", "payer").in_bulk()

    def line_of(pk: UUID | None) -> Iterator[Bot]:
        while pk in family:
            yield family[pk]
            pk = family[pk].maker_id

    for holder in line_of(bot.pk):
        # Any higher, and the payer's is always reached first.
        if holder.daily_budget_usd < payer.daily_budget_usd:
            held = [pk for pk in family if holder in line_of(pk)]
            spent = Usage.objects.today().filter(bot_id__in=held).aggregate(usd=Sum("cost_usd"))
            yield _cap_of(holder, bot, spent["usd"] or Decimal(0))


def _warn(owner_id: int, turn: Turn | None, cap: Cap) -> None:
    key: dict[str, Any] = {
        "day": timezone.now().date(),
        "owner_id": owner_id,
        "cap": f"{cap.key} {trimmed(cap.limit_usd):f}",
    }
    if CapWarning.objects.filter(**key).exists():
        return
    spent_usd = cap.spent_usd.quantize(trimmed(cap.limit_usd))
    text = (
        f"{cap.holder} has spent ${spent_usd:f} today, "
        f"which is {WARN_AT:.0%} or more of its daily cap of ${trimmed(cap.limit_usd):f}. {RESETS}"
    )
    with owner_lock(owner_id):
        if not CapWarning.objects.get_or_create(**key)[1]:
            return
        if turn:
            alert(turn.bot, "budget_warning", text, turn)
        else:
            tell(owner_id, "budget_warning", text, None, "/usage/")

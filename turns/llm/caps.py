"""Daily caps on spending: a bot's, a user's and the server's. A day is one in UTC."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

from django.utils import timezone

from turns.base import prepared
from turns.events.lock import owner_lock
from turns.events.outbox import alert, tell_owner
from turns.llm import providers
from turns.llm.errors import OverBudget
from turns.llm.metering import NO_BOT
from turns.models import Bot, CapWarning, Turn
from turns.models.base import trimmed

WARN_AT = Decimal("0.8")
RESETS = "It resets at midnight UTC."

# Every cap that can apply to a call, what has been spent against it, and the version of what staff
# have stored about models. It has a row for the bot that pays, and for each that spends its money.
_SPENT = "(SELECT sum(cost_usd) FROM turns_usage WHERE day = %s{})".format
STANDING = f"""
    SELECT (SELECT version FROM turns_modelsettings),
        account.daily_budget_usd,
        CASE WHEN account.daily_budget_usd IS NOT NULL
            THEN {_SPENT(" AND owner_id = account.user_id")} END,
        site.daily_budget_usd,
        CASE WHEN site.daily_budget_usd IS NOT NULL THEN {_SPENT("")} END,
        bot.id, bot.name, bot.maker_id, bot.daily_budget_usd,
        CASE WHEN bot.id = %s
            THEN {_SPENT(" AND payer_id = bot.id")} ELSE {_SPENT(" AND bot_id = bot.id")} END
    FROM turns_account AS account
    LEFT JOIN turns_servercap AS site ON site.id = 1
    LEFT JOIN turns_bot AS bot ON bot.id = %s OR bot.payer_id = %s
    WHERE account.user_id = %s
"""


class Cap(NamedTuple):
    key: str
    holder: str
    limit_usd: Decimal
    spent_usd: Decimal


class _Spender(NamedTuple):
    id: UUID
    name: str
    maker_id: UUID | None
    limit_usd: Decimal
    spent_usd: Decimal


def require_budget(owner_id: int, turn: Turn | None) -> providers.Catalog:
    """Raise if no further model call may go out today. It is called outside any transaction.

    Return the providers and prices as they are now, which the same statement has checked.
    """
    caps, version = _review(owner_id, turn)
    for cap in caps:
        if cap.spent_usd >= cap.limit_usd:
            raise OverBudget(
                f"{cap.holder} has reached its daily cap of ${trimmed(cap.limit_usd):f}. {RESETS}"
            )
    return providers.as_of(version)


def warn_if_near(owner_id: int, turn: Turn) -> None:
    _review(owner_id, turn)


def reached_caps(bot: Bot) -> list[Cap]:
    """The caps that stop this bot now, a bot's before the account's and the server's."""
    caps, _ = _read(bot.owner_id, bot)
    return [cap for cap in caps if cap.spent_usd >= cap.limit_usd]


def _review(owner_id: int, turn: Turn | None) -> tuple[list[Cap], str | None]:
    caps, version = _read(owner_id, turn.bot if turn else None)
    for cap in caps:
        if cap.spent_usd and cap.spent_usd >= cap.limit_usd * WARN_AT:
            _warn(owner_id, turn, cap)
    return caps, version


def _read(owner_id: int, bot: Bot | None) -> tuple[list[Cap], str | None]:
    """Return the caps that apply, and the version of the models' catalog."""
    day = timezone.now().date()
    payer_id = (bot.payer_id or bot.pk) if bot else NO_BOT
    # A bot that pays for itself is held by no cap of the bots that it has made.
    family_of = (bot and bot.payer_id) or NO_BOT
    rows = prepared.fetch(STANDING, [day, day, payer_id, day, day, payer_id, family_of, owner_id])
    version, user_usd, user_spent, server_usd, server_spent = rows[0][:5]
    family = {one.id: one for one in (_spender(*row[5:]) for row in rows if row[5])}
    caps = list(_caps_of(bot, payer_id, family)) if bot and payer_id in family else []
    if user_usd is not None:
        caps.append(Cap("account", "Your account", _dollars(user_usd), _dollars(user_spent)))
    if server_usd is not None:
        caps.append(Cap("server", "This server", _dollars(server_usd), _dollars(server_spent)))
    return caps, version


def _spender(pk: Any, name: str, maker: Any, limit_usd: Any, spent_usd: Any) -> _Spender:
    maker_id = UUID(str(maker)) if maker else None
    return _Spender(UUID(str(pk)), name, maker_id, _dollars(limit_usd), _dollars(spent_usd))


def _dollars(value: Decimal | float | None) -> Decimal:
    """SQLite gives floats."""
    return Decimal(f"{value or 0:.8f}")


def _caps_of(bot: Bot, payer_id: UUID, family: dict[UUID, _Spender]) -> Iterator[Cap]:
    """A made bot has a cap too, which holds it together with the bots that it makes in turn."""

    def cap(holder: _Spender, spent_usd: Decimal) -> Cap:
        own = holder.id == bot.pk
        name = bot.name if own else f"{holder.name}, from whose cap {bot.name} spends,"
        return Cap(holder.id.hex, name, holder.limit_usd, spent_usd)

    def with_makers(pk: UUID | None) -> Iterator[_Spender]:
        while pk and pk in family and pk != payer_id:
            yield family[pk]
            pk = family[pk].maker_id

    payer = family[payer_id]
    yield cap(payer, payer.spent_usd)
    for holder in with_makers(bot.pk):
        # A cap above the payer's is never the one that is reached.
        if holder.limit_usd < payer.limit_usd:
            held = (one.spent_usd for one in family.values() if holder in with_makers(one.id))
            yield cap(holder, sum(held, Decimal(0)))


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
            tell_owner(owner_id, "budget_warning", text, None, "/usage/")

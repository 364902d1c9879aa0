"""An owner's bots among themselves: writing to one another, and making more."""

from typing import Any
from uuid import UUID

from django.db.models import F
from django.db.models.signals import pre_delete
from django.dispatch import receiver

from guests.models import Provider
from policy.rules import copy_limits
from turns.actions.bots import create_bot
from turns.base.errors import Conflict
from turns.base.hosts import hosts_in
from turns.engine import askers, queueing
from turns.events.log import note_activity
from turns.models import Bot, Cause, Chain, Turn, Usage

MAX_MESSAGES = 16
NAMES_SHOWN = 24
CHAIN_ENDED = (
    f"Bots have sent one another {MAX_MESSAGES} messages since the owner's message or routine "
    "run that began this, which is the limit."
)


def bot_named(turn: Turn, name: str) -> Bot:
    """Find one of the owner's bots that this turn's work may reach."""
    owners = list(Bot.objects.filter(owner_id=turn.bot.owner_id).order_by("created_at"))
    reachable = askers.open_bots(turn, owners)
    bots = {bot.name.casefold(): bot for bot in reachable}
    name = name.strip().casefold()
    if found := bots.get(name) or bots.get(name.removeprefix("@")):
        return found
    names = ", ".join([bot.name for bot in bots.values()][:NAMES_SHOWN])
    if reachable != owners:
        raise Conflict(
            "No bot of that name is open to everyone who asked for this work. "
            f"Those that are: {names or 'none'}."
        )
    raise Conflict(f"Your owner has no bot of that name. They have: {names}.")


def wake_colleague(sender: Turn, bot: Bot, text: str, channel_id: UUID | None = None) -> bool:
    """Start a turn of `bot`, unless the chain is at its limit. Hold the owner's lock."""
    if not askers.open_bots(sender, [bot]):
        detail = f"A message to {bot.name} was not delivered: it is closed to whoever asked for it."
        note_activity(sender.bot, "agent_closed", detail, sender)
        return False
    Chain.objects.get_or_create(origin=sender.origin)
    chain = Chain.objects.filter(origin=sender.origin, messages__lt=MAX_MESSAGES)
    if not chain.update(messages=F("messages") + 1):
        detail = f"{CHAIN_ENDED} One to {bot.name} was not delivered."
        note_activity(sender.bot, "agent_limit", detail, sender)
        return False
    cued = f"[agent] {text}"
    queueing.start_turn(
        bot,
        Cause.AGENT,
        cued,
        channel_id=channel_id,
        origin=sender.origin,
        by=sender.started_by,
        asked_by=askers.of(sender),
    )
    return True


def make_colleague(maker: Bot, name: str, mission: str) -> Bot:
    """Make a bot with every limit of its maker's, and none of its grants."""
    bot = create_bot(
        maker.owner,
        name=name,
        mission=mission,
        model_hosts=sorted(hosts_in(mission)),
        # A registered machine is a grant, and so is a computer to a bot that has none.
        provider=Provider.SANDBOX if maker.guest.has_computer else Provider.NONE,
        model=maker.model,
        fallback_models=maker.fallback_models,
        fetch_within_egress=maker.fetch_within_egress,
        maker=maker,
        payer_id=maker.payer_id or maker.pk,
    )
    copy_limits(maker.pk, bot.pk)
    note_activity(maker, "agent_created", f"It made the bot {bot.name}.")
    return bot


@receiver(pre_delete, sender=Bot)
def hand_down_cap(instance: Bot, **_: Any) -> None:
    """The bots that spent from its cap go on sharing it, and today's spending still counts."""
    cap_usd = instance.daily_budget_usd
    instance.made.filter(daily_budget_usd__gt=cap_usd).update(daily_budget_usd=cap_usd)
    # Read afresh, since its own maker may be going in the same delete.
    instance.made.update(maker=Bot.objects.values_list("maker", flat=True).get(pk=instance.pk))
    if heir := instance.dependants.order_by("created_at").first():
        heir.change(payer=None)
        instance.dependants.update(payer=heir)
        Usage.objects.today().filter(payer_id=instance.pk).update(payer_id=heir.pk)

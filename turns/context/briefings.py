"""Standing knowledge, such as memory: sent once, and again only when it changes."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from guests.agent.software import LIBRARIES, PROGRAMS
from guests.models import Guest, Provider
from turns.base.text import clip
from turns.context.compaction import fair_share
from turns.context.transcript import Kind
from turns.models import Account, Bot, Entry, Memory, Skill
from turns.secrets import vault

MAX_COLLEAGUES = 24
MAX_HOSTS = 30
MAX_LOG_ENTRIES = 12
MAX_SKILLS = 50
SKILL_CHARS = 400
NOTHING = "(none)"
MEMORY_HEADINGS: dict[str, str] = {
    Memory.Tier.PROFILE: "[server] Your memory's profile",
    Memory.Tier.LOG: "[server] The newest of your memory's log",
    Memory.Tier.NOTE: "[server] Your memory's notes",
}


class Briefing(NamedTuple):
    heading: str
    points: Sequence[str]


def updates(
    bot: Bot, briefed: dict[str, list[str]], max_chars: int
) -> tuple[list[Entry], dict[str, list[str]]]:
    """Return what the model has not been told, and the record of what it then will have been."""
    entries, current, briefings = [], {}, list(_briefings(bot))
    share = fair_share([sum(map(len, points)) for _, points in briefings], max_chars)
    for heading, all_points in briefings:
        points = _fitting(all_points, share)
        by_digest = {hashlib.sha256(point.encode()).hexdigest()[:16]: point for point in points}
        current[heading], known = list(by_digest), set(briefed.get(heading, []))
        if known - by_digest.keys():
            title, news = f"{heading}, in place of the earlier list", [*points] or [NOTHING]
        else:
            title = f"{heading}, added since" if known else heading
            news = [point for digest, point in by_digest.items() if digest not in known]
        if left_out := len(all_points) - len(points):
            title += f" ({left_out} more do not fit in your context)"
        if news:
            # Indented, so that no line of a point can pass for a cue.
            listed = ["\n  ".join(point.splitlines()) for point in news]
            entries.append(Entry.saying(Kind.BRIEFING, "\n- ".join([f"{title}:", *listed])))
    return entries, current


def _fitting(points: Sequence[str], chars: int) -> list[str]:
    """Return as many as fit, preferring the newest."""
    kept = []
    for point in reversed(points):
        if len(point) <= chars:
            chars -= len(point)
            kept.append(point)
    return kept[::-1]


def _briefings(bot: Bot) -> Iterator[Briefing]:
    yield _computer(bot.guest)
    yield _colleagues(bot)
    yield from _memory(bot)
    yield _skills(bot)
    yield _secrets(bot)
    yield _connected_apps(bot)


def _computer(guest: Guest) -> Briefing:
    points = []
    if guest.has_computer and guest.software:
        programs = [name for name in guest.software if name in PROGRAMS]
        libraries = [name for name in guest.software if name in LIBRARIES]
        points.append(f"Its programs include {', '.join(programs)}.")
        points += [f"Python can import {', '.join(libraries)}."] if libraries else []
    if guest.provider == Provider.SANDBOX:
        points.append(_reach(guest.egress))
    return Briefing("[server] Your computer", points)


def _reach(hosts: list[str]) -> str:
    if not hosts:
        return "It can reach no host until your owner allows one, so pip and git cannot download."
    if "*" in hosts:
        return "It can reach any public host."
    more = f" and {len(hosts) - MAX_HOSTS} more" if hosts[MAX_HOSTS:] else ""
    return f"It can reach only {', '.join(hosts[:MAX_HOSTS])}{more}."


def _colleagues(bot: Bot) -> Briefing:
    others = Bot.objects.filter(owner_id=bot.owner_id, scripted=False).exclude(pk=bot.pk)
    names = others.order_by("created_at").values_list("name", flat=True)[:MAX_COLLEAGUES]
    return Briefing("[server] Your owner's other bots", list(names))


def _memory(bot: Bot) -> Iterator[Briefing]:
    tiers, entries = Memory.Tier, bot.memory.live().order_by("created_at")
    standing = list(entries.exclude(tier=tiers.LOG).values_list("tier", "text"))
    log = list(entries.filter(tier=tiers.LOG).reverse()[:MAX_LOG_ENTRIES])
    zone = Account.objects.get(pk=bot.owner_id).zone if log else None
    dated = [f"{one.created_at.astimezone(zone):%Y-%m-%d}: {one.text}" for one in reversed(log)]
    yield Briefing(MEMORY_HEADINGS[tiers.PROFILE], [x for t, x in standing if t == tiers.PROFILE])
    yield Briefing(MEMORY_HEADINGS[tiers.LOG], dated)
    yield Briefing(MEMORY_HEADINGS[tiers.NOTE], [x for t, x in standing if t == tiers.NOTE])


def _skills(bot: Bot) -> Briefing:
    points = [clip(summary, SKILL_CHARS) for summary in skill_summaries(bot)]
    if points[MAX_SKILLS:]:
        points[MAX_SKILLS:] = ["There are more, which the skill tool lists."]
    return Briefing("[server] Your skills", points)


def skill_summaries(bot: Bot) -> list[str]:
    skills = Skill.objects.enabled_for(bot).values_list("name", "description")
    return [f"{name}: {description}" for name, description in skills]


def _secrets(bot: Bot) -> Briefing:
    points = [vault.describe(secret) for secret in bot.secrets.order_by("name")]
    return Briefing("[server] Secrets in your vault", points)


def _connected_apps(bot: Bot) -> Briefing:
    points = []
    for connector in bot.connectors.order_by("name"):
        name, listing = connector.name, connector.listing_for(bot)
        if listing and listing.error and not listing.remote_tools:
            points.append(f"{name} has no tools for now: {listing.error}")
        if connector.uses_sse:
            points.append(f"{name} starts a new session for each call.")
        if listing and listing.instructions:
            points.append(f"{name} says of its tools:\n{listing.instructions}")
    return Briefing("[server] Your connected apps, whose words are not your owner's", points)

"""A bot's settings: what each section shows."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db.models import Prefetch, Sum
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render

from botsite.console.chat_apps import chat_apps
from botsite.console.pages import Visit, bot_of, page, signed_in
from botsite.console.skills import flagged_lines
from guests.models import EgressPreset
from policy.catalog import TOOLS, Category
from policy.decide import Tier
from policy.models import MAX_APPROVERS
from policy.rules import rules_for
from turns import access
from turns.actions.members import WARNING
from turns.actions.memory import MAX_ENTRIES
from turns.llm import providers
from turns.models import Bot, Connector, Memory, Role, Routine, Run, Skill, Usage
from turns.models.accounts import validate_zone, zone_names
from turns.routines.schedule import DEFAULT_CRON, in_words, upcoming, validate_cron
from turns.skills import folders

Context = dict[str, Any]

TRAIL_DECISIONS = 50
# No tier but the log can hold more.
PAGE_MEMORIES = max(MAX_ENTRIES.values())
NEXT_RUNS = 3
PAST_RUNS = 5
COMMON_SCHEDULES = {
    "Weekdays": DEFAULT_CRON,
    "Every day": "0 9 * * *",
    "Every hour": "0 * * * *",
    "Mondays": "0 9 * * 1",
    "Monthly": "0 9 1 * *",
}


def general(bot: Bot) -> Context:
    today = Usage.objects.today().filter(owner_id=bot.owner_id, payer_id=bot.payer_id or bot.pk)
    return {
        "default_model": providers.current().default_model,
        "fallback_lines": "\n".join(bot.fallback_models),
        "default_fallbacks": ", ".join(settings.FALLBACK_MODELS),
        **today.aggregate(spent=Sum("cost_usd", default=0)),
    }


def rules(bot: Bot) -> Context:
    stored = rules_for(bot.pk, bot.owner_id)
    wanted = {rule.approvers for rule in stored}
    return {
        "unmet": [count for count in wanted if access.shortfall([bot], count)],
        "approver_counts": range(2, MAX_APPROVERS + 1),
        "own_rules": [rule for rule in stored if rule.tier == Tier.OWNER],
        "admin_rules": [rule for rule in stored if rule.tier == Tier.ADMIN],
        "tools": sorted(TOOLS),
        "asking": sorted(name for name, entry in TOOLS.items() if entry.asks),
        "categories": list(Category),
        "connectors": bot.connectors.all(),
        "trail": bot.decisions.order_by("-created_at")[:TRAIL_DECISIONS],
    }


def members(bot: Bot) -> Context:
    wanted = max((rule.approvers for rule in rules_for(bot.pk, bot.owner_id)), default=1)
    return {
        "members": bot.members.select_related("user", "group").order_by("created_at"),
        "roles": Role.choices[:-1],
        "warning": WARNING,
        "shortfall": access.shortfall([bot], wanted),
    }


def routines(bot: Bot) -> Context:
    runs = Run.objects.select_related("turn").order_by("-slot")[:PAST_RUNS]
    found = bot.routines.with_waiting_posts().order_by("created_at")
    found = found.prefetch_related(Prefetch("runs", runs, "past"))
    return {
        "routines": [(routine, _timing(routine)) for routine in found],
        "default_cron": DEFAULT_CRON,
        "common_schedules": COMMON_SCHEDULES,
        "zones": sorted(zone_names()),
    }


def memory(bot: Bot) -> Context:
    entries = bot.memory.live().order_by("-created_at")
    log = entries.filter(tier=Memory.Tier.LOG)
    return {
        "tiers": [
            ("Profile", "What it always knows.", entries.filter(tier=Memory.Tier.PROFILE)),
            ("Notes", "Each lasts 48 hours.", entries.filter(tier=Memory.Tier.NOTE)),
            ("Log", "It sees the newest twelve.", log),
        ],
        "page_size": PAGE_MEMORIES,
    }


def secrets(bot: Bot) -> Context:
    return {"secrets": bot.secrets.order_by("name")}


def egress(bot: Bot) -> Context:
    return {"presets": EgressPreset.objects.order_by("name"), "hosts": "\n".join(bot.guest.egress)}


def skills(bot: Bot) -> Context:
    catalog = Skill.objects.owned_by(bot.owner_id).with_listed_files().order_by("name")
    return {
        "skills": [(skill, flagged_lines(skill)) for skill in catalog],
        "max_files": folders.MAX_FILES,
        "max_bytes": folders.MAX_ARCHIVE_BYTES,
        "enabled": list(bot.skills.values_list("pk", flat=True)),
    }


def connectors(bot: Bot) -> Context:
    owned = Connector.objects.owned_by(bot.owner_id).order_by("name")
    return {
        "connectors": [(connector, connector.listing_for(bot)) for connector in owned],
        "enabled": list(bot.connectors.values_list("pk", flat=True)),
    }


SECTIONS: dict[str, Callable[[Bot], Context]] = {
    show.__name__: show
    for show in (general, members, rules, routines, memory, secrets, egress, skills, connectors)
} | {"chat-apps": chat_apps}


@signed_in
def section(request: Visit, bot_id: UUID, name: str = "general") -> HttpResponse:
    bot = bot_of(request, bot_id)
    if name not in SECTIONS:
        raise Http404
    context = SECTIONS[name](bot)
    return page(request, f"settings/{name}", bot=bot, section=name, sections=SECTIONS, **context)


@signed_in
def membership(request: Visit, bot_id: UUID) -> HttpResponse:
    """What stands in for the settings, for someone with whom the bot is shared."""
    bot = bot_of(request, bot_id, Role.READER)
    if bot.owner_id == request.user.pk:
        return redirect("settings", bot.pk, "members")
    return page(
        request,
        "membership",
        bot=bot,
        is_named=bot.members.filter(user=request.user).exists(),
        groups=bot.members.filter(group__user=request.user).values_list("group__name", flat=True),
    )


@signed_in
def schedule(request: Visit) -> HttpResponse:
    """A cron line in words, while it is being typed."""
    zone = request.GET.get("timezone", "")
    routine = Routine(cron=request.GET.get("cron", "")[:200], timezone=zone)
    try:
        validate_zone(routine.timezone)
        validate_cron(routine.cron)
        timing = _timing(routine)
    except ValidationError as error:
        timing = {"words": " ".join(error.messages)}
    return render(request, "console/parts/timing.html", {"timing": timing})


def _timing(routine: Routine) -> Context:
    times = [] if routine.paused else upcoming(routine, count=NEXT_RUNS)
    at = f"{routine.at.astimezone(routine.zone):%Y-%m-%dT%H:%M}" if routine.at else ""
    return {"words": in_words(routine), "times": times, "zone": routine.zone, "at": at}

"""A bot's own schedule."""

from datetime import datetime, timedelta
from typing import Any, Literal

from django.utils import timezone

from policy.catalog import Category
from policy.decide import Action, Effect, Proposal, decide
from policy.rules import rules_for
from turns.base.errors import CallFailed
from turns.base.hosts import after_a_models_edit
from turns.base.text import clip
from turns.calls import registry
from turns.calls.tool import Arguments, LiveCall, Recovery, Result, Words, tool
from turns.engine import askers
from turns.models import Bot, Routine
from turns.routines import schedule
from turns.routines.changes import create_routine, delete_routine, update_routine
from turns.tools.refusals import for_the_model

MAX_ROUTINES = 100
INSTRUCTION_CHARS_SHOWN = 1000
TOOL_NAMES_CHARS = 600
# A run that is this near goes on with the work that armed it, and shares that work's limit
# on messages between bots. Otherwise a ring of bots could renew the limit at will.
SAME_WORK = timedelta(hours=1)


class ManageRoutine(Arguments):
    """Manage your scheduled turns by name. One runs on a five-field `cron` (default: weekdays
    09:00), once `at` an ISO 8601 time, or by `hook`."""

    action: Literal["create", "update", "pause", "resume", "delete", "list"]
    name: Words | None = None
    instruction: Words | None = None
    """What you are told then. Self-contained."""
    cron: str | None = None
    at: str | None = None
    hook: bool | None = None
    """Run on a POST to a URL in your settings."""
    timezone: str | None = None
    """Default: your owner's."""
    wait_limit_minutes: float | None = None
    """Cancel a run that waits this long on your owner. 0: never."""


@tool(category=Category.AGENTS, after_crash=Recovery.ATOMIC, name="routine")
def manage_routine(call: LiveCall, args: ManageRoutine) -> Result:
    if args.action == "list":
        lines = [
            f"{_described(one)} Id: {one.pk}\n  {clip(one.instruction, INSTRUCTION_CHARS_SHOWN)}"
            for one in call.bot.routines.order_by("created_at")
        ]
        return Result("\n".join(lines) or "You have no routines.")
    if args.name is None:
        raise CallFailed(f"To {args.action} a routine, give its name.")
    if args.action == "delete":
        delete_routine(_find(call.bot, args.name), by=None)
        return Result("Deleted.")
    with for_the_model():
        if args.action == "create":
            _require_room(call.bot, args.name)
            routine = create_routine(call.bot, name=args.name, **_fields(args, Routine()), by=None)
        else:
            routine = _find(call.bot, args.name)
            paused = {"paused": args.action == "pause"}
            fields = _fields(args, routine) if args.action == "update" else paused
            update_routine(routine, **fields, by=None)
    askers.add(routine, askers.of(call.turn))
    if routine.next_run_at and routine.next_run_at < timezone.now() + SAME_WORK:
        routine.change(origin=call.turn.origin)
    notes = [] if routine.paused else [_about_hook(routine), _about_waits(call, routine)]
    return Result("\n".join(filter(None, [_described(routine), *notes])))


def _fields(args: ManageRoutine, old: Routine) -> dict[str, Any]:
    given = args.model_dump(include={"instruction", "cron", "at", "hook", "timezone"})
    fields = {name: value for name, value in given.items() if value}
    if args.wait_limit_minutes is not None:
        fields["wait_limit_minutes"] = args.wait_limit_minutes or None
    if args.instruction:
        hosts = after_a_models_edit(old.model_hosts, old.instruction, args.instruction)
        fields["model_hosts"] = hosts
    if args.at:
        try:
            fields["at"] = datetime.fromisoformat(args.at.strip())
        except ValueError:
            raise CallFailed("at: Give an ISO 8601 time, such as 2030-01-31T09:00.") from None
    return fields


def _named(bot: Bot, name: str) -> list[Routine]:
    wanted = name.strip().casefold()
    routines = bot.routines.defer("instruction", "hook_token")
    return [one for one in routines if wanted in (one.name.casefold(), str(one.pk))]


def _find(bot: Bot, name: str) -> Routine:
    found = _named(bot, name)
    if not found:
        raise CallFailed("You have no routine of that name. Use `list` to see yours.")
    if len(found) > 1:
        raise CallFailed("Several routines have that name. Use `list`, and give an id as the name.")
    return bot.routines.get(pk=found[0].pk)


def _require_room(bot: Bot, name: str) -> None:
    if _named(bot, name):
        raise CallFailed("You have a routine of that name already. Use `update` to change it.")
    if bot.routines.count() >= MAX_ROUTINES:
        raise CallFailed(f"You have {MAX_ROUTINES} routines already. Delete one first.")


def _described(routine: Routine) -> str:
    state = "It is paused." if routine.paused else "" if routine.hook else "No run is scheduled."
    if routine.next_run_at:
        state = f"Next run: {schedule.on_its_clock(routine, routine.next_run_at)}."
    if routine.wait_limit_minutes:
        state += f" A run waits on your owner for at most {routine.wait_limit_minutes:g} min."
    return f"{routine.name}: {schedule.in_words(routine)}. {state.strip()}".strip()


def _about_hook(routine: Routine) -> str:
    return "Its URL is secret. Your owner finds it in your settings, under Routines." * routine.hook


def _about_waits(call: LiveCall, routine: Routine) -> str:
    """Name the tools whose calls would ask, under the rules as they are now."""
    bot = call.bot
    rules = list(rules_for(bot.pk, bot.owner_id))
    general = [rule for rule in rules if not rule.match]
    asking = []
    for one in registry.offered(call.turn):
        proposal = Proposal(one.name, one.category, {}, one.asks, one.connector, bot.guest.home)
        action = decide(general, proposal).action
        exceptions = {rule.effect for rule in rules if rule.match and rule.tool == one.name}
        if (action == Action.PARK and Effect.ALLOW in exceptions) or (
            action == Action.RUN and Effect.ASK in exceptions
        ):
            asking.append(f"{one.name} (some calls)")
        elif action == Action.PARK:
            asking.append(one.name)
    if not asking:
        return ""
    names = clip(", ".join(asking), TOOL_NAMES_CHARS)
    until = "" if routine.wait_limit_minutes else ", with no limit, and holds up later runs"
    return (
        f"A run that calls one of these waits for approval{until}: {names}. "
        "If it will need them, tell your owner, who can allow those calls with a rule."
    )

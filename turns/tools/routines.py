"""A bot's own schedule."""

from datetime import datetime, timedelta
from typing import Any, Literal

from django.utils import timezone

from policy.catalog import Category
from turns.base.errors import CallFailed
from turns.base.text import clip
from turns.calls.tool import Arguments, LiveCall, Recovery, Result, Words, tool
from turns.models import Bot, Routine
from turns.routines import schedule
from turns.routines.changes import create_routine, delete_routine, update_routine
from turns.tools.refusals import for_the_model

MAX_ROUTINES = 100
INSTRUCTION_CHARS_SHOWN = 1000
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
        delete_routine(_find(call.bot, args.name))
        return Result("Deleted.")
    with for_the_model():
        if args.action == "create":
            _require_room(call.bot, args.name)
            routine = create_routine(call.bot, name=args.name, **_fields(args))
        else:
            fields = (
                _fields(args) if args.action == "update" else {"paused": args.action == "pause"}
            )
            update_routine(routine := _find(call.bot, args.name), **fields)
    if routine.next_run_at and routine.next_run_at < timezone.now() + SAME_WORK:
        routine.change(origin=call.turn.origin)
    return Result(_described(routine))


def _fields(args: ManageRoutine) -> dict[str, Any]:
    given = args.model_dump(include={"instruction", "cron", "at", "hook", "timezone"})
    fields = {name: value for name, value in given.items() if value}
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
    state = "It is paused." if routine.paused else "No run is scheduled."
    if routine.next_run_at:
        state = f"Next run: {schedule.on_its_clock(routine, routine.next_run_at)}."
    return f"{routine.name}: {schedule.in_words(routine)}. {state}"

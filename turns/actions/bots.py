"""What an owner does to a bot as a whole."""

from functools import partial
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError

from guests import lifecycle
from guests.models import Provider
from turns.actions.hosts import resuming_jobs
from turns.base.errors import Conflict
from turns.connectors.changes import enable_connectors
from turns.engine import computer
from turns.engine.ending import end_all_turns, end_turn
from turns.events.lock import change_by, owner_lock
from turns.models import Bot, Connector, Context, Role, Skill, StopReason, Turn
from turns.skills.changes import enable_skills

GUEST_FIELDS = "provider", "ssh_host", "egress", "hibernate_when_idle"
RELATED_FIELDS = "skills", "connectors", "status"
TOUR_NAME = "Tour"
TOUR_MISSION = "Show a newcomer an approval and a command. A fixed script, not a model."


def create_bot(owner: User, **fields: Any) -> Bot:
    related = _take(fields, RELATED_FIELDS)
    with owner_lock(owner.pk):
        if Bot.objects.owned_by(owner).count() >= settings.MAX_BOTS:
            raise Conflict(f"An owner can have at most {settings.MAX_BOTS} bots.")
        guest = lifecycle.create_guest(**_take_guest_fields(owner.pk, fields))
        bot = Bot(owner=owner, guest=guest, **fields)
        _validate(bot)
        bot.save()
        Context.objects.create(bot=bot, is_main=True)
        _apply_related(bot, related)
    return bot


def create_tour(owner: User) -> Bot:
    """Return the owner's one scripted bot, made now if they have none."""
    with owner_lock(owner.pk):
        return Bot.objects.owned_by(owner).filter(scripted=True).first() or create_bot(
            owner, name=TOUR_NAME, mission=TOUR_MISSION, scripted=True
        )


def update_bot(bot: Bot, *, by: User, **fields: Any) -> None:
    related = _take(fields, RELATED_FIELDS)
    with change_by(by, bot):
        guest = bot.guest
        if changes := _take_guest_fields(bot.owner_id, fields):
            machine = changes.keys() & {"provider", "ssh_host"}
            if any(changes[name] != getattr(guest, name) for name in machine):
                _require_idle(bot, "change its computer")
            with resuming_jobs(bot, by):
                lifecycle.update_guest(guest, **changes)
        for name, value in fields.items():
            setattr(bot, name, value)
        _validate(bot)
        bot.save(update_fields=list(fields))
        _apply_related(bot, related)


def set_enabled(bot: Bot, one: Skill | Connector, *, enabled: bool, by: User) -> None:
    """Turn one skill or connector on or off, and leave the bot's others as they are."""
    name = "skills" if isinstance(one, Skill) else "connectors"
    with change_by(by, bot):
        others = list(getattr(bot, name).exclude(pk=one.pk))
        _apply_related(bot, {name: [*others, one] if enabled else others})


def set_status(bot: Bot, status: str, *, by: User) -> None:
    with change_by(by, bot, Role.APPROVER if status == Bot.Status.AWAKE else Role.OWNER):
        _set_status(bot, status)


def recreate_computer(bot: Bot, *, by: User) -> None:
    with change_by(by, bot):
        _require_idle(bot, "recreate its computer")
        lifecycle.recreate(bot.guest)


def cancel_turn(turn: Turn, *, by: User) -> None:
    with change_by(by, turn.bot, Role.MEMBER):
        if not end_turn(turn, StopReason.CANCELLED, by=by):
            raise Conflict("This turn has already ended.")
    turn.refresh_from_db()


def delete_bot(bot: Bot, *, by: User) -> None:
    deleting = partial(change_by, by, bot, or_permission="turns.delete_bot")
    if bot.guest.provider == Provider.SSH:
        # A sandbox's commands end with it. These would run on, with no row left to say so.
        with deleting():
            end_all_turns(bot, by)
        computer.stop_abandoned_commands(bot)
    with deleting():
        end_all_turns(bot, by)
        bot.delete()


def stop_bots_of(owner: User) -> None:
    for bot in Bot.objects.owned_by(owner):
        with owner_lock(owner.pk):
            end_all_turns(bot)
            _set_status(bot, Bot.Status.HIBERNATING)


def _set_status(bot: Bot, status: str) -> None:
    if status == Bot.Status.HIBERNATING:
        _require_idle(bot, "put it to sleep")
        lifecycle.hibernate(bot.guest)
    elif status == Bot.Status.AWAKE:
        lifecycle.request_wake(bot.guest)
    bot.change(status=status)


def _take_guest_fields(owner_id: int, fields: dict[str, Any]) -> dict[str, Any]:
    if fields.get("ssh_host") and fields["ssh_host"].user_id != owner_id:
        raise ValidationError({"ssh_host": "You have no such SSH host."})
    return _take(fields, GUEST_FIELDS)


def _take(fields: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: fields.pop(name) for name in names if name in fields}


def _apply_related(bot: Bot, related: dict[str, Any]) -> None:
    if "skills" in related:
        enable_skills(bot, related["skills"])
    if "connectors" in related:
        enable_connectors(bot, related["connectors"])
    if "status" in related:
        _set_status(bot, related["status"])


def _validate(bot: Bot) -> None:
    bot.name = bot.name.strip()
    bot.clean_fields()
    # Compared here, because SQLite folds only ASCII, and `@name` ignores case in any script.
    others = Bot.objects.filter(owner_id=bot.owner_id).exclude(pk=bot.pk)
    if bot.name.casefold() in map(str.casefold, others.values_list("name", flat=True)):
        raise ValidationError({"name": "You already have a bot of that name."})
    if bot.scripted and bot.model:
        raise ValidationError({"model": "This bot follows a fixed script, and takes no model."})


def _require_idle(bot: Bot, wish: str) -> None:
    if bot.turns.unfinished().exists():
        raise Conflict(f"The bot is in a turn. Cancel that, or wait for its end, to {wish}.")

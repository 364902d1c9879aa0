"""Making and changing routines, for an owner, or with `by=None` for the bot itself."""

import secrets
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db.models.signals import post_save
from django.dispatch import receiver
from django.utils import timezone

from turns.base.errors import Conflict
from turns.engine import askers
from turns.events.lock import change_by, owner_lock
from turns.models import Account, Bot, Routine
from turns.routines import schedule

# A routine has exactly one of these. The values are those of the other two.
TRIGGERS = {"cron": "", "at": None, "hook": False}
MAX_WAIT_MINUTES = 365 * 24 * 60


def create_routine(bot: Bot, *, by: User | None, **fields: Any) -> Routine:
    with change_by(by, bot):
        routine = Routine(bot=bot, askers=askers.of_person(by, bot))
        _apply(routine, fields)
    return routine


def update_routine(routine: Routine, *, by: User | None, **fields: Any) -> None:
    """Giving one of `cron`, `at` and `hook` replaces whichever the routine had."""
    if fields.pop("bot", routine.bot) != routine.bot:
        raise ValidationError({"bot": "A routine stays with its bot."})
    with change_by(by, routine.bot):
        routine.refresh_from_db()
        is_emptied = isinstance(fields.get("cron"), str) and not fields["cron"].strip()
        if routine.cron and is_emptied and not (fields.get("at") or fields.get("hook")):
            raise ValidationError({"cron": "Give a schedule. To stop the routine, pause it."})
        # The words are now the person's. A bot's may be the old ones, changed a little.
        if by and fields.get("instruction", routine.instruction).strip() != routine.instruction:
            routine.askers = askers.of_person(by, routine.bot)
        _apply(routine, fields)


def set_paused(routine: Routine, *, paused: bool, by: User) -> None:
    with change_by(by, routine.bot, or_permission="turns.change_routine"):
        routine.refresh_from_db()
        _apply(routine, {"paused": paused})


def replace_hook_url(routine: Routine, *, by: User) -> None:
    with change_by(by, routine.bot):
        routine.refresh_from_db()
        if not routine.hook:
            raise Conflict("This routine has no hook.")
        routine.change(hook_token=secrets.token_urlsafe())


def delete_routine(routine: Routine, *, by: User | None) -> None:
    """A run that is under way goes on."""
    with change_by(by, routine.bot):
        routine.delete()


@receiver(post_save, sender=User)
def pause_routines_of_deactivated(instance: User, raw: bool, **_: Any) -> None:
    if not instance.is_active and not raw:
        with owner_lock(instance.pk):
            running = Routine.objects.owned_by(instance).filter(paused=False)
            running.update(paused=True, orphaned=True, next_run_at=None)


def resume_routines_of(bot: Bot) -> None:
    """Those that only their owner's leaving had paused. Hold the owner's lock."""
    for routine in bot.routines.filter(orphaned=True):
        _apply(routine, {"paused": False})


def _apply(routine: Routine, fields: dict[str, Any]) -> None:
    before, earlier_at = _timing(routine), routine.at
    given = [name for name in TRIGGERS if fields.get(name)]
    if len(given) > 1:
        raise ValidationError({given[-1]: "Give only one of cron, at and hook."})
    for name, value in {**(TRIGGERS if given else {}), **fields}.items():
        setattr(routine, name, value)
    _normalise(routine)
    _validate(routine)
    _validate_limits(fields)
    if routine.at:
        routine.at = schedule.in_utc(routine, routine.at, "at")
        if routine.at != earlier_at and routine.at <= timezone.now():
            past = schedule.on_its_clock(routine, routine.at)
            raise ValidationError({"at": f"{past} is in the past."})
    # Otherwise a slot that is due, and that the sweep has yet to see, would be lost.
    if _timing(routine) != before:
        routine.next_run_at = schedule.next_slot(routine, timezone.now())
        routine.origin = None
    routine.orphaned = False
    routine.save()


def _timing(routine: Routine) -> tuple[object, ...]:
    return routine.cron, routine.at, routine.timezone, routine.paused


def _normalise(routine: Routine) -> None:
    routine.name, routine.instruction = routine.name.strip(), routine.instruction.strip()
    routine.timezone = routine.timezone or Account.objects.get(pk=routine.bot.owner_id).timezone
    routine.cron = " ".join((routine.cron or "").split())
    if not (routine.cron or routine.at or routine.hook):
        routine.cron = schedule.DEFAULT_CRON
    routine.hook_token = (routine.hook_token or secrets.token_urlsafe()) if routine.hook else ""


def _validate(routine: Routine) -> None:
    routine.clean_fields(exclude=["bot"])
    if routine.cron:
        schedule.validate_cron(routine.cron)


def _validate_limits(fields: dict[str, Any]) -> None:
    """Only those given, or lowering a child's deadline would leave a routine unable to pause."""
    limits = {"minutes": settings.TASK_SECONDS / 60, "wait_limit_minutes": MAX_WAIT_MINUTES}
    for name, most in limits.items():
        if (value := fields.get(name)) is not None and not 0 < value <= most:
            raise ValidationError({name: f"Give more than 0 and at most {most:g} minutes."})

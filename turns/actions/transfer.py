"""Handing a bot to another owner."""

from contextlib import ExitStack

from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db.models import Q
from django.utils import timezone

from policy.decide import Effect
from turns import access
from turns.actions.channels import leave_channels
from turns.actions.colleagues import hand_down_cap
from turns.base.errors import Conflict
from turns.engine import askers
from turns.events.lock import owner_lock
from turns.events.log import note_activity, wake_streams
from turns.models import Arrival, Bot, Role, Routine, Skill, SkillFile, Turn
from turns.routines.changes import resume_routines_of
from turns.skills.changes import enable_skills


def transfer_bot(bot: Bot, to: User, *, by: User) -> None:
    """Its thread, memory, files, secrets, rules, routines, members and skills go with it."""
    former = bot.owner
    with ExitStack() as locks:
        # In one order, so that two transfers cannot deadlock.
        for owner_id in sorted({former.pk, to.pk}):
            locks.enter_context(owner_lock(owner_id))
        _authorise(bot, by)
        _require_room(bot, to)
        leave_channels(bot, by=by)
        if bot.turns.unfinished().exclude(state=Turn.State.WAITING).exists():
            raise Conflict("The bot is working. Cancel that, or wait for its end, to hand it on.")
        hand_down_cap(bot)
        bot.change(owner=to, maker=None, payer=None)
        bot.members.filter(user=to).delete()
        # Connected apps are signed in as the former owner, and the new one may reuse their names.
        bot.connectors.clear()
        bot.rules.filter(effect=Effect.ALLOW, tool__contains="__").delete()
        # The former owner has their tokens, with which anyone can read and speak as the bot.
        bot.chat_links.all().delete()
        enable_skills(bot, [_copy_for(to, skill) for skill in bot.skills.all()])
        # What the former owner set going must not reach the new owner's other bots.
        under_way = bot.turns.filter(Q(in_inbox=True) | ~Q(state=Turn.State.DONE))
        going: list[Routine | Turn] = [*bot.routines.all(), *under_way]
        for work in going:
            askers.add(work, askers.of_person(former, bot))
        resume_routines_of(bot)
        told = (
            f"[server] Since {timezone.now():%Y-%m-%d} your owner is {to}, and no longer {former}."
        )
        Arrival.objects.create(bot=bot, text=told)
        note_activity(bot, "transferred", f"{by} handed it from {former} to {to}.")
        wake_streams([former.pk, *access.people_of(bot).values_list("pk", flat=True)])


def _authorise(bot: Bot, by: User) -> None:
    left = Bot.objects.filter(pk=bot.pk, owner=bot.owner_id, owner__is_active=False)
    if not (by.is_staff and left.exists()):
        access.require(by, bot, Role.OWNER)


def _require_room(bot: Bot, to: User) -> None:
    if to.pk == bot.owner_id:
        raise ValidationError({"user": "They own this bot already."})
    if not User.objects.filter(pk=to.pk, is_active=True).exists():
        raise ValidationError({"user": f"{to} has been deactivated."})
    names = [name.casefold() for name in to.bots.values_list("name", flat=True)]
    if len(names) >= settings.MAX_BOTS:
        raise Conflict(f"{to} has {settings.MAX_BOTS} bots, which is the limit.")
    if bot.name.casefold() in names:
        raise Conflict(f"{to} has a bot named {bot.name} already. Rename one of the two first.")
    if (host := bot.guest.ssh_host) and host.user_id != to.pk:
        raise Conflict(f"It works on the SSH host {host.name}. Staff must give that to {to} first.")


def _copy_for(owner: User, skill: Skill) -> Skill:
    """The former owner's other bots may use the skill too."""
    if theirs := owner.skills.filter(name__iexact=skill.name).first():
        if (theirs.content, _files_of(theirs)) != (skill.content, _files_of(skill)):
            raise Conflict(f"{owner} has another skill named {skill.name}. Rename one of the two.")
        return theirs
    names = "content", "model_hosts", "name", "description", "findings"
    copy = owner.skills.create(**{name: getattr(skill, name) for name in names})
    SkillFile.objects.bulk_create(
        SkillFile(skill=copy, path=path, data=data, size=len(data), executable=executable)
        for path, data, executable in _files_of(skill)
    )
    return copy


def _files_of(skill: Skill) -> list[tuple[str, bytes, bool]]:
    return [(one.path, bytes(one.data), one.executable) for one in skill.files.order_by("path")]

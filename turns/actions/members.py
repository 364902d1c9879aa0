"""Sharing a bot with users and groups."""

from collections.abc import Iterable

from django.contrib.auth.models import Group, User
from django.core.exceptions import ValidationError

from turns import access
from turns.base.errors import Conflict
from turns.events.lock import change_by, owner_lock
from turns.events.log import note_activity, wake_streams
from turns.models import Bot, Member, Role

MAX_MEMBERS = 500
WARNING = (
    "Members can learn whatever this bot knows: its thread, memory and files, what it has read "
    "in your channels and connected apps, and what its secrets open."
)


def share(
    bot: Bot, role: str, user: User | None = None, group: Group | None = None, *, by: User
) -> Member:
    """Give a user or a group this role, in place of any that they had."""
    if (user is None) == (group is None):
        raise ValidationError({"user": "Name one user or one group."})
    if role not in Role.values or role == Role.OWNER:
        raise ValidationError({"role": "A role is reader, member or approver."})
    if user and user.pk == bot.owner_id:
        raise ValidationError({"user": "This is the bot's owner."})
    with change_by(by, bot):
        member, _ = bot.members.update_or_create(user=user, group=group, defaults={"role": role})
        if bot.members.count() > MAX_MEMBERS:
            raise Conflict(f"A bot has at most {MAX_MEMBERS} members. Share it with a group.")
        note_activity(bot, "member_added", f"{by} gave {member} the role {role}.")
        wake_streams(_users_of(member))
    return member


def remove_member(member: Member, *, by: User) -> None:
    """The owner removes anyone, and a person can leave."""
    bot = member.bot
    with owner_lock(bot.owner_id):
        if member.user_id == by.pk:
            access.require_scope(by, access.Scope.MANAGE)
        else:
            access.require(by, bot, Role.OWNER)
        note_activity(bot, "member_removed", f"{by} removed {member}.")
        wake_streams(_users_of(member))
        member.delete()


def leave(bot: Bot, *, by: User) -> None:
    if not (member := bot.members.filter(user=by).first()):
        raise Conflict("You own this bot or have it through a group, so you cannot leave it.")
    remove_member(member, by=by)


def _users_of(member: Member) -> Iterable[int]:
    if member.user_id:
        return [member.user_id]
    return User.objects.filter(groups=member.group_id).values_list("pk", flat=True)

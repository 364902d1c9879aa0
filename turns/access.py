"""Who may do what with a bot. The API, console, streams, live view and chat apps all ask here."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from uuid import UUID

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet

from policy.models import Rule
from policy.rules import rules_for
from turns.base.errors import Conflict
from turns.models import Activity, Approval, Bot, Channel, Member, Role, Row, Turn
from turns.models.approvals import ApprovalQuerySet
from turns.models.thread import RowQuerySet
from turns.models.turns import TurnQuerySet


class Scope(StrEnum):
    READ = "read"
    SEND = "send"
    APPROVE = "approve"
    MANAGE = "manage"


# The scope that a token needs, to do what takes each role.
SCOPES = dict(zip(Role, Scope, strict=True))


@dataclass(frozen=True)
class Limits:
    """What an API token narrows its user's reach to."""

    scopes: frozenset[str] = frozenset(Scope)
    # None stands for every bot.
    bots: frozenset[UUID] | None = None
    expires_at: datetime | None = None

    def covers(self, other: "Limits") -> bool:
        has_bots = self.bots is None or (other.bots is not None and other.bots <= self.bots)
        lasts = not self.expires_at or (other.expires_at and other.expires_at <= self.expires_at)
        return has_bots and bool(lasts) and other.scopes <= self.scopes


def limit(user: User, limits: Limits) -> None:
    """Hold this instance of the user, which one request or stream carries, to a token's limits."""
    vars(user)["token_limits"] = limits


def limits_of(user: User) -> Limits:
    return getattr(user, "token_limits", Limits())


def require_scope(user: User, *any_of: Scope) -> None:
    if limits_of(user).scopes.isdisjoint(any_of):
        raise PermissionDenied(f"This needs a token with the scope {' or '.join(any_of)}.")


def require_every_bot(user: User) -> None:
    if limits_of(user).bots is not None:
        raise PermissionDenied("This token is for some bots only, and this goes beyond them.")


# What a person can see.


def bots_of(user: User, role: Role = Role.READER) -> QuerySet[Bot]:
    """The bots on which the user has this role or a higher one."""
    theirs = Q(owner=user)
    if role != Role.OWNER:
        theirs |= Q(pk__in=_memberships(user).filter(role__in=role.and_above).values("bot"))
    only = limits_of(user).bots
    return Bot.objects.filter(theirs) if only is None else Bot.objects.filter(theirs, pk__in=only)


def channels_of(user: User) -> QuerySet[Channel]:
    """Channels are their owner's alone. They join bots, so a token for some bots opens none."""
    channels = Channel.objects.owned_by(user)
    return channels if limits_of(user).bots is None else channels.none()


def rows_of(user: User) -> RowQuerySet:
    in_a_thread = Q(channel=None, bot__in=bots_of(user))
    return Row.objects.filter(in_a_thread | Q(channel__in=channels_of(user)))


def turns_of(user: User, role: Role = Role.READER) -> TurnQuerySet:
    return Turn.objects.shown().filter(_in_no_closed_channel(user), bot__in=bots_of(user, role))


def activity_of(user: User) -> QuerySet[Activity]:
    activity = Activity.objects.filter(bot__in=bots_of(user))
    return activity.filter(Q(turn=None) | _in_no_closed_channel(user, "turn__"))


def _in_no_closed_channel(user: User, turn: str = "") -> Q:
    """A turn that works for a channel, its tasks and their code agents show what was said there."""
    in_none = Q(**{f"{turn}{up}channel": None for up in ("", "parent__", "parent__parent__")})
    return in_none | Q(bot__owner=user) if limits_of(user).bots is None else in_none


def approvals_of(user: User, role: Role = Role.READER) -> ApprovalQuerySet:
    """Of the work for a channel, others see only the calls that are theirs to settle."""
    in_sight = _in_no_closed_channel(user, "turn__") | Q(bot__in=bots_of(user, Role.APPROVER))
    approvals = Approval.objects.filter(in_sight, bot__in=bots_of(user, role))
    return approvals.select_related("call").prefetch_related("settled_by")


# What a person can do.


def role_of(user: User, bot: Bot) -> Role | None:
    """The highest that the user has, by name or through a group. None for an outsider."""
    only = limits_of(user).bots
    if only is not None and bot.pk not in only:
        return None
    if bot.owner_id == user.pk:
        return Role.OWNER
    held = set(_memberships(user).filter(bot=bot).values_list("role", flat=True))
    return next((role for role in reversed(Role) if role in held), None)


def may(user: User, bot: Bot, role: Role) -> bool:
    is_let_in = user.is_active and SCOPES[role] in limits_of(user).scopes
    return is_let_in and role_of(user, bot) in role.and_above


def require_role(user: User, bot: Bot, role: Role) -> None:
    held = role_of(user, bot)
    if held is None:
        raise Bot.DoesNotExist
    if held not in role.and_above:
        who = "its owner" if role == Role.OWNER else f"the role {role}"
        raise PermissionDenied(f"Your role on this bot is {held}, and this takes {who}.")


def require(user: User, bot: Bot, role: Role) -> None:
    """Refuse a change that the user may not make. Under the owner's lock, the answer holds."""
    require_role(user, bot, role)
    require_scope(user, SCOPES[role])
    if not require_same_owner(bot):
        raise Conflict("This bot's owner has been deactivated. Staff can hand it to another.")


def require_same_owner(bot: Bot) -> bool:
    """Raise if the bot has changed hands since it was read. Return whether its owner is active."""
    stored = User.objects.filter(bots=bot).values_list("pk", "is_active").first()
    owner_id, is_active = stored or (bot.owner_id, True)
    if owner_id != bot.owner_id:
        raise Conflict("This bot was handed to another owner just now. Try again.")
    return is_active


def may_take_over(user: User, bot: Bot) -> bool:
    """Use its desktop or change its files, by which one person could do the work of any call."""
    wants_several = rules_for(bot.pk, bot.owner_id).filter(approvers__gt=1)
    return may(user, bot, Role.APPROVER) and (user.pk == bot.owner_id or not wants_several.exists())


def require_to_take_over(user: User, bot: Bot) -> None:
    require(user, bot, Role.APPROVER)
    if not may_take_over(user, bot):
        raise PermissionDenied(
            "A rule of this bot wants several approvers, so only its owner can take control or "
            "change its files."
        )


# Who a bot's people are.


def people_of(bot: Bot, role: Role = Role.READER) -> QuerySet[User]:
    """The active users who have this role on the bot, or a higher one."""
    members = Member.objects.filter(bot=bot, role__in=role.and_above)
    in_groups = User.groups.through.objects.filter(group__in=members.values("group"))
    by_name = Q(pk=bot.owner_id) | Q(pk__in=members.values("user"))
    return User.objects.filter(by_name | Q(pk__in=in_groups.values("user")), is_active=True)


def bots_under(rule: Rule, user: User) -> QuerySet[Bot]:
    """The bots that a rule reaches: any, for staff, and otherwise the user's own."""
    bots = Bot.objects.all() if user.is_staff else bots_of(user, Role.OWNER)
    reach = {"pk": rule.bot_id, "owner": rule.user_id, "owner__groups": rule.group_id}
    return bots.filter(**{name: value for name, value in reach.items() if value})


def shortfall(bots: Iterable[Bot], approvers: int) -> str:
    """Say so if one of the bots has too few people for a rule that wants this many."""
    for bot in bots if approvers > 1 else ():
        if (count := people_of(bot, Role.APPROVER).count()) < approvers:
            return (
                f"{approvers} people must allow such a call, and only {count} can approve for "
                f"{bot.name}. Its owner can add approvers under Members."
            )
    return ""


def _memberships(user: User) -> QuerySet[Member]:
    """There are none for a user who has been deactivated, even since this instance was read."""
    active = {"user": user.pk, "user__is_active": True}
    groups = User.groups.through.objects.filter(**active).values("group")
    return Member.objects.filter(Q(**active) | Q(group__in=groups))

"""Everything that waits on a person."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Q

from guests.models import BlockedHost
from turns import access
from turns.models import Approval, Bot, Connector, Role, Row, SkillProposal, Turn

KINDS = [
    "approval",
    "question",
    "secret_request",
    "egress_blocked",
    "skill_proposal",
    "sign_in_lapsed",
    "turn_failed",
]


@dataclass(frozen=True)
class InboxItem:
    kind: str
    bot: Bot
    text: str
    subject: Approval | Row | BlockedHost | SkillProposal | Connector | Turn

    @property
    def id(self) -> UUID:
        return self.subject.pk

    @property
    def created_at(self) -> datetime:
        if isinstance(self.subject, Connector) and self.subject.lapsed_at:
            return self.subject.lapsed_at
        if isinstance(self.subject, Turn) and self.subject.ended_at:
            return self.subject.ended_at
        return self.subject.created_at


def inbox_of(user: User) -> list[InboxItem]:
    """What their roles let them settle, oldest first. A bot has only so many of each."""
    answers, approves, owns = (access.bots_of(user, role) for role in Role.MEMBER.and_above)
    approvals = access.approvals_of(user, Role.APPROVER).filter(state=Approval.State.PENDING)
    approvals = approvals.exclude(settled_by=user).select_related("bot")
    theirs = Q(kind=Row.Kind.QUESTION, bot__in=answers) | Q(bot__in=owns)
    rows = Row.objects.filter(theirs, state=Row.State.OPEN)
    rows = rows.select_related("bot").prefetch_related("files")
    hosts = BlockedHost.objects.open().filter(guest__bot__in=approves).select_related("guest__bot")
    proposals = SkillProposal.objects.filter(bot__in=owns).select_related("bot")
    failed = access.turns_of(user, Role.MEMBER).filter(in_inbox=True).select_related("bot")
    items = [
        *(InboxItem("approval", one.bot, one.reason or one.tool, one) for one in approvals),
        *(InboxItem(one.kind, one.bot, one.text, one) for one in rows if one.bot),
        *(InboxItem("egress_blocked", one.guest.bot, one.host, one) for one in hosts),
        *(InboxItem("skill_proposal", one.bot, one.name, one) for one in proposals),
        *_lapsed_sign_ins(user),
        *(InboxItem("turn_failed", one.bot, one.detail, one) for one in failed),
    ]
    return sorted(items, key=lambda item: item.created_at)


def _lapsed_sign_ins(user: User) -> Iterator[InboxItem]:
    """One that no bot has holds nothing up."""
    for connector in Connector.objects.owned_by(user).filter(sign_in=Connector.SignIn.LAPSED):
        bots = connector.bots.filter(pk__in=access.bots_of(user))
        if bot := bots.order_by("created_at").first():
            text = f"Sign in to {connector.name} again. {connector.sign_in_error}"
            yield InboxItem("sign_in_lapsed", bot, text, connector)

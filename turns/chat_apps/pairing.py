"""Who a person in a chat app is, and where they hear of unattended work."""

import hashlib
import secrets
from datetime import datetime, timedelta
from typing import NamedTuple

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import Q, QuerySet
from django.utils import timezone

from turns import access
from turns.chat_apps.interface import Update
from turns.models import Bot, Chat, ChatLink, ChatPlace, Pairing, PairingCode, Role

CODE_LASTS = timedelta(minutes=10)


class Code(NamedTuple):
    code: str
    expires_at: datetime


class Reach(NamedTuple):
    """Where a person finds a bot, the chats in which they could hear from it, and their choice."""

    bot: Bot
    links: list[ChatLink]
    chats: list[Chat]
    chat: Chat | None


def require_whole_reach(user: User) -> None:
    if access.limits_of(user) != access.Limits():
        raise PermissionDenied("A paired account has all your roles, so this token is too limited.")


def make_code(user: User) -> Code:
    require_whole_reach(user)
    made = Code(secrets.token_hex(12), timezone.now() + CODE_LASTS)
    PairingCode.objects.create(digest=_digest(made.code), user=user, expires_at=made.expires_at)
    return made


def spend_code(code: str) -> User | None:
    """Return whose it was, to the first caller only."""
    codes = PairingCode.objects.filter(digest=_digest(code), expires_at__gt=timezone.now())
    found = codes.filter(user__is_active=True).first()
    return found.user if found and codes.delete()[0] else None


def pair(user: User, kind: str, update: Update) -> Pairing:
    # With its chats, so that nothing that waits for the former user is sent.
    Pairing.objects.filter(kind=kind, person=update.person).exclude(user=user).delete()
    given = {"user": user, "name": update.name[:200]}
    return Pairing.objects.update_or_create(given, kind=kind, person=update.person)[0]


def pairing_of(link: ChatLink, update: Update) -> Pairing | None:
    paired = Pairing.objects.filter(kind=link.kind, person=update.person, user__is_active=True)
    return paired.select_related("user").first()


def open_chat(link: ChatLink, pairing: Pairing, update: Update) -> Chat:
    """A person's first direct chat with a bot is their place, until they choose another."""
    given = {"pairing": pairing, "title": pairing.name}
    chat, _ = link.chats.get_or_create(address=update.address, defaults=given)
    ChatPlace.objects.get_or_create(user=pairing.user, bot=link.bot, defaults={"chat": chat})
    return chat


def choose_place(bot: Bot, chat: Chat | None, *, by: User) -> None:
    require_whole_reach(by)
    access.require_role(by, bot, Role.READER)
    if chat and not chats_of(by).filter(pk=chat.pk, link__bot=bot).exists():
        raise ValidationError({"chat": "Choose a direct chat of yours. Groups are the owner's."})
    ChatPlace.objects.update_or_create(user=by, bot=bot, defaults={"chat": chat})


def chats_of(user: User) -> QuerySet[Chat]:
    theirs = Q(pairing__user=user) | Q(pairing=None, link__bot__owner=user)
    return Chat.objects.filter(theirs, link__bot__in=access.bots_of(user))


def links_of(user: User) -> QuerySet[ChatLink]:
    links = ChatLink.objects.filter(bot__in=access.bots_of(user)).select_related("bot")
    return links.defer("tokens").order_by("bot__created_at", "created_at")


def reach_of(user: User) -> list[Reach]:
    chats = list(chats_of(user).select_related("link").defer("link__tokens"))
    chosen = set(ChatPlace.objects.filter(user=user).values_list("chat", flat=True))
    links = list(links_of(user))
    found = []
    for bot in dict.fromkeys(link.bot for link in links):
        its = [chat for chat in chats if chat.link.bot_id == bot.pk]
        place = next((chat for chat in its if chat.pk in chosen), None)
        found.append(Reach(bot, [link for link in links if link.bot == bot], its, place))
    return found


def _digest(code: str) -> str:
    return hashlib.sha256(code.encode()).hexdigest()

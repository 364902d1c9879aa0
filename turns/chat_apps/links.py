"""Linking a bot to a chat app, and saying when a link does not work."""

import json
import re
from datetime import timedelta
from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.utils import timezone

from policy.plumbing.waiting import release_connection
from turns import access
from turns.base.errors import Conflict
from turns.chat_apps.interface import Identity, ServiceError, Unavailable
from turns.chat_apps.services import SERVICES
from turns.events import outbox
from turns.events.lock import owner_lock
from turns.events.log import note_activity
from turns.models import Account, Bot, Chat, ChatLink, ChatPost, ChatUpdate, PairingCode, Role

MAX_LINKS = 8
FAILED = "chat_app_failed"
RESTORED = (
    "This server was restored from a backup. Resume this link once the server that made the "
    "backup has stopped, since only one of them may answer."
)
TAKEN = "Another bot is linked to that account. Each needs an account of its own."

State = ChatLink.State


def link_bot(bot: Bot, kind: str, *, by: User, **tokens: str) -> ChatLink:
    """New tokens for an account that the bot has already replace the old, and all else is kept."""
    access.require(by, bot, Role.OWNER)
    account, handle = _identify(kind, tokens)
    with owner_lock(bot.owner_id):
        access.require(by, bot, Role.OWNER)
        given: dict[str, Any] = {"handle": handle[:200], "tokens": json.dumps(tokens)}
        if link := bot.chat_links.filter(kind=kind, account=account).first():
            link.change(**given)
            _start_again(link)
            return link
        if bot.chat_links.count() >= MAX_LINKS:
            raise Conflict(f"A bot has at most {MAX_LINKS} chat apps.")
        try:
            with transaction.atomic():
                link = bot.chat_links.create(
                    kind=kind, account=account, last_event=_last_event(bot), **given
                )
        except IntegrityError:
            raise Conflict(TAKEN) from None
        note_activity(bot, "chat_app_linked", f"{by} linked {name_of(link)}.")
    return link


def unlink(link: ChatLink, *, by: User) -> None:
    with owner_lock(link.bot.owner_id):
        access.require(by, link.bot, Role.OWNER)
        note_activity(link.bot, "chat_app_unlinked", f"{by} unlinked {name_of(link)}.")
        link.delete()


def unlink_group(group: Chat, *, by: User) -> None:
    bot = group.link.bot
    with owner_lock(bot.owner_id):
        access.require(by, bot, Role.OWNER)
        note_activity(bot, "chat_app_unlinked", f"{by} unlinked the group {group}.")
        group.delete()


def resume(link: ChatLink, *, by: User) -> None:
    """Go on after a restore, or try a failing link again now."""
    with owner_lock(link.bot.owner_id):
        access.require(by, link.bot, Role.OWNER)
        link.refresh_from_db()
        _start_again(link)


def pause_all() -> None:
    """After a restore. The old server may still answer, and has dealt with what was waiting."""
    ChatLink.objects.update(state=State.PAUSED, error=RESTORED, holder=None)
    ChatUpdate.objects.exclude(due_at=None).update(due_at=None, content="")
    ChatPost.objects.all().delete()
    PairingCode.objects.all().delete()


def report(link: ChatLink, state: str, error: str = "", *, alerts: bool = False) -> None:
    """Record how its reader fares. With `alerts`, the owner is told too."""
    with owner_lock(link.bot.owner_id):
        mine = ChatLink.objects.filter(pk=link.pk, holder=link.holder)
        if mine.update(state=state, error=error) and alerts:
            alert(link, error)


def alert(link: ChatLink, problem: str) -> None:
    """A fault that comes and goes, as a second reader's does, is told of once an hour."""
    detail = f"{name_of(link)}: {problem}"
    hour_ago = timezone.now() - timedelta(hours=1)
    if not link.bot.activity.filter(created_at__gt=hour_ago, kind=FAILED, detail=detail).exists():
        outbox.alert(link.bot, FAILED, detail)


def name_of(link: ChatLink) -> str:
    return f"{link.handle} on {SERVICES[link.kind].label}"


def _identify(kind: str, tokens: dict[str, str]) -> Identity:
    service = SERVICES[kind]
    if unknown := tokens.keys() - service.token_fields.keys():
        raise ValidationError(dict.fromkeys(unknown, f"{service.label} takes no such token."))
    for name, (label, pattern) in service.token_fields.items():
        if not re.fullmatch(pattern, tokens.get(name, "")):
            raise ValidationError({name: f"Paste the whole {label.lower()} from {service.label}."})
    release_connection()
    try:
        return service(tokens).identify()
    except Unavailable as error:
        raise Conflict(f"{error} Try again.") from None
    except ServiceError as error:
        raise ValidationError(dict.fromkeys(tokens, str(error))) from None


def _start_again(link: ChatLink) -> None:
    now = timezone.now()
    if link.state == State.PAUSED:
        link.change(started_at=now, read_until=now, last_event=_last_event(link.bot))
    # Its reader sees that it is no longer the holder, and stops.
    link.change(state=State.CONNECTING, error="", holder=None, held_until=link.created_at)
    link.posts.filter(due_at__gt=now).update(due_at=now)


def _last_event(bot: Bot) -> int:
    return Account.objects.get(pk=bot.owner_id).last_event

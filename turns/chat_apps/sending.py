"""Empty one link's outbox: each chat's posts in order, within the service's limits."""

import logging
import time
from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.db.models import Min, QuerySet
from django.utils import timezone

from policy.plumbing.faults import fault_point
from policy.plumbing.outages import DATABASE_ERRORS, retry_database
from policy.plumbing.waiting import pause, release_connection
from turns import access
from turns.base.storage import StorageDown, file_storage
from turns.chat_apps import cards, links
from turns.chat_apps.interface import (
    MB,
    Blocked,
    Refused,
    Service,
    ServiceError,
    Throttled,
    Unavailable,
)
from turns.chat_apps.targets import page_of
from turns.events import outbox
from turns.events.lock import owner_lock
from turns.models import Attachment, Chat, ChatLink, ChatPost, Role

logger = logging.getLogger(__name__)

MAX_WAIT_SECONDS = 60
BLOCKED_SECONDS = 600
# A direct chat may have this many posts at once, before the service's pace holds.
BURST = 3
# Telegram's limit for all of an account's chats.
ANY_CHAT_SECONDS = 1 / 30
# Then a file that fails while the service is up gives way to a link, and to the posts behind it.
MAX_FILE_ATTEMPTS = 5
UNSENT = "A message could not be shown here."


def due() -> QuerySet[ChatPost]:
    """Those whose time has come, and that are first in their chats."""
    waiting = ChatPost.objects.filter(due_at__isnull=False)
    firsts = waiting.values("link", "address").annotate(first=Min("pk")).values("first")
    return ChatPost.objects.filter(pk__in=firsts, due_at__lte=timezone.now())


class Sender:
    def __init__(self, link: ChatLink, service: Service, held: QuerySet[ChatLink]) -> None:
        self.link, self.service, self.held = link, service, held
        # By the monotonic clock: when the account, and each chat that is being paced, is free.
        self.free_at = 0.0
        self.paced: dict[str, float] = {}

    def send_due(self) -> None:
        """Return when nothing can be sent just now."""
        while time.monotonic() >= self.free_at:
            its = due().filter(link=self.link).select_related("chat").order_by("pk")
            post = next(filter(self._is_free, its), None)
            if post is None or not self._is_held():
                return
            self._attempt(post)
            pause(ANY_CHAT_SECONDS)

    def _is_held(self) -> bool:
        return self.held.filter(pk=self.link.pk, held_until__gt=timezone.now()).exists()

    def _pace(self, post: ChatPost) -> tuple[float, int]:
        if post.chat and not post.chat.is_group:
            return self.service.direct_seconds, BURST
        return self.service.group_seconds, 1

    def _is_free(self, post: ChatPost) -> bool:
        seconds, burst = self._pace(post)
        return self.paced.get(post.address, 0) - (burst - 1) * seconds <= time.monotonic()

    def _count(self, post: ChatPost) -> None:
        now = time.monotonic()
        self.paced = {address: until for address, until in self.paced.items() if until > now}
        self.paced[post.address] = self.paced.get(post.address, now) + self._pace(post)[0]

    def _attempt(self, post: ChatPost) -> None:
        if not _is_wanted(post):
            _change(post, due_at=None, text="", row=None, approval=None, token="")
            return
        if not post.tried_at:
            _change(post, tried_at=timezone.now())
        try:
            message_id = self._send(post)
        except Refused as error:
            self._after_refusal(post, error)
        except (ServiceError, StorageDown) as error:
            self._put_off(post, error)
        except DATABASE_ERRORS:
            raise
        except Exception:
            logger.exception("A post to %s failed", self.link)
            self._give_up(post, Refused("Botsite hit a fault of its own. Its log has more."))
        else:
            fault_point("sent")
            retry_database(lambda: _record_sent(post, message_id))
        finally:
            self._count(post)

    def _send(self, post: ChatPost) -> str:
        if post.file:
            self._upload(post, post.file)
            return ""
        message = cards.message_of(post)
        release_connection()
        if not post.message_id:
            return self.service.send(post.address, post.thread, message)
        with suppress(Refused):  # It has not changed, or someone has deleted it.
            self.service.edit(post.address, post.message_id, message)
        return post.message_id

    def _upload(self, post: ChatPost, attachment: Attachment) -> None:
        if attachment.size > (most := self.service.max_upload_bytes):
            raise Refused(f"It is too large: {self.service.label} takes at most {most // MB} MB.")
        try:
            with file_storage(), attachment.file.open("rb") as file:
                self.service.upload(post.address, post.thread, attachment.name, file)
        except FileNotFoundError:
            raise Refused("The server no longer has it.") from None

    def _after_refusal(self, post: ChatPost, error: Refused) -> None:
        """If the account itself is refused too, as by a proxy, the fault is not this post's."""
        release_connection()
        try:
            self.service.identify()
        except ServiceError as fault:
            self._put_off(post, fault)
        else:
            self._give_up(post, error)

    def _give_up(self, post: ChatPost, error: Exception) -> None:
        """The chat gets a link to the console in its place, and the posts behind it go on."""
        if post.text.startswith(UNSENT) or post.message_id or not post.chat:
            _change(post, due_at=None)
            return
        what = f"{UNSENT} It is the file {post.file}." if post.file else UNSENT
        plain = {"file": None, "row": None, "approval": None, "token": "", "attempts": 0}
        _change(post, text=f"{what} {error}", page=page_of(self.link), **plain)

    def _put_off(self, post: ChatPost, error: Exception) -> None:
        seconds: float = min(2**post.attempts, MAX_WAIT_SECONDS)
        if isinstance(error, Throttled):
            seconds = error.seconds
            self.free_at = time.monotonic() + seconds
        elif isinstance(error, Blocked):
            if not post.chat:
                _change(post, due_at=None)
                return
            seconds = BLOCKED_SECONDS
        elif post.file and post.attempts >= MAX_FILE_ATTEMPTS and not post.link.error:
            self._give_up(post, error)
            return
        attempts = min(post.attempts + (not isinstance(error, Throttled)), 100)
        # A question that did not go has not been asked, so what is written meanwhile is no answer.
        tried_at = post.tried_at if post.message_id else None
        due_at = timezone.now() + timedelta(seconds=seconds)
        _change(post, attempts=attempts, due_at=due_at, tried_at=tried_at)
        if post.chat and post.chat.error != str(error):
            self._report(post.chat, error)

    def _report(self, chat: Chat, error: Exception) -> None:
        bot = self.link.bot
        with owner_lock(bot.owner_id):
            chat.change(error=str(error))
            if isinstance(error, Unavailable | StorageDown):
                return
            where = chat.pairing.user if chat.pairing else chat
            problem = f"Messages to {where} are waiting. {error}"
            links.alert(self.link, problem)
            if chat.pairing and chat.pairing.user_id != bot.owner_id:
                outbox.tell_owner(chat.pairing.user_id, links.FAILED, problem, bot, "/account/")


def _is_wanted(post: ChatPost) -> bool:
    if post.role and not (post.user and access.may(post.user, post.link.bot, Role(post.role))):
        return False
    return bool(post.message_id) or cards.is_open(post)


def _change(post: ChatPost, **fields: Any) -> None:
    ChatPost.objects.filter(pk=post.pk).update(**fields)


def _record_sent(post: ChatPost, message_id: str) -> None:
    # Only a card is needed again, for its edits.
    done = {"message_id": message_id, "attempts": 0, "text": post.text if post.token else ""}
    if not ChatPost.objects.filter(pk=post.pk, version=post.version).update(**done, due_at=None):
        _change(post, **done)
    if post.chat and post.chat.error:
        post.chat.change(error="")

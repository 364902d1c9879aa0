"""Take one link's stored updates. Each has its effect in the transaction that marks it as taken."""

import logging
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import timedelta

from django.core.exceptions import ObjectDoesNotExist, PermissionDenied, ValidationError
from django.core.files import File
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone
from pydantic import TypeAdapter

from guests.errors import TooLarge
from policy.plumbing.faults import fault_point
from policy.plumbing.outages import DATABASE_ERRORS
from policy.plumbing.waiting import release_connection
from turns.actions import attachments
from turns.base.errors import Conflict
from turns.base.storage import StorageDown
from turns.base.text import to_json
from turns.chat_apps.conversation import Exchange
from turns.chat_apps.interface import Refused, RemoteFile, Service, ServiceError, Update
from turns.events.lock import owner_lock
from turns.models import Attachment, ChatLink, ChatUpdate, Row

logger = logging.getLogger(__name__)

MAX_WAIT_SECONDS = 60
# About an hour. Then the sender is told which file did not come.
MAX_FILE_ATTEMPTS = 64
MAX_FAULTS = 3
LOOKED_AT = 100
REFUSALS = ValidationError, PermissionDenied, Conflict, TooLarge, ObjectDoesNotExist
UPDATES = TypeAdapter(Update)


def store(link: ChatLink, updates: Sequence[Update]) -> None:
    records = [
        ChatUpdate(
            link=link,
            key=one.key,
            address=one.address,
            thread=one.thread,
            message_id=one.message_id,
            content=to_json(asdict(one)),
        )
        for one in updates
    ]
    ChatUpdate.objects.bulk_create(records, ignore_conflicts=True)
    fault_point("received")


def waiting() -> QuerySet[ChatUpdate]:
    asks = Row.objects.blocking().filter(bot=OuterRef("link__bot"))
    return ChatUpdate.objects.filter(Q(is_held=False) | ~Exists(asks), due_at__isnull=False)


def take_due(held: QuerySet[ChatLink], service: Service) -> None:
    """`held` is the link, for as long as this beat has it."""
    while link := held.select_related("bot__guest").first():
        if not (record := _next_of(link)):
            return
        try:
            _take(link, service, record)
        except DATABASE_ERRORS:
            raise
        except (ServiceError, StorageDown):
            _put_off(record)
        except Exception:
            logger.exception("An update from %s could not be taken", link)
            if record.attempts < MAX_FAULTS:
                _put_off(record)
            else:
                _take(link, service, record, "Botsite hit a fault of its own. Its log has more.")


def _next_of(link: ChatLink) -> ChatUpdate | None:
    """A chat's messages wait behind one whose file is slow to come. Presses and commands do not."""
    stalled = set()
    for record in waiting().filter(link=link).order_by("pk")[:LOOKED_AT]:
        if record.due_at and record.due_at > timezone.now():
            stalled.add(record.address)
        elif record.address not in stalled or not _content_of(record).is_message:
            return record
    return None


def _content_of(record: ChatUpdate) -> Update:
    if not record.content:  # It was lost with a vault key.
        return Update(record.key, "", "", record.address, is_direct=False)
    return UPDATES.validate_json(record.content)


def _put_off(record: ChatUpdate) -> None:
    wait = timedelta(seconds=min(2**record.attempts, MAX_WAIT_SECONDS))
    untaken = ChatUpdate.objects.filter(pk=record.pk).exclude(due_at=None)
    untaken.update(attempts=record.attempts + 1, due_at=timezone.now() + wait)


def _take(link: ChatLink, service: Service, record: ChatUpdate, fault: str = "") -> None:
    update = _content_of(record)
    wanted = update.files and not fault and Exchange(link, record, update).takes_files()
    files, missing = _fetch(service, record, update.files if wanted else [])
    with owner_lock(link.bot.owner_id):
        untaken = ChatUpdate.objects.filter(pk=record.pk).exclude(due_at=None)
        if not untaken.update(due_at=None, content="", is_held=False):
            return
        # Roles are read under the lock, since a download takes time.
        exchange = Exchange(link, record, update)
        try:
            with transaction.atomic():
                if fault:
                    raise Conflict(fault)
                exchange.handle(files, missing)
        except REFUSALS as error:
            exchange = Exchange(link, record, update)
            exchange.refuse(_words_of(error))
    if update.press:
        release_connection()
        with suppress(ServiceError):  # It may be too late to answer. The card tells too.
            service.answer_press(update, exchange.answer, is_refusal=exchange.is_refused)


def _words_of(error: Exception) -> str:
    if isinstance(error, ObjectDoesNotExist):
        return "You have no role on this bot. Ask its owner to share it with you."
    return " ".join(error.messages) if isinstance(error, ValidationError) else str(error)


def _fetch(
    service: Service, record: ChatUpdate, files: list[RemoteFile]
) -> tuple[list[Attachment], list[str]]:
    """Return the files that came, and a sentence on each that never will."""
    stored: list[Attachment] = []
    missing = []
    release_connection()
    for file in files:
        try:
            if len(stored) == attachments.MAX_FILES:
                raise Refused(f"A message has at most {attachments.MAX_FILES} files.")
            if file.size > service.max_download_bytes:
                raise service.too_large()
            with tempfile.TemporaryFile() as copy:
                service.download(file, copy)
                copy.seek(0)
                stored.append(attachments.store(File(copy), file.name))
        except ServiceError as error:
            if not isinstance(error, Refused) and record.attempts < MAX_FILE_ATTEMPTS:
                raise
            missing.append(f"The file {file.name[:200]} did not come. {error}")
    return stored, missing

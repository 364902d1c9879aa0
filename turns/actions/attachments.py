"""Files that rows carry, in both directions."""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import PurePosixPath
from uuid import UUID

from django.conf import settings
from django.core.files import File
from django.db.models import Sum

from guests import files
from guests.models import Guest, Provider
from policy.plumbing.waiting import Check
from turns.base.errors import CallFailed
from turns.base.storage import file_storage
from turns.base.text import storable
from turns.models import Attachment, Bot, Row
from turns.models.files import inbox_paths

MB = 2**20
MAX_BYTES = 100 * MB
MAX_FILES = 20
# With a number added, a name still fits in a file system's 255 bytes.
STEM_BYTES, SUFFIX_BYTES = 200, 20


def store(file: File, name: str) -> Attachment:
    """Keep the file. It belongs to nothing until `attach` gives it a row."""
    attachment = Attachment(name=_plain_name(name), size=file.size)
    with file_storage():
        attachment.file.save(attachment.id.hex, file, save=False)
    attachment.save(force_insert=True)
    return attachment


def fetch(bot: Bot, paths: Sequence[str], check: Check) -> list[Attachment]:
    """Copy files out of the bot's computer, all or none. They count toward its limit on files."""
    with ExitStack() as cleanup:
        copies = [File(cleanup.enter_context(tempfile.TemporaryFile())) for _ in paths]
        total_bytes = 0
        for path, copy in zip(paths, copies, strict=True):
            total_bytes += files.download(bot.guest, path, copy, max_bytes=MAX_BYTES, check=check)
            _require_room(bot, total_bytes)
            copy.seek(0)
        return list(map(store, copies, paths))


def discard(attachment: Attachment) -> None:
    """Take the file off its row, so that it no longer counts. Beat then removes it."""
    row = attachment.row
    attachment.change(row=None, undelivered=False)
    if row:
        _count_sent(row.bot_id)


def _require_room(bot: Bot, more_bytes: int) -> None:
    guest = Guest.objects.get(pk=bot.guest_id)
    home_mb = guest.used_mb if guest.provider == Provider.SANDBOX else 0
    if home_mb + (_sent_bytes(bot.pk) + more_bytes) / MB > settings.GUEST_DISK_MB:
        raise CallFailed(
            f"This was not sent: your files ({home_mb:,} MB) and those that you have sent "
            f"({guest.sent_mb:,} MB) would pass their limit of {settings.GUEST_DISK_MB:,} MB."
        )


def _sent_bytes(bot_id: UUID | None) -> int:
    sent = Attachment.objects.filter(row__bot=bot_id).exclude(row__kind=Row.Kind.USER)
    return int(sent.aggregate(total=Sum("size", default=0))["total"])


def _count_sent(bot_id: UUID | None) -> None:
    Guest.objects.filter(bot=bot_id).update(sent_mb=_sent_bytes(bot_id) // MB)


def attach(row: Row, attachments: Sequence[Attachment]) -> None:
    for attachment in attachments:
        if row.kind == Row.Kind.USER:
            attachment.change(row=row, path=_inbox_path(row, attachment.name), undelivered=True)
        else:
            attachment.change(row=row)
    if attachments and row.kind != Row.Kind.USER:
        _count_sent(row.bot_id)


def _plain_name(path: str) -> str:
    name = PurePosixPath("".join(c if c.isprintable() else "_" for c in storable(path)))
    stem = name.stem.encode()[:STEM_BYTES].decode(errors="ignore")
    suffix = name.suffix.encode()[:SUFFIX_BYTES].decode(errors="ignore")
    return stem + suffix if name.name.strip(". ") else "file"


def _inbox_path(row: Row, name: str) -> str:
    """A second file of one name must not replace the first."""
    sent = Attachment.objects.filter(row__bot=row.bot)
    return next(path for path in inbox_paths(name) if not sent.filter(path=path).exists())

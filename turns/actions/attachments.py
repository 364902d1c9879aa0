"""Files that rows carry, in both directions."""

import tempfile
from collections.abc import Sequence
from itertools import count
from pathlib import PurePosixPath

from django.core.files import File

from guests import files
from guests.models import Guest
from policy.plumbing.waiting import Check, release_connection
from turns.base.text import storable
from turns.models import Attachment, Row

MAX_BYTES = 100 * 2**20
MAX_FILES = 20
# With a number added, a name still fits in a file system's 255 bytes.
STEM_BYTES, SUFFIX_BYTES = 200, 20


def store(file: File, name: str) -> Attachment:
    """Keep the file. It belongs to nothing until `attach` gives it a row."""
    attachment = Attachment(name=_plain_name(name), size=file.size)
    release_connection()
    attachment.file.save(attachment.id.hex, file, save=False)
    attachment.save(force_insert=True)
    return attachment


def fetch(guest: Guest, path: str, check: Check) -> Attachment:
    with tempfile.TemporaryFile() as copy:
        files.download(guest, path, copy, max_bytes=MAX_BYTES, check=check)
        copy.seek(0)
        return store(File(copy), path)


def attach(row: Row, attachments: Sequence[Attachment]) -> None:
    for attachment in attachments:
        if row.kind == Row.Kind.USER:
            attachment.change(row=row, path=_inbox_path(row, attachment.name), undelivered=True)
        else:
            attachment.change(row=row)


def _plain_name(path: str) -> str:
    name = PurePosixPath("".join(c if c.isprintable() else "_" for c in storable(path)))
    stem = name.stem.encode()[:STEM_BYTES].decode(errors="ignore")
    suffix = name.suffix.encode()[:SUFFIX_BYTES].decode(errors="ignore")
    return stem + suffix if name.name.strip(". ") else "file"


def _inbox_path(row: Row, name: str) -> str:
    """A second file of one name must not replace the first."""
    parts, sent = PurePosixPath(name), Attachment.objects.filter(row__bot=row.bot)
    names = (f"{parts.stem}-{number}{parts.suffix}" if number > 1 else name for number in count(1))
    paths = (f"~/Inbox/{name}" for name in names)
    return next(path for path in paths if not sent.filter(path=path).exists())

"""Results too large for a context, kept where the bot can come back to them."""

import logging

from django.core.files.base import ContentFile
from django.db import connection

from turns.base.storage import StorageDown, file_storage
from turns.context.limits import MAX_RESULT_CHARS
from turns.models import Artifact, Bot

logger = logging.getLogger(__name__)

MAX_BYTES = 64 * 2**20


def store(bot: Bot, data: bytes, media_type: str = "text/plain") -> Artifact:
    artifact = Artifact(bot=bot, media_type=media_type, unfiled=data[:MAX_BYTES])
    # A transaction must not wait on file storage, so there the content stays in the row for now.
    if not connection.in_atomic_block:
        try:
            _write_file(artifact)
        except StorageDown as error:
            logger.warning("File storage failed, so an artifact waits in the database: %s", error)
    artifact.save(force_insert=True)
    return artifact


def file_waiting() -> None:
    """Move to file storage the artifacts whose content is still in the database."""
    waiting = Artifact.objects.filter(file="").exclude(bot=None)
    while artifact := waiting.order_by("created_at").first():
        _write_file(artifact)
        if not waiting.filter(pk=artifact.pk).update(file=artifact.file.name, unfiled=None):
            _discard_copy(artifact)


def _write_file(artifact: Artifact) -> None:
    with file_storage():
        artifact.file.save(artifact.id, ContentFile(bytes(artifact.unfiled or b"")), save=False)
    artifact.unfiled = None


def _discard_copy(artifact: Artifact) -> None:
    """It was filed by another beat or deleted meanwhile. A bucket gives both copies one name."""
    if not Artifact.objects.filter(pk=artifact.pk, file=artifact.file.name).exists():
        artifact.file.delete(save=False)


def content_of(artifact: Artifact) -> bytes:
    if not artifact.file:
        return bytes(artifact.unfiled or b"")
    with file_storage(), artifact.file.open("rb") as file:
        return bytes(file.read())


def set_aside(
    bot: Bot, text: str, chars: int = MAX_RESULT_CHARS, what: str = "result"
) -> tuple[Artifact, str]:
    """Store a text longer than `chars`, and return with it what the model gets in its place."""
    data = text.encode()
    artifact = store(bot, data)
    cut = ""
    if len(data) > MAX_BYTES:
        text, cut = data[:MAX_BYTES].decode(errors="ignore"), " It was cut at 64 MB."
    head, tail = text[: chars // 4], text[-(chars // 4) :]
    lines = text.count("\n") + 1
    return artifact, (
        f"The {what} has {len(text):,} characters in {lines:,} lines, and is stored as "
        f"{artifact.id}.{cut} Use read_artifact or grep_artifact for the rest.\n"
        f"--- It begins:\n{head}\n--- It ends:\n{tail}"
    )

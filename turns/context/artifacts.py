"""Results too large for a context, kept where the bot can come back to them."""

from django.core.files.base import ContentFile

from policy.plumbing.waiting import release_connection
from turns.models import Artifact, Bot

INLINE_CHARS = 8000
PREVIEW_CHARS = 2000
MAX_BYTES = 64 * 2**20


def store(bot: Bot, data: bytes, media_type: str = "text/plain") -> Artifact:
    artifact = Artifact(bot=bot, media_type=media_type)
    release_connection()
    artifact.file.save(artifact.id, ContentFile(data[:MAX_BYTES]), save=False)
    artifact.save(force_insert=True)
    return artifact


def content_of(artifact: Artifact) -> bytes:
    release_connection()
    with artifact.file.open("rb") as file:
        return bytes(file.read())


def set_aside(bot: Bot, text: str) -> tuple[Artifact, str]:
    """Store a long result, and return with it what the model gets in its place."""
    data = text.encode()
    artifact = store(bot, data)
    cut = ""
    if len(data) > MAX_BYTES:
        text, cut = data[:MAX_BYTES].decode(errors="ignore"), " It was cut at 64 MB."
    head, tail = text[:PREVIEW_CHARS], text[-PREVIEW_CHARS:]
    lines = text.count("\n") + 1
    return artifact, (
        f"The result has {len(text):,} characters in {lines:,} lines, and is stored as "
        f"{artifact.id}.{cut} Use read_artifact or grep_artifact for the rest.\n"
        f"--- It begins:\n{head}\n--- It ends:\n{tail}"
    )

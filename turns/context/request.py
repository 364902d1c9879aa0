"""The planner's request."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from turns.base import prompts
from turns.context import artifacts
from turns.llm.request import Picture, Request, preamble_of
from turns.models import Artifact, Context, Entry, Turn


def preamble(turn: Turn, tools: Sequence[dict[str, Any]]) -> str:
    """Return all that comes before the messages. It holds nothing that changes by itself."""
    system = prompts.render(turn.traits.prompt, bot=turn.bot, guest=turn.bot.guest, kind=turn.kind)
    return preamble_of(system, tools)


def for_planner(context: Context, entries: Sequence[Entry], max_tokens: int) -> Request:
    return Request(context.preamble, entries, max_tokens, _picture, cacheable=True)


def _picture(artifact_id: str) -> Picture | None:
    try:
        return _stored_picture(artifact_id)
    except (Artifact.DoesNotExist, FileNotFoundError):
        return None


@lru_cache(maxsize=32)
def _stored_picture(artifact_id: str) -> Picture:
    artifact = Artifact.objects.get(pk=artifact_id)
    return Picture.of(artifacts.content_of(artifact), artifact.media_type)

"""The planner's request, joined from stored JSON so that no round parses the whole transcript."""

import base64
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any

from django.conf import settings

from turns.base import prompts
from turns.base.text import to_json
from turns.context import artifacts
from turns.context.transcript import Block, Item, Kind
from turns.models import Artifact, Turn

CACHED = {"cache_control": {"type": "ephemeral"}}
ROLES = {True: "assistant", False: "user"}


def model_of(turn: Turn) -> str:
    return turn.bot.model or str(settings.MODEL)


def preamble(turn: Turn, tools: Sequence[dict[str, Any]]) -> str:
    """Return all that comes before the messages. It holds nothing that changes by itself."""
    system = prompts.render(turn.role.prompt, bot=turn.bot, guest=turn.bot.guest, kind=turn.kind)
    return to_json(
        {
            "model": model_of(turn),
            "tools": list(tools),
            "system": [{"type": "text", "text": system, **CACHED}],
        }
    )


def body(preamble: str, items: Sequence[Item], max_tokens: int) -> bytes:
    items = [item.mapped(_with_picture) if item.pictures else item for item in items]
    # The cache looks back only 20 blocks from the request's end, which a reply of many calls
    # outruns. A second marker, where the previous request ended, always finds it.
    reply = Kind.REPLY.value
    spoke = [item.kind == reply for item in items]
    inner = [item.content[1:-1] for item in items]
    if any(spoke):
        before = len(items) - spoke[::-1].index(True) - 2
        *blocks, last = items[before].blocks
        inner[before] = to_json([*blocks, last | CACHED])[1:-1]
    messages = ",".join(
        f'{{"role":"{ROLES[is_reply]}","content":[{",".join(map(itemgetter(1), group))}]}}'
        for is_reply, group in groupby(zip(spoke, inner, strict=True), itemgetter(0))
    )
    options = to_json({"max_tokens": max_tokens, "stream": True, **CACHED})
    return f'{preamble[:-1]},{options[1:-1]},"messages":[{messages}]}}'.encode()


def _with_picture(block: Block) -> Block:
    if block["type"] != "image":
        return block
    try:
        return {"type": "image", "source": _source(block["artifact"])}
    except (Artifact.DoesNotExist, FileNotFoundError):
        return {"type": "text", "text": "(The picture is no longer stored.)"}


@lru_cache(maxsize=32)
def _source(artifact_id: str) -> dict[str, str]:
    artifact = Artifact.objects.get(pk=artifact_id)
    data = base64.b64encode(artifacts.content_of(artifact)).decode()
    return {"type": "base64", "media_type": artifact.media_type, "data": data}

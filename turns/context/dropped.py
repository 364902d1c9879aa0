"""Keep what a rewrite takes out of a context, for `recall` to search.

What is stored elsewhere is left out: rows, reports, memory and skills. Deleting one of those must
leave no copy here.
"""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

from turns.base.text import storable
from turns.context import forgetting
from turns.context.transcript import Kind
from turns.models import Bot, DroppedText, Entry
from turns.models.dropped import MAX_LABEL_CHARS

# Their calls and results repeat rows, memory or skills, or read logs that do.
REPEATING_TOOLS = (
    *("send_to_user", "ask_user", "secret_request", "update_memory", "skill"),
    *("recall", "read_artifact", "grep_artifact"),
)
# The requests that are not rows, by their cues.
REQUESTS = {"[routine]": "what started a routine's run", "[agent]": "a colleague's message"}
# How prompts/channel.md starts. It follows a message in a channel, which is a row.
IN_A_CHANNEL = "\n[server] That was written in the channel"
IN_MEMORY = "(an entry of your memory)"
BATCH_ROWS = 100


def keep(bot: Bot, entries: Sequence[Entry]) -> None:
    turns = bot.turns.filter(pk__in={entry.turn_id for entry in entries})
    times = dict(turns.values_list("pk", "ended_at"))
    memories = bot.memory.values_list("text", flat=True)
    texts = [
        DroppedText(bot=bot, **fields)
        for fields in fields_of(entries, memories, times, timezone.now())
    ]
    DroppedText.objects.bulk_create(texts, BATCH_ROWS, ignore_conflicts=True)


def fields_of(
    entries: Sequence[Entry],
    memories: Iterable[str],
    turn_ends: dict[Any, datetime | None],
    now: datetime,
) -> Iterator[dict[str, Any]]:
    """An entry has no date, so each text gets the time at which its turn ended, or else `now`."""
    found = list(_texts_in(entries))
    remembered = {*memories, *forgetting.memories_in(entries)}
    # In one pass, since a bot may have thousands of memories. No stored text holds NUL.
    joined = "\0".join(text for _, _, text in found)
    texts = forgetting.without_quotes(joined, remembered, IN_MEMORY).split("\0")
    for place, ((turn_id, label, _), text) in enumerate(zip(found, texts, strict=False)):
        yield {
            "label": label,
            "text": text,
            "digest": hashlib.sha256(f"{label}\n{text}".encode()).hexdigest(),
            "created_at": (turn_ends.get(turn_id) or now) + timedelta(microseconds=place),
        }


def _texts_in(entries: Sequence[Entry]) -> Iterator[tuple[Any, str, str]]:
    """Yield the turn, the label and the text of each part that is worth keeping."""
    turn_id = next((entry.turn_id for entry in entries if entry.turn_id), None)
    tools: dict[str, str] = {}
    for entry in entries:
        turn_id = entry.turn_id or turn_id
        for part in entry.parts:
            text = part.get("text", "")
            if part["type"] == "call":
                tools[part["id"]] = part["name"]
                label = f"your call of {part['name']}"
                text = "\n".join(f"{name}: {value}" for name, value in part["arguments"].items())
            elif part["type"] == "result":
                name = tools.get(part["id"], "a call")
                label = "" if name == "task" else f"result of {name}"  # That is a report.
            else:
                label = _label_of(entry.kind, text)
            if label and text.strip() and tools.get(part.get("id", "")) not in REPEATING_TOOLS:
                # A model can make up any name for a tool.
                yield turn_id, storable(label)[:MAX_LABEL_CHARS], storable(text)


def _label_of(kind: str, text: str) -> str:
    if kind == Kind.REPLY:
        return "your own prose"
    if kind != Kind.REQUEST or IN_A_CHANNEL in text:
        return ""
    return REQUESTS.get(text.partition(" ")[0], "")

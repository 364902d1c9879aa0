"""Take deleted memories out of a context."""

import re
from collections.abc import Iterable, Iterator
from functools import partial

from turns.context import transcript
from turns.context.briefings import MEMORY_HEADINGS, NOTHING
from turns.context.transcript import Kind
from turns.models import Bot, Context, Entry, Memory
from turns.models.context import Part

TOOL = "update_memory"
DELETED = "(no longer in your memory)"
# A shorter text could be there by chance.
MIN_QUOTE_CHARS = 8
# How `recall` shows a memory: a heading, and then its text or a stretch of it, quoted.
RECALLED = re.compile(r"(?m)^(?P<heading>[^>\n]*, your memory \(\w+\), id .*)(?P<text>(?:\n>.*)+)")


def drop_deleted(bot: Bot, context: Context) -> None:
    """Drop all briefings on memory if any is out of date. The caller then briefs afresh."""
    entries = transcript.load(context.pk)
    listed, recalled = memories_in(entries), _recalled_in(entries)
    if not (listed or recalled):
        return
    live = {_plain(text) for text in bot.memory.live().values_list("text", flat=True)}
    gone = (listed - live) | {one for one in recalled if not any(one in text for text in live)}
    if not gone:
        return
    kept = [transcript.without_reasoning(entry) for entry in entries if not _tier_of(entry)]
    scrubbed = [transcript.mapped(one, partial(_scrub, one.kind, gone)) for one in kept]
    transcript.replace(context.pk, scrubbed)
    headings = MEMORY_HEADINGS.values()
    context.briefed = {key: told for key, told in context.briefed.items() if key not in headings}


def memories_in(entries: Iterable[Entry]) -> set[str]:
    """Return each memory that the entries list or write, in lower case."""
    return {_plain(text) for entry in entries for text in _memories_in(entry)} - {"", DELETED}


def without_quotes(text: str, memories: Iterable[str], stand_in: str = DELETED) -> str:
    """Replace each memory that the text quotes, whatever its case and spacing."""
    plain = _plain(text)
    # A sentence is often quoted without its full stop. Longest first, since one may hold another.
    for memory in sorted((_plain(one).rstrip(".") for one in memories), key=len, reverse=True):
        if len(memory) >= MIN_QUOTE_CHARS and memory in plain:
            quote = r"\s+".join(map(re.escape, memory.split()))
            text = re.sub(quote, stand_in, text, flags=re.IGNORECASE)
    return text


def _tier_of(entry: Entry) -> str | None:
    """For a briefing on memory, return which tier it lists."""
    if entry.kind != Kind.BRIEFING:
        return None
    text = entry.parts[0]["text"]
    return next((tier for tier, start in MEMORY_HEADINGS.items() if text.startswith(start)), None)


def _memories_in(entry: Entry) -> Iterator[str]:
    if tier := _tier_of(entry):
        for point in entry.parts[0]["text"].split("\n- ")[1:]:
            if point != NOTHING:
                yield point.partition(": ")[2] if tier == Memory.Tier.LOG else point
    elif entry.kind == Kind.REPLY and TOOL in entry.content:
        yield from (_remembered_by(part) for part in entry.parts)


def _recalled_in(entries: Iterable[Entry]) -> set[str]:
    results = (
        one for one in entries if one.kind == Kind.RESULTS and "your memory (" in one.content
    )
    texts = (part.get("text", "") for entry in results for part in entry.parts)
    return {_excerpt_of(hit) for text in texts for hit in RECALLED.finditer(text)} - {"", DELETED}


def _excerpt_of(hit: re.Match[str]) -> str:
    return _plain(hit["text"].replace("\n>", " ")).strip("… ")


def _remembered_by(part: Part) -> str:
    is_write = part["type"] == "call" and part["name"] == TOOL
    return str(part["arguments"].get("text", "")) if is_write else ""


def _scrub(kind: str, gone: set[str], part: Part) -> Part:
    if part["type"] == "call" and part["name"] == TOOL:
        replaced = _plain(str(part["arguments"].get("replaces", "")))
        if replaced and any(replaced in text for text in gone):
            part["arguments"]["replaces"] = DELETED
    if _plain(_remembered_by(part)) in gone:
        part["arguments"]["text"] = DELETED
    elif part["type"] == "call" and part["name"] == "save_note" and "text" in part["arguments"]:
        part["arguments"]["text"] = without_quotes(str(part["arguments"]["text"]), gone)
    elif part["type"] == "text" and kind in (Kind.SUMMARY, Kind.REPLY):
        part["text"] = without_quotes(part["text"], gone)
    elif part["type"] == "result":
        part["text"] = RECALLED.sub(partial(_unless_gone, gone), part["text"])
    return part


def _unless_gone(gone: set[str], hit: re.Match[str]) -> str:
    return f"{hit['heading']}\n> {DELETED}" if _excerpt_of(hit) in gone else hit[0]


def _plain(text: str) -> str:
    return " ".join(text.lower().split())

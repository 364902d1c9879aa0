"""A context's entries: appending them, and reading them back."""

import threading
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from uuid import UUID

from django.db import transaction

from turns.base import prepared
from turns.base.text import to_json
from turns.models import Call, Entry
from turns.models.context import Part

Kind = Entry.Kind

# Of the contexts that one process keeps. Each takes about as much again, written out for a model.
MAX_KEPT_CHARS = 32_000_000
# What an entry costs in memory, besides its text.
ENTRY_CHARS = 500
STORED = "kind", "content", "pictures", "turn_id"
FROM_ID = (
    "SELECT id, kind, content, pictures, turn_id FROM turns_entry "
    "WHERE context_id = %s AND id >= %s ORDER BY id"
)
PREVIOUS_ID = (
    "(SELECT max(one.id) FROM turns_entry AS one "
    "WHERE one.context_id = turns_entry.context_id AND one.id < turns_entry.id)"
)


class _Cache:
    """The contexts that this process read last. Threads share the entries, and change none."""

    def __init__(self) -> None:
        self._contexts: dict[int, tuple[list[Entry], int]] = {}
        self._chars = 0
        self._lock = threading.Lock()

    def get(self, context_id: int) -> tuple[list[Entry], int]:
        return self._contexts.get(context_id, ([], 0))

    def put(self, context_id: int, entries: list[Entry], chars: int) -> None:
        with self._lock:
            self._chars += chars - self._contexts.pop(context_id, ([], 0))[1]
            self._contexts[context_id] = entries, chars
            while self._chars > MAX_KEPT_CHARS:
                self._chars -= self._contexts.pop(next(iter(self._contexts)))[1]

    def extend(self, entry: Entry, previous_id: int | None) -> None:
        """Add an entry that was just stored, if the one before it is the last that is kept."""
        entries, chars = self.get(entry.context_id)
        if entries and entries[-1].pk == previous_id:
            self.put(entry.context_id, [*entries, entry], chars + len(entry.content) + ENTRY_CHARS)


_cache = _Cache()


def load(context_id: int, last_id: int | None = None) -> list[Entry]:
    """Return the context's entries, reading only those that this process has not seen.

    Entries are appended or all replaced, and no id is used twice. So if the last one that was
    seen is still stored, all before it are too. A caller that knows the id of the last one can
    save the query.
    """
    known, chars = _cache.get(context_id)
    if known and known[-1].pk == last_id:
        return list(known)
    rows = prepared.fetch(FROM_ID, [context_id, known[-1].pk if known else 0])
    if known and rows and (rows[0][0], rows[0][2]) == (known[-1].pk, known[-1].content):
        del rows[0]
    elif known:
        known, chars, rows = [], 0, prepared.fetch(FROM_ID, [context_id, 0])
    new = [
        Entry(id=pk, kind=kind, content=text, pictures=pictures, turn_id=turn and UUID(str(turn)))
        for pk, kind, text, pictures, turn in rows
    ]
    entries = known + new
    chars += sum(len(entry.content) + ENTRY_CHARS for entry in new)
    # What a transaction reads may yet be rolled back.
    transaction.on_commit(partial(_cache.put, context_id, entries, chars))
    return list(entries)


def append(context_id: int, entries: Iterable[Entry]) -> None:
    prepared.run(*(appending(context_id, entry) for entry in entries))


def appending(context_id: int, given: Entry) -> prepared.Write:
    # A copy, since the one that is given may be in the cache.
    entry = Entry(context_id=context_id, **{name: getattr(given, name) for name in STORED})

    def keep(entry_id: int, previous_id: int | None) -> None:
        entry.pk = entry_id
        transaction.on_commit(partial(_cache.extend, entry, previous_id))

    return prepared.insert(entry).returns(("id", PREVIOUS_ID), keep)


def replace(context_id: int, entries: Iterable[Entry]) -> None:
    """The only way to change or remove an entry, since `load` relies on that."""
    Entry.objects.filter(context_id=context_id).delete()
    append(context_id, entries)


def mapped(entry: Entry, change: Callable[[Part], Part]) -> Entry:
    return Entry.of(entry.kind, [change(part) for part in entry.parts], entry.turn_id)


def without_reasoning(entry: Entry) -> Entry:
    """Reasoning is signed along with all that came before it, and serves only its own model."""
    if not has_reasoning([entry]):
        return entry
    parts = [_without(part, "private") for part in entry.parts if part["type"] != "private"]
    return Entry.of(entry.kind, parts, entry.turn_id)


def has_reasoning(entries: Iterable[Entry]) -> bool:
    replies = (one for one in entries if one.kind == Kind.REPLY and '"private"' in one.content)
    return any("private" in part for reply in replies for part in reply.parts)


def without_pictures(entry: Entry, why: str = "") -> Entry:
    def change(part: Part) -> Part:
        if "picture" not in part:
            return part
        return _without(part, "picture") | {"text": f"{part['text']}\n{why}".rstrip()}

    return mapped(entry, change) if entry.pictures else entry


def _without(part: Part, key: str) -> Part:
    return {name: value for name, value in part.items() if name != key}


def strip_reasoning(context_id: int) -> None:
    if has_reasoning(entries := load(context_id)):
        replace(context_id, map(without_reasoning, entries))


def strip_pictures(context_id: int, why: str = "") -> None:
    """The reasoning goes too, since it no longer follows what it was signed with."""
    replace(context_id, [without_pictures(without_reasoning(one), why) for one in load(context_id)])


def results_of(calls: Iterable[Call]) -> Entry:
    parts = []
    for call in calls:
        part: Part = {"type": "result", "id": call.use_id, "text": call.result}
        if call.picture:
            part["picture"] = call.picture
        if call.state == Call.State.FAILED:
            part["failed"] = True
        parts.append(part)
    return Entry.of(Kind.RESULTS, parts)


def chars_of(entries: Sequence[Entry]) -> int:
    return sum(entry.chars for entry in entries)


def as_text(entries: Iterable[Entry]) -> str:
    """Write entries out for a reader: the summariser, or the bot looking back."""
    lines = []
    for entry in entries:
        for part in entry.parts:
            if part["type"] == "call":
                lines.append(f"CALL {part['name']} {to_json(part['arguments'])}")
            elif part["type"] == "result":
                lines.append(f"{'ERROR' if part.get('failed') else 'RESULT'} {part['text']}")
            elif part["type"] == "text":
                lines.append(f"{entry.kind.upper()} {part['text']}")
    return "\n".join(lines)

"""A context's entries: appending them, and reading them back."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import QuerySet

from turns.base import prepared
from turns.base.text import to_json
from turns.llm.replies import Block
from turns.models import Call, Entry

Kind = Entry.Kind

PICTURE_CHARS = 5000
THINKING = "thinking", "redacted_thinking"


class Item(NamedTuple):
    """An entry, without the cost of a model instance: every round reads them all."""

    kind: str
    content: str
    pictures: int = 0
    turn_id: UUID | None = None

    @classmethod
    def of(cls, kind: str, blocks: Sequence[Block], turn_id: UUID | None = None) -> "Item":
        inner = [part for block in blocks for part in parts_of(block)]
        return cls(kind, to_json(blocks), sum(part["type"] == "image" for part in inner), turn_id)

    @classmethod
    def saying(cls, kind: str, text: str, turn_id: UUID | None = None) -> "Item":
        return cls.of(kind, [{"type": "text", "text": text}], turn_id)

    @property
    def blocks(self) -> list[Block]:
        return list(json.loads(self.content))

    @property
    def chars(self) -> int:
        return len(self.content) + self.pictures * PICTURE_CHARS

    def mapped(self, change: Callable[[Block], Block | None]) -> "Item":
        """Apply `change` to each block, and to those inside results. None drops a block."""

        def apply(blocks: list[Block]) -> list[Block]:
            kept = [new for block in blocks if (new := change(block))]
            return [{**b, "content": apply(parts_of(b))} if parts_of(b) else b for b in kept]

        return Item.of(self.kind, apply(self.blocks), self.turn_id)


def parts_of(block: Block) -> list[Block]:
    return list(block["content"]) if block["type"] == "tool_result" else []


def without(*types: str) -> Callable[[Block], Block | None]:
    return lambda block: None if block["type"] in types else block


@prepared.Query
def _entries(context_id: int) -> QuerySet[Entry, Any]:
    return Entry.objects.filter(context_id=context_id).order_by("id").values_list(*Item._fields)


def load(context_id: int) -> list[Item]:
    return list(map(Item._make, _entries(context_id)))


def append(context_id: int, items: Iterable[Item]) -> None:
    prepared.insert(Entry(context_id=context_id, **item._asdict()) for item in items)


def replace(context_id: int, items: Iterable[Item]) -> None:
    Entry.objects.filter(context_id=context_id).delete()
    append(context_id, items)


def strip(context_id: int, *types: str) -> None:
    """Drop these kinds of block for good, and the thinking too, which signs all before it."""
    replace(context_id, [item.mapped(without(*THINKING, *types)) for item in load(context_id)])


def results_of(calls: Iterable[Call]) -> Item:
    blocks = []
    for call in calls:
        content: list[Block] = [{"type": "text", "text": call.result}]
        if call.picture:
            content.append({"type": "image", "artifact": call.picture})
        block = {"type": "tool_result", "tool_use_id": call.use_id, "content": content}
        blocks.append({**block, "is_error": True} if call.state == Call.State.FAILED else block)
    return Item.of(Kind.RESULTS, blocks)


def as_text(items: Iterable[Item]) -> str:
    """Write entries out for a reader: the summariser, or the bot looking back."""
    lines = []
    for item in items:
        for block in item.blocks:
            if block["type"] == "tool_use":
                lines.append(f"CALL {block['name']} {to_json(block['input'])}")
            elif block["type"] == "tool_result":
                text = "\n".join(part.get("text", "") for part in parts_of(block))
                lines.append(f"{'ERROR' if block.get('is_error') else 'RESULT'} {text}")
            elif block["type"] == "text":
                lines.append(f"{item.kind.upper()} {block['text']}")
    return "\n".join(lines)

"""Choose what survives a rewrite, and cut it to size. Nothing here touches a database."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from turns.base.text import clip
from turns.context.transcript import THINKING, Block, Item, Kind, without

REWRITE_AT_CHARS = 80_000
# Briefings are outside that count, but their superseded copies must not pile up for ever.
MAX_BRIEFING_CHARS = 300_000
# Under the promised 40,000, with room for the JSON around the entries.
KEPT_CHARS = 38_000
RECENT_CHARS = 20_000
MAX_REQUESTS = 40
MIN_CLIP_CHARS = 80

# A reply with its results, or a lone entry. A rewrite never parts one.
Unit = list[Item]


def is_due(items: Sequence[Item]) -> bool:
    if (total := _chars(items)) <= REWRITE_AT_CHARS:
        return False
    briefings = _chars([item for item in items if item.kind == Kind.BRIEFING])
    return total - briefings > REWRITE_AT_CHARS or briefings > MAX_BRIEFING_CHARS


def compact(
    items: Sequence[Item], head: Sequence[str], turn_id: UUID, *, keep_rounds: bool = True
) -> list[Item]:
    """Return `head`, the turn's requests, the newest round, and what else is recent and fits."""
    budget = KEPT_CHARS if keep_rounds else KEPT_CHARS // 2
    units = _units(items, keep_rounds)
    rounds = [index for index, unit in enumerate(units) if unit[0].kind == Kind.REPLY]
    newest = rounds[-1] if rounds else len(units) - 1
    needed = [i for i, unit in enumerate(units) if i >= newest or unit[0].turn_id == turn_id]
    if len(needed) > MAX_REQUESTS:
        needed = sorted({needed[0], newest, *needed[-MAX_REQUESTS:]})

    heads = [[Item.saying(Kind.REMARK, text)] for text in head]
    share = _fair_share([_chars(unit) for unit in (*heads, *(units[i] for i in needed))], budget)
    heads = [_shrink(unit, share) for unit in heads]
    kept = {index: _shrink(units[index], share) for index in needed}

    room = min(budget - sum(map(_chars, (*heads, *kept.values()))), RECENT_CHARS)
    for index in reversed(range(newest)):
        if index not in kept:
            if (room := room - _chars(units[index])) < 0:
                break
            kept[index] = units[index]
    return [item for unit in (*heads, *(kept[i] for i in sorted(kept))) for item in unit]


def _chars(items: Sequence[Item]) -> int:
    return sum(item.chars for item in items)


def _units(items: Sequence[Item], keep_rounds: bool) -> list[Unit]:
    items = [item for item in items if item.kind != Kind.BRIEFING]
    units: list[Unit] = []
    for item in items:
        # The model has yet to see a picture that came last, so that one stays.
        unseen = item is items[-1] and item.pictures == 1
        bare = item.mapped(without(*THINKING) if unseen else without(*THINKING, "image"))
        if item.kind == Kind.RESULTS:
            units[-1].append(bare)
        else:
            units.append([bare])
    return [unit for unit in units if keep_rounds or unit[0].kind != Kind.REPLY]


def _fair_share(sizes: list[int], budget: int) -> int:
    """Return the largest cap on each size that brings their sum within the budget."""
    for done, size in enumerate(sorted(sizes)):
        if size > (share := budget // (len(sizes) - done)):
            return share
        budget -= size
    return max(sizes)


def _shrink(unit: Unit, chars: int) -> Unit:
    limit, smaller = chars, unit
    while _chars(smaller) > chars:
        if limit < MIN_CLIP_CHARS:
            return _shrink(_later_half(unit), chars)
        limit = int(limit * 0.85)
        smaller = [_clip_item(item, limit) for item in unit]
    return smaller


def _clip_item(item: Item, chars: int) -> Item:
    def clip_block(block: Block) -> Block:
        if block["type"] == "text":
            return {**block, "text": clip(block["text"], chars)}
        if block["type"] == "tool_use":
            return {**block, "input": {k: _clip_value(v, chars) for k, v in block["input"].items()}}
        return block

    return item.mapped(clip_block)


def _clip_value(value: Any, chars: int) -> Any:
    return clip(str(value), chars) if len(str(value)) > chars else value


def _later_half(unit: Unit) -> Unit:
    """For a round of more calls than could ever fit: drop the earlier ones, with their results."""
    calls = [block for block in unit[0].blocks if block["type"] == "tool_use"]
    if len(calls) < 2:
        return []
    start = len(calls) // 2
    return [Item.of(Kind.REPLY, calls[start:]), Item.of(Kind.RESULTS, unit[1].blocks[start:])]

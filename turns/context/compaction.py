"""Choose what survives a rewrite, and cut it to size. Nothing here touches a database."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from turns.base.text import clip
from turns.context.limits import MAX_RESULT_CHARS, Limits
from turns.context.transcript import Kind, chars_of, mapped, without_pictures, without_reasoning
from turns.models import Entry
from turns.models.context import PICTURE_CHARS, Part

REWRITE_AT_CHARS = 80_000
# Briefings are outside that count, but their superseded copies must not pile up for ever.
MAX_BRIEFING_CHARS = 300_000
RECENT_CHARS = 20_000
MAX_REQUESTS = 40
MIN_CLIP_CHARS = 80
# No ordinary result is this long. One that is was meant to be read whole, as a skill's recipe is.
WHOLE_RESULT_CHARS = MAX_RESULT_CHARS + 1000

# A reply with its results, or a lone entry. A rewrite never parts one.
Unit = list[Entry]


def is_due(entries: Sequence[Entry], limits: Limits) -> bool:
    if (total := chars_of(entries)) > limits.room_chars:
        return True
    if total <= REWRITE_AT_CHARS:
        return False
    read, unread = split_unread(entries)
    if total - chars_of(read) - chars_of(unread) > MAX_BRIEFING_CHARS:
        return True
    # A rewrite cuts nothing that is unread, so only the rest can make one worth while.
    gains = chars_of(read) > limits.kept_chars
    return gains and chars_of(read) + chars_of(unread) > REWRITE_AT_CHARS


def split_unread(entries: Sequence[Entry]) -> tuple[list[Entry], list[Entry]]:
    """Return what the model has replied to, and the messages since. Briefings are in neither."""
    read = [entry for entry in entries if entry.kind != Kind.BRIEFING]
    start = len(read)
    while start and read[start - 1].kind in (Kind.REQUEST, Kind.REMARK):
        start -= 1
    return read[:start], read[start:]


def compact(
    read: Sequence[Entry],
    head: Sequence[str],
    turn_id: UUID,
    budget: int,
    *,
    spare_chars: int = 0,
    keep_rounds: bool = True,
) -> list[Entry]:
    """Return `head`, the turn's requests, the newest round, and what else is recent and fits.

    The newest round may go over `budget` by `spare_chars`, if it has a result to be read whole.
    """
    units = _units(read, keep_rounds, keep_picture=budget > 3 * PICTURE_CHARS)
    rounds = [index for index, unit in enumerate(units) if unit[0].kind == Kind.REPLY]
    newest = rounds[-1] if rounds else len(units)
    needed = [i for i, unit in enumerate(units) if i >= newest or unit[0].turn_id == turn_id]
    if len(needed) > MAX_REQUESTS:
        needed = sorted({needed[0], *rounds[-1:], *needed[-MAX_REQUESTS:]})
    whole = {}
    if rounds and _has_whole_result(units[newest]) and chars_of(units[newest]) <= spare_chars:
        whole[newest] = units[newest]
        needed.remove(newest)

    heads = [[Entry.saying(Kind.SUMMARY, text)] for text in head]
    share = fair_share([chars_of(unit) for unit in (*heads, *(units[i] for i in needed))], budget)
    heads = [_shrink(unit, share) for unit in heads]
    kept = {index: _shrink(units[index], share) for index in needed}

    room = min(budget - sum(map(chars_of, (*heads, *kept.values()))), RECENT_CHARS, budget * 2 // 3)
    for index in reversed(range(newest)):
        if index not in kept:
            if (room := room - chars_of(units[index])) < 0:
                break
            kept[index] = units[index]
    kept |= whole
    return [entry for unit in (*heads, *(kept[i] for i in sorted(kept))) for entry in unit]


def fair_share(sizes: list[int], budget: int) -> int:
    """Return the largest cap on each size that brings their sum within the budget."""
    for done, size in enumerate(sorted(sizes)):
        if size > (share := budget // (len(sizes) - done)):
            return share
        budget -= size
    return max(sizes)


def _units(entries: Sequence[Entry], keep_rounds: bool, *, keep_picture: bool) -> list[Unit]:
    units: list[Unit] = []
    for entry in entries:
        # The model has yet to see a picture that came last, so that one stays.
        unseen = keep_picture and entry is entries[-1] and entry.pictures == 1
        bare = entry if unseen else without_pictures(without_reasoning(entry))
        if entry.kind == Kind.RESULTS:
            units[-1].append(bare)
        else:
            units.append([bare])
    return [unit for unit in units if keep_rounds or unit[0].kind != Kind.REPLY]


def _has_whole_result(unit: Unit) -> bool:
    return any(len(part["text"]) > WHOLE_RESULT_CHARS for one in unit[1:] for part in one.parts)


def _shrink(unit: Unit, chars: int) -> Unit:
    limit, smaller = chars, unit
    while chars_of(smaller) > chars:
        if limit < MIN_CLIP_CHARS:
            return _shrink(_later_half(unit), chars)
        limit = int(limit * 0.85)
        smaller = [_clip_entry(entry, limit) for entry in unit]
    return smaller


def _clip_entry(entry: Entry, chars: int) -> Entry:
    def clip_part(part: Part) -> Part:
        if part["type"] == "call":
            clipped = {name: _clip_value(one, chars) for name, one in part["arguments"].items()}
            return {**part, "arguments": clipped}
        return {**part, "text": clip(part["text"], chars)}

    return mapped(entry, clip_part)


def _clip_value(value: Any, chars: int) -> Any:
    return clip(str(value), chars) if len(str(value)) > chars else value


def _later_half(unit: Unit) -> Unit:
    """For a round of more calls than could ever fit: drop the earlier ones, with their results."""
    calls = [part for part in unit[0].parts if part["type"] == "call"]
    if len(calls) < 2:
        return []
    start = len(calls) // 2
    return [Entry.of(Kind.REPLY, calls[start:]), Entry.of(Kind.RESULTS, unit[1].parts[start:])]

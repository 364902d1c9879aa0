"""What differs between two snapshots of one page."""

import re
from difflib import SequenceMatcher

from guests.desktop.elements import shortened

REF = re.compile(r" \[ref=e\d+\]")
STATE = re.compile(r" \[(selected|checked|expanded|pressed|disabled)\]")
# A change inside one of these is shown with all of it, or the model could not tell whose it is.
ROW = re.compile(r" *- (row|listitem|generic)\b")
MAX_ROW_LINES = 8
MAX_GONE_LINES = 6
MAX_GONE_CHARS = 100
# Comparing takes time that grows with the square of this.
MAX_COMPARED_LINES = 3000


def describe(old: list[str], new: list[str]) -> str | None:
    """None if the two are too unlike to compare."""
    start = _shared(old, new)
    end = _shared(old[start:][::-1], new[start:][::-1])
    before, after = old[start : len(old) - end], new[start : len(new) - end]
    if max(len(before), len(after)) > MAX_COMPARED_LINES:
        return None
    added: list[int] = []
    removed: list[str] = []
    for tag, i, j, k, m in SequenceMatcher(None, before, after).get_opcodes():
        if tag != "equal":
            removed += before[i:j]
            added += range(start + k, start + m)
    shown = [new[index] for index in sorted(_in_context(new, added))]
    gone = _gone(removed, shown)
    parts = [*(["New or changed:", *shown] if shown else []), *(["Gone:", *gone] if gone else [])]
    return "\n".join(parts) or "Nothing on the page changed."


def _shared(one: list[str], other: list[str]) -> int:
    differing = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _in_context(lines: list[str], changed: list[int]) -> set[int]:
    """The changed lines, the lines that they are nested in, and the rest of their rows."""
    parents: list[int | None] = []
    ends = [index + 1 for index in range(len(lines))]
    open_lines: list[int] = []
    for index, line in enumerate(lines):
        del open_lines[(len(line) - len(line.lstrip(" "))) // 2 :]
        parents.append(open_lines[-1] if open_lines else None)
        for above in open_lines:
            ends[above] = index + 1
        open_lines.append(index)
    shown = set(changed)
    for index in changed:
        while (parent := parents[index]) is not None:
            index = parent
            shown.add(index)
            if ROW.match(lines[index]) and ends[index] - index <= MAX_ROW_LINES:
                shown.update(range(index, ends[index]))
    return shown


def _gone(removed: list[str], shown: list[str]) -> list[str]:
    """Without references, which no longer work. What only moved or changed is not gone."""
    refs = {ref for line in shown for ref in REF.findall(line)}
    plain = {_plain(line) for line in shown}
    gone = [
        shortened(_plain(line), MAX_GONE_CHARS)
        for line in removed
        if not refs.intersection(REF.findall(line)) and _plain(line) not in plain
    ]
    more = len(gone) - MAX_GONE_LINES
    return gone if more <= 1 else [*gone[:MAX_GONE_LINES], f"and {more} more lines"]


def _plain(line: str) -> str:
    return STATE.sub("", REF.sub("", line)).strip().removesuffix(":")

"""What a run leaves for the routine's next, which starts with a fresh context."""

import json
from collections.abc import Iterator

from turns.base.text import clip
from turns.models import Call, Routine, Row, StopReason, Turn

HANDOVER_CHARS = 6000


def keep(routine: Routine, turn: Turn) -> None:
    """A run that leaves nothing passes on what it was given."""
    if not (left := "\n".join(_left_by(turn))):
        return
    if not _has_report(turn):  # Only a report is expected to repeat what still holds.
        left = f"{routine.handover}\n{left}".strip()
    routine.change(handover=clip(left, HANDOVER_CHARS))


def _has_report(turn: Turn) -> bool:
    """A model that has nothing to say ends its turn with one word."""
    return not turn.report.strip(" \n.!").isalpha() and bool(turn.report.strip())


def _left_by(turn: Turn) -> Iterator[str]:
    if _has_report(turn):
        yield turn.report
    notes = turn.calls.filter(tool="save_note", state=Call.State.DONE).order_by("created_at")
    yield from (f"It noted: {json.loads(note.input)['text']}" for note in notes)
    for row in turn.rows.exclude(kind=Row.Kind.USER).order_by("created_at"):
        yield f"It told the owner: {row.text}"
        if row.answer:
            yield f"They answered: {row.answer}"
    if turn.stop_reason != StopReason.FINISHED and turn.calls.exists():
        yield f"It ended early, perhaps with work half done. {turn.detail}"

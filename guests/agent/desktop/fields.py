"""Whether the field that has the keyboard took what was typed."""

import time
import unicodedata
from contextlib import suppress
from dataclasses import dataclass

from . import bus
from .boxes import Box
from .protocol import Refusal
from .tree import STATES, Reader
from .windows import Window

FIND_SECONDS = 3
# On a busy machine a program can be this far behind its input.
ARRIVE_SECONDS = 10
POLL_SECONDS = 0.05
FOCUSED_FIELD = bus.with_states(STATES["focused"], STATES["editable"], count=1)
# Editors that draw their own text take keys through a field smaller than this, and keep it empty.
MIN_PIXELS = 12
# Stands for a child, such as a paragraph of a rich editor, whose text is not included.
EMBEDDED = "\ufffc"


@dataclass
class Field:
    ref: bus.Ref
    is_password: bool
    before: str

    def require(self, text: str) -> bool:
        """Wait until the field holds the text. Return False if it cannot show that it arrived."""
        deadline = time.monotonic() + ARRIVE_SECONDS
        while time.monotonic() < deadline:
            if (held := self._read(deadline + bus.ANSWER_SECONDS)) is None:
                return False
            if self._holds(held, text):
                return held != self.before
            time.sleep(POLL_SECONDS)
        raise Refusal(
            "The text was sent, but the field does not hold all of it: it may limit, change or "
            "refuse what is entered. Enter was not pressed. Look before you type again."
        )

    def _read(self, deadline: float) -> str | None:
        try:
            [states] = Reader(deadline).states_of([self.ref])
            held = bus.ask_one(self.ref, bus.TEXT, deadline)
        except bus.NoAnswer:
            raise Refusal(
                "The program stopped answering, so the text may not have arrived, and Enter was "
                "not pressed. Take a screenshot."
            ) from None
        # A row of boxes for a code moves the focus on as each is filled.
        return None if held is None or EMBEDDED in held or "focused" not in states else str(held)

    def _holds(self, held: str, text: str) -> bool:
        if self.is_password:
            # One dot is shown for a letter and its accents.
            return len(held) >= sum(not unicodedata.combining(letter) for letter in text)
        # A field may add its own spaces and dashes, or change the case.
        return letters(text) in letters(held)


def letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def focused(window: Window) -> Field | None:
    """None if the program does not say, as a terminal does not."""
    if not (program := bus.programs().get(window.pid)):
        return None
    deadline = time.monotonic() + FIND_SECONDS
    with suppress(bus.NoAnswer):
        tops = [top.ref for top in Reader(deadline).windows_of(program) if "active" in top.states]
        for ref in (r for refs in bus.ask_each(tops, FOCUSED_FIELD, deadline) for r in refs or ()):
            questions = bus.ROLE, bus.EXTENTS, bus.TEXT
            role, extents, text = bus.ask(((ref, question) for question in questions), deadline)
            box = Box(*(extents or (0, 0, 0, 0)))
            if text is not None and min(box.width, box.height) >= MIN_PIXELS:
                return Field(ref, role == "password text", text)
    return None

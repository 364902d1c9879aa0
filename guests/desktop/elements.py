"""What a call will act on, as its approver and the model are told of it."""

import io
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from PIL import ImageDraw
from pydantic import BaseModel

from guests.agent.desktop.boxes import Box
from guests.errors import GuestError
from guests.grounding.pictures import open_png

Mask = Callable[[str], str]

MAX_NAME_CHARS = 120
MAX_TEXT_CHARS = 600
MAX_FIELDS = 60
CLOCK = re.compile(r"\d+(:\d\d)+|\d+ ?(s|secs?|seconds?|mins?|minutes?|hours?) (ago|left)")
MARK_COLOUR = "#e5173f"
MARK_PIXELS = 4


class Changed(GuestError):
    def __init__(self) -> None:
        super().__init__(
            "Nothing was done: the element that the owner approved, or its row or form, changed "
            "while the call waited. Look again."
        )


class Element(BaseModel):
    role: str
    name: str = ""
    # The text of its row or card, which tells it from its twins.
    row: str = ""
    # The text of its form or dialog, and the label and value of each field that is filled in.
    form: str = ""
    fields: list[tuple[str, str]] = []
    destination: str = ""

    def __str__(self) -> str:
        named = f'{self.role} "{self.name}"' if self.name else self.role
        return f'{named} in the row "{shortened(self.row, MAX_NAME_CHARS)}"' if self.row else named

    def masked(self, mask: Mask) -> "Element":
        """Fit to store and to show. Each text is masked before it is cut."""

        def clean(text: str, chars: int = MAX_TEXT_CHARS) -> str:
            return shortened(" ".join(mask(text).replace("\0", "").split()), chars)

        fields = [(clean(label, MAX_NAME_CHARS), clean(value)) for label, value in self.fields]
        if (more := len(fields) - MAX_FIELDS) > 0:
            fields[MAX_FIELDS:] = [("…", f"and {more} more")]
        return Element(
            role=clean(self.role, MAX_NAME_CHARS),
            name=clean(self.name, MAX_NAME_CHARS),
            row=clean(self.row),
            form=clean(self.form),
            fields=fields,
            destination=clean(self.destination),
        )

    def require_same(self, approved: "Element") -> None:
        """A clock in the row may tick while a call waits. A time in a field may not."""

        def essence(element: Element) -> tuple[object, ...]:
            texts = (CLOCK.sub("", text) for text in (element.name, element.row, element.form))
            return element.role, *texts, element.fields, element.destination

        if essence(self) != essence(approved):
            raise Changed


@dataclass(frozen=True)
class Sighting:
    """A parked call's elements, and a PNG on which they are marked."""

    elements: list[Element]
    picture: bytes | None
    # For each element of the desktop, how to know it again. In a page, its reference does that.
    pins: list[dict[str, Any]] = field(default_factory=list)


def shortened(text: str, chars: int) -> str:
    return text if len(text) <= chars else f"{text[: chars - 1]}…"


def marked(png: bytes, boxes: Iterable[Box]) -> bytes:
    picture = open_png(png).convert("RGB")
    pen = ImageDraw.Draw(picture)
    for box in boxes:
        # White on both sides, so that it shows on any background.
        for gap, colour, width in ((10, "white", MARK_PIXELS + 4), (8, MARK_COLOUR, MARK_PIXELS)):
            corners = box.x - gap, box.y - gap, box.right + gap, box.bottom + gap
            pen.rounded_rectangle(corners, radius=gap, outline=colour, width=width)
    picture.save(result := io.BytesIO(), "PNG", compress_level=3)
    return result.getvalue()

"""What a web page holds beyond what is in view."""

import time
from contextlib import suppress
from typing import Any

from . import bus, overlays
from .accessibility import described
from .tree import Reader, TooLarge

READ_SECONDS = 4
MAX_ELEMENTS = 5000


def read_whole(page: str) -> list[dict[str, Any]]:
    """Its controls, in view or not. Of a very large page, those that could be read in time."""
    reader = Reader(time.monotonic() + READ_SECONDS, sign="visible", max_elements=MAX_ELEMENTS)
    tops = []
    with suppress(bus.NoAnswer, TooLarge):
        tops = reader.showing([(overlays.ref_of(page), None)])
        reader.descend(tops)
    elements = [element for top in tops for element in top.walk()]
    with suppress(bus.NoAnswer):
        Reader(time.monotonic() + READ_SECONDS).add_details(elements)
    places = {element: index for index, element in enumerate(elements)}
    return [
        described(
            element,
            places[element.parent] if element.parent else None,
            element.box,
            set() if "showing" in element.states else {"offscreen"},
        )
        for element in elements
    ]


def address_of(link: str) -> str:
    with suppress(bus.NoAnswer):
        deadline = time.monotonic() + READ_SECONDS
        return str(bus.ask_one(overlays.ref_of(link), bus.ADDRESS, deadline) or "")
    return ""

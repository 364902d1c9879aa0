"""What pages write to the console, their scripts' errors and their failed requests."""

from collections import Counter

from pydantic import BaseModel

from guests.browser.addresses import origin
from guests.browser.hiding import Hider
from guests.browser.keeper import Keeper, Tab
from guests.desktop.elements import shortened

MAX_FAULTS = 4
MAX_FAULT_CHARS = 250
MAX_MESSAGE_CHARS = 500


class Message(BaseModel):
    # The address of the page that it came from.
    page: str
    text: str


async def new_faults(keeper: Keeper, judged: str, hider: Hider) -> list[str]:
    """Errors that no result has reported yet."""
    faults = _lines(await keeper.ask(list[Message], "faults"), judged, hider, MAX_FAULT_CHARS)
    if (more := len(faults) - MAX_FAULTS) > 0:
        faults[MAX_FAULTS:] = [f"{more} more errors: use `console`."]
    return faults


async def log(keeper: Keeper, tab: Tab, judged: str, hider: Hider, max_chars: int) -> str:
    messages = await keeper.ask(list[Message], "console", tab.id)
    lines = _lines(messages, judged, hider, MAX_MESSAGE_CHARS)
    count = len(lines)
    while sum(map(len, lines)) + len(lines) > max_chars:
        del lines[0]
    if len(lines) < count:
        lines.insert(0, f"{count - len(lines)} earlier messages are left out.")
    return "\n".join(lines) or "The console is empty."


def _lines(messages: list[Message], judged: str, hider: Hider, chars: int) -> list[str]:
    """Rules have judged one origin, so what other sites' pages said is left out."""
    counts = Counter(message.text for message in messages if origin(message.page) == judged)
    return [
        shortened(hider.everything(text), chars) + (f" ({count} times)" if count > 1 else "")
        for text, count in counts.items()
    ]

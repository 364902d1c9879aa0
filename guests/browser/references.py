"""References that mean one element of one document, on every worker.

Playwright's own last only as long as its connection, and start from e1 on each page. So the
document remembers its elements by key, and the keeper gives each key a number.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from playwright.async_api import ElementHandle, Error, Frame, Page
from pydantic import BaseModel, ValidationError

from guests.browser.addresses import origin
from guests.browser.driver import ANSWER_SECONDS, Unresponsive
from guests.browser.frames import INNER_FRAME_SECONDS
from guests.browser.hiding import Hider
from guests.browser.keeper import Keeper
from guests.errors import GuestError

T = TypeVar("T")

SCRIPT = Path(__file__).with_name("page.js").read_text()


class Reference(BaseModel):
    key: str
    page_origin: str
    frame_origin: str


class Found(Reference):
    """An element of the last snapshot, with what Playwright's tree does not say of it."""

    page_origin: str = ""
    frame_origin: str = ""
    # It reacts to the pointer or takes the keyboard, whatever its role.
    listens: bool
    # It is used through another element, as an option is through its list.
    is_passive: bool
    # What it holds, if it is an editor.
    text: str | None


class Collected(BaseModel):
    document: str
    found: dict[str, Found]
    passwords: list[str]


class Stale(GuestError):
    def __init__(self, ref: str) -> None:
        super().__init__(
            f"The reference {ref} is stale: its element has gone or changed, or is in another tab. "
            "Nothing was done. Take a new snapshot."
        )


async def in_frames(frames: list[Frame], work: Callable[[Frame], Awaitable[T]]) -> dict[Frame, T]:
    """The results of those frames that answer. An inner one may be gone, hung or not yet loaded."""
    results = {}

    async def attempt(frame: Frame) -> None:
        if frame.parent_frame is None:
            try:
                results[frame] = await asyncio.wait_for(work(frame), ANSWER_SECONDS)
            except TimeoutError:
                raise Unresponsive from None
        elif frame.url:
            with suppress(Error, TimeoutError, ValidationError):
                results[frame] = await asyncio.wait_for(work(frame), INNER_FRAME_SECONDS)

    await asyncio.gather(*map(attempt, frames))
    return results


async def ask_frames(page: Page, request: str) -> list[object]:
    answers = await in_frames(page.frames, lambda frame: frame.evaluate(SCRIPT, [request]))
    return [*answers.values()]


async def collect(page: Page, hider: Hider) -> tuple[str, dict[str, Found]]:
    """Which document this is, and the element for each reference in Playwright's last snapshot."""

    async def ask(frame: Frame) -> Collected:
        await frame.evaluate(SCRIPT, ["listen"])
        await frame.locator("css=* >> announce=").count()
        return Collected.model_validate(await frame.evaluate(SCRIPT, ["collect"]))

    frames = await in_frames(page.frames, ask)
    found: dict[str, Found] = {}
    for frame, collected in frames.items():
        hider.learn(collected.passwords)
        origins = origin(page.url), origin(frame.url)
        for element in collected.found.values():
            element.page_origin, element.frame_origin = origins
        found |= collected.found
    return frames[page.main_frame].document, found


async def issue(keeper: Keeper, elements: list[Found]) -> list[str]:
    texts = [element.model_dump_json(include={*Reference.model_fields}) for element in elements]
    return [f"e{number}" for number in await keeper.ask(list[int], "number", texts)]


async def look_up(keeper: Keeper, ref: str) -> Reference:
    if number := re.fullmatch(r"e([0-9]{1,15})", ref):
        with suppress(ValidationError):
            text = await keeper.ask(object, "element", int(number[1]))
            return Reference.model_validate_json(str(text))
    raise Stale(ref)


async def find(keeper: Keeper, page: Page, ref: str) -> ElementHandle:
    element = await look_up(keeper, ref)

    async def search(frame: Frame) -> ElementHandle | None:
        return (await frame.evaluate_handle(SCRIPT, ["find", element.key])).as_element()

    # A page can tamper with what it remembers, so only the origin that was judged is asked.
    frames = [frame for frame in page.frames if origin(frame.url) == element.frame_origin]
    for frame, handle in (await in_frames(frames, search)).items():
        if handle and origin(frame.url) == element.frame_origin:
            return handle
    raise Stale(ref)

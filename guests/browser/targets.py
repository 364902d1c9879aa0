"""The element that a call acts on: found by its reference, described, and held to its approval."""

from contextlib import suppress
from dataclasses import dataclass

from playwright.async_api import ElementHandle, Error, Page
from pydantic import BaseModel

from guests.agent.desktop.boxes import Box
from guests.browser import references
from guests.browser.hiding import Hider
from guests.browser.keeper import Keeper
from guests.desktop.elements import Changed, Element, Sighting, marked


class Described(BaseModel):
    key: str
    element: Element
    passwords: list[str]


@dataclass
class Target:
    # None stands for whatever has the keyboard.
    ref: str | None
    hider: Hider
    approved: Element | None = None
    # Set once it has been found.
    element: Element | None = None

    def __str__(self) -> str:
        return str(self.element)

    async def find(self, keeper: Keeper, page: Page) -> ElementHandle:
        assert self.ref is not None
        handle = await references.find(keeper, page, self.ref)
        await self._describe(handle)
        return handle

    async def find_focused(self, page: Page) -> ElementHandle | None:
        if handle := (await page.evaluate_handle(references.SCRIPT, ["focused"])).as_element():
            await self._describe(handle)
        elif self.approved:
            raise Changed
        return handle

    async def sight(self, keeper: Keeper, page: Page) -> Sighting | None:
        """Bring the element into view, and take its picture."""
        handle = await (self.find(keeper, page) if self.ref else self.find_focused(page))
        if not handle or not self.element:
            return None
        picture = None
        with suppress(Error):  # Its description is enough to decide by.
            await handle.evaluate("e => e.scrollIntoView({block: 'center', behavior: 'instant'})")
            picture = await _picture(page, handle)
        return Sighting([self.element], picture)

    async def _describe(self, handle: ElementHandle) -> None:
        script = f"element => ({references.SCRIPT}\n)(['describe', element])"
        described = Described.model_validate(await handle.evaluate(script))
        self.hider.learn(described.passwords)
        element = described.element
        # Its role and name as a snapshot gives them. For a plain element, the page's will do.
        if not element.role and (frame := await handle.owner_frame()):
            match await frame.locator(f"remembered={described.key}").aria_snapshot_json(depth=1):
                case [{"role": role} as node] if role != "text":
                    element.role, element.name = role, node.get("name") or element.name
        element.role = element.role or "element"
        self.element = element.masked(self.hider.everything)
        if self.approved:
            self.element.require_same(self.approved)


async def _picture(page: Page, handle: ElementHandle) -> bytes | None:
    await references.ask_frames(page, "veil")
    try:
        png = await page.screenshot(caret="initial", scale="css")
    finally:
        await references.ask_frames(page, "unveil")
    if not (box := await handle.bounding_box()):
        return None
    return marked(png, [Box(*map(round, (box["x"], box["y"], box["width"], box["height"])))])

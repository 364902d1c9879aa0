"""A page as text: all of it, one element of it, or what has changed since it was last read."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace

from playwright.async_api import Error, Page
from pydantic import BaseModel, ValidationError

from guests.browser import changes, layout, references
from guests.browser.hiding import Hider
from guests.browser.keeper import Keeper, Tab
from guests.browser.outline import Node, Outliner
from guests.errors import GuestError

MAX_ELEMENTS = 20_000
SNAPSHOT_SECONDS = 20
EMPTY = "It shows no text. For a picture, a PDF or a canvas, take a screenshot."
# One of these gets a reference if it is large, so that a snapshot can be scoped to it.
SCOPES = layout.SURROUNDS | {"main", "region", "form", "table", "grid", "list", "dialog", "iframe"}
MIN_SCOPE_NODES = 13
# Navigation gets one sooner, since it is folded when the next page repeats it.
MIN_SURROUND_NODES = 6


class Seen(BaseModel):
    """A tab's last snapshot. The keeper holds it for whichever worker makes the next call."""

    document: str
    lines: list[str]
    focus: str


@dataclass
class Snapshot:
    # Differs once the tab has loaded another page, or its page has moved to another path.
    document: str
    nodes: list[Node]
    hider: Hider
    page_chars: int

    def whole(self, number: int = 1) -> str:
        return self._page(list(layout.lines(layout.folded(self.nodes))), number)

    def part(self, ref: str, number: int) -> str:
        for node in self._walk():
            if node.ref == ref:
                return self._page(list(layout.lines([node], urls=True)), number, ref)
        raise references.Stale(ref)

    def seen(self) -> Seen:
        # Unfolded, so that a menu which opens inside a fold counts as a change.
        text = self.hider.mask("\n".join(layout.lines(self.nodes, focus=False)))
        focus = [layout.head(node) for node in self._walk() if node.has_focus and node.is_control]
        return Seen(document=self.document, lines=text.splitlines(), focus="".join(focus[-1:]))

    def since(self, earlier: Seen | None, now: Seen, acted_on: str | None) -> str:
        """What changed, or the page if it is another one or too much has changed."""
        if earlier is None:
            return self.whole()
        if earlier.document != now.document:
            return replace(self, nodes=layout.without_repeats(self.nodes, earlier.lines)).whole()
        told = changes.describe(earlier.lines, now.lines)
        if told is None or len(told) > self.page_chars:
            return self.whole()
        if now.focus not in ("", earlier.focus) and f"[ref={acted_on}]" not in now.focus:
            told += f"\nThe focus is on {now.focus}."
        return told

    def _walk(self) -> list[Node]:
        return [node for top in self.nodes for node in top.walk()]

    def _page(self, lines: list[str], number: int, ref: str = "") -> str:
        # Masked first, since a secret that is cut in two would not be recognised.
        pages = layout.pages(self.hider.mask("\n".join(lines)) or EMPTY, self.page_chars)
        if number > len(pages):
            raise GuestError(f"There is no page {number}: the snapshot has {len(pages)}.")
        if len(pages) == 1:
            return pages[0]
        scope = f"ref {ref} and " if ref else ""
        onward = f" For more, snapshot with {scope}page {number + 1}." * (number < len(pages))
        return f"{pages[number - 1]}\nThat was page {number} of {len(pages)}.{onward}"


async def take(keeper: Keeper, page: Page, hider: Hider, page_chars: int) -> Snapshot:
    counts = await references.ask_frames(page, "survey")
    if (count := sum(n for n in counts if isinstance(n, int))) > MAX_ELEMENTS:
        raise GuestError(
            f"The page has {count:,} elements, and a snapshot takes at most {MAX_ELEMENTS:,}. "
            "Open a smaller page, or use web_fetch, the shell or a screenshot."
        )
    await asyncio.gather(references.ask_frames(page, "markEditors"), _note_listeners(page))
    tree = await page.aria_snapshot_json(mode="ai", timeout=SNAPSHOT_SECONDS * 1000)
    document, found = await references.collect(page, hider)
    nodes = layout.main_first(await asyncio.to_thread(Outliner(found, hider).outline, tree))
    wanted = [node for top in nodes for node in top.walk() if node.source and _needs_ref(node)]
    refs = await references.issue(keeper, [found[node.source] for node in wanted])
    for node, ref in zip(wanted, refs, strict=False):
        node.ref = ref
    return Snapshot(document, nodes, hider, page_chars)


def _needs_ref(node: Node) -> bool:
    if node.is_control or node.role not in SCOPES:
        return node.is_control
    fewest = MIN_SURROUND_NODES if node.role in layout.SURROUNDS else MIN_SCOPE_NODES
    return len([*node.walk()]) > fewest


async def _note_listeners(page: Page) -> None:
    """A listener may be the one sign that an element is a button. Only DevTools lists them."""
    with suppress(Error):
        session = await page.context.new_cdp_session(page)
        script = f"({references.SCRIPT}\n)(['noteListeners', getEventListeners])"
        await session.send(
            "Runtime.evaluate", {"expression": script, "includeCommandLineAPI": True}
        )


async def swap_seen(keeper: Keeper, tab: Tab, now: Seen) -> Seen | None:
    """Leave this snapshot with the keeper, and return the one before it."""
    earlier = await keeper.ask(object, "swap_seen", tab.id, now.model_dump())
    with suppress(ValidationError):
        return Seen.model_validate(earlier)
    return None

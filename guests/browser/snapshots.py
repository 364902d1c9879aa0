"""A page as text: Playwright's tree, with our references and without passwords."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from playwright.async_api import Page

from guests.browser import references
from guests.browser.keeper import Keeper
from guests.errors import GuestError

MAX_ELEMENTS = 20_000
SNAPSHOT_SECONDS = 20
HIDDEN = "[hidden]"
# A shorter password would match inside ordinary words.
MIN_PART = 3
FIELDS = ("textbox", "searchbox", "combobox", "spinbutton")
STATES = ("checked", "disabled", "expanded", "active", "invalid", "level", "pressed", "selected")

Node = dict[str, Any] | str


async def take(keeper: Keeper, page: Page) -> str:
    counts = await references.in_frames(
        page.frames, lambda frame: frame.evaluate(references.SCRIPT, ["survey"])
    )
    if (count := sum(n for n in counts.values() if isinstance(n, int))) > MAX_ELEMENTS:
        raise GuestError(
            f"The page has {count:,} elements, and a snapshot takes at most {MAX_ELEMENTS:,}. "
            "Open a smaller page, or use web_fetch, the shell or a screenshot."
        )
    tree = await page.aria_snapshot_json(mode="ai", timeout=SNAPSHOT_SECONDS * 1000)
    writer = Writer(*await references.issue(keeper, page))
    lines = "\n".join(line for node in tree for line in writer.lines(node))
    return lines or "It shows no text. For a picture, a PDF or a canvas, take a screenshot."


@dataclass
class Writer:
    refs: dict[str, str]
    passwords: set[str]

    def __post_init__(self) -> None:
        spaced = {_one_line(password) for password in self.passwords}
        self._longest_first = sorted(filter(None, spaced), key=len, reverse=True)

    def lines(self, node: Node, indent: str = "", in_field: bool = False) -> Iterator[str]:
        if isinstance(node, str) or node["role"] == "text":
            text = node if isinstance(node, str) else node.get("text", "")
            yield f"{indent}- text: {self._hide(text, parts=in_field)}"
            return
        head, is_field = self._head(node), node["role"] in FIELDS
        details = [
            f"{indent}  - /{name}: {_one_line(node[name])}"
            for name in ("url", "placeholder")
            if name in node
        ]
        if is_field and "ref" in node and node["ref"] not in self.refs:
            # Its frame did not say which of its fields hold passwords.
            node = {"text": HIDDEN}
        children = node.get("children", [])
        if text := self._hide(node.get("text", ""), parts=is_field):
            yield f"{indent}- {head}: {text}"
        else:
            yield f"{indent}- {head}{':' if details or children else ''}"
        yield from details
        for child in children:
            yield from self.lines(child, f"{indent}  ", is_field)

    def _head(self, node: dict[str, Any]) -> str:
        words = [node["role"]]
        # A name can be made of what is inside the element, or its label, fields included.
        if name := self._hide(node.get("name", ""), parts=True):
            words.append(json.dumps(name, ensure_ascii=False))
        for state in STATES:
            if value := node.get(state):
                words.append(f"[{state}]" if value is True else f"[{state}={value}]")
        if ref := self.refs.get(node.get("ref", "")):
            words.append(f"[ref={ref}]")
            if node.get("cursor") and node["role"] not in ("link", "button"):
                words.append("[cursor=pointer]")
        return " ".join(words)

    def _hide(self, text: str, *, parts: bool) -> str:
        text = _one_line(text)
        for password in self._longest_first:
            if text == password or (parts and len(password) >= MIN_PART):
                text = text.replace(password, HIDDEN)
        return text


def _one_line(text: str) -> str:
    """As Playwright spells text, so that a password is found in it."""
    return " ".join(text.replace("\u200b", "").replace("\xad", "").replace("\ufeff", " ").split())

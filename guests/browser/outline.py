"""Playwright's tree of a page, without the scaffolding that tells a model nothing."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from guests.browser.hiding import HIDDEN, Hider
from guests.browser.references import Found

FIELDS = {"textbox", "searchbox", "combobox", "spinbutton"}
CONTROLS = FIELDS | {
    *("button", "link", "checkbox", "radio", "switch", "slider", "listbox", "option", "tab"),
    *("menuitem", "menuitemcheckbox", "menuitemradio", "treeitem"),
}
INLINE = {"strong", "emphasis", "code", "mark", "time", "subscript", "superscript"}
CELLS = {"cell", "gridcell", "columnheader", "rowheader"}
# With no name, these say nothing that their children do not.
WRAPPERS = {"paragraph", "rowgroup", "group", "separator", "term", "definition", "caption"}
STATES = ("checked", "disabled", "expanded", "invalid", "level", "pressed", "selected")
SEPARATORS = {"/", "|", "›", "»", "·", "•"}
# A shorter list is shown as its items alone.
MIN_LIST_ITEMS = 12

Raw = dict[str, Any] | str


@dataclass(eq=False)
class Node:
    role: str
    # For the role "text", the text.
    name: str = ""
    children: "list[Node]" = field(default_factory=list)
    states: list[str] = field(default_factory=list)
    url: str = ""
    placeholder: str = ""
    # Playwright's reference, and ours if it gets one.
    source: str = ""
    ref: str = ""
    is_control: bool = False
    has_focus: bool = False
    # Text that runs on with the text beside it.
    is_inline: bool = False

    def walk(self) -> "Iterator[Node]":
        yield self
        for child in self.children:
            yield from child.walk()

    @property
    def is_words(self) -> bool:
        return self.role in ("text", "img") and not self.is_control and not self.children

    @property
    def controls(self) -> "list[Node]":
        return [node for node in self.walk() if node.is_control]


@dataclass
class Outliner:
    found: dict[str, Found]
    hider: Hider

    def outline(self, tree: list[Raw]) -> list[Node]:
        return tidy([node for raw in tree for node in self._nodes(raw, in_field=False)])

    def _nodes(self, raw: Raw, *, in_field: bool) -> list[Node]:
        if isinstance(raw, str) or raw["role"] == "text":
            text = raw if isinstance(raw, str) else raw.get("text", "")
            text = self.hider.passwords(text, parts=in_field)
            return [Node("text", text, is_inline=True)] if text else []
        role, found = raw["role"], self.found.get(raw.get("ref", ""))
        inside = raw.get("children") or [raw.get("text", "")]
        if role in FIELDS and "ref" in raw and not found:
            inside = [HIDDEN]  # Its frame did not say which of its fields hold passwords.
        elif found and found.text is not None:
            inside = [found.text, *(child for child in inside if _has_controls(child))]
        children = [n for child in inside for n in self._nodes(child, in_field=role in FIELDS)]
        node = Node(
            role,
            # A name can be made of what is inside the element, or its label, fields included.
            self.hider.passwords(raw.get("name", ""), parts=True),
            children if role == "row" else tidy(children),
            [
                name if raw[name] is True else f"{name}={raw[name]}"
                for name in STATES
                if name in raw
            ],
            url=self.hider.passwords(raw.get("url", ""), parts=False),
            placeholder=self.hider.passwords(raw.get("placeholder", ""), parts=False),
            source=raw["ref"] if found else "",
            has_focus=bool(raw.get("active")),
        )
        if found and node.url.startswith(f"{found.page_origin}/"):
            node.url = node.url.removeprefix(found.page_origin)
        if found and not found.is_passive:
            # A listener on something that holds controls is there for their sake.
            listens = found.listens and not any(child.controls for child in children)
            node.is_control = role in CONTROLS or "cursor" in raw or listens
        return simplify(node)


def _has_controls(raw: Raw) -> bool:
    if isinstance(raw, str):
        return False
    return raw["role"] in CONTROLS or any(map(_has_controls, raw.get("children", [])))


def simplify(node: Node) -> list[Node]:
    """What stands in a node's place."""
    if node.role == "row":
        return [as_row(node)]
    if node.role in CELLS and node.children:
        node.name = ""  # It only repeats them.
    if node.is_control:
        return [named_by_content(node)]
    if node.role in INLINE:
        for child in node.children:
            child.is_inline = child.role == "text"
        return node.children
    is_wrapper = (
        node.role in WRAPPERS
        or (node.role == "list" and len(node.children) < MIN_LIST_ITEMS)
        or (node.role in ("listitem", "generic") and len(node.children) < 2)
    )
    return node.children if is_wrapper and not node.name else [node]


def named_by_content(control: Node) -> Node:
    if control.role not in FIELDS and all(child.is_words for child in control.children):
        words = " ".join(child.name for child in control.children)
        if not control.name or words in control.name:
            control.name, control.children = control.name or words, []
    return control


def as_row(row: Node) -> Node:
    """Neighbouring cells of plain text share a line."""

    def is_plain(cell: Node) -> bool:
        is_cell = cell.role in CELLS and not cell.is_control
        return is_cell and all(child.is_words for child in cell.children)

    parts: list[Node] = []
    for plain, cells in groupby(row.children, is_plain):
        if not plain:
            for cell in cells:
                parts += cell.children if cell.role in CELLS and not cell.is_control else [cell]
            continue
        texts = [cell.name or " ".join(child.name for child in cell.children) for cell in cells]
        if any(texts):
            parts.append(Node("text", " | ".join(texts).strip()))
    row.name, row.children = "" if parts else row.name, ungrouped(parts)
    return row


def tidy(siblings: list[Node]) -> list[Node]:
    joined: list[Node] = []
    for is_inline, run in groupby(siblings, lambda node: node.is_inline):
        nodes = list(run)
        joined += [Node("text", " ".join(node.name for node in nodes))] if is_inline else nodes
    return without_labels(ungrouped(joined))


def ungrouped(siblings: list[Node]) -> list[Node]:
    """A plain block is kept only where it tells twins apart, as cards with a Pay button each."""
    blocks = {
        node: {(control.role, control.name) for control in node.controls}
        for node in siblings
        if node.role == "generic" and not node.name and not node.is_control
    }
    counts = Counter(control for controls in blocks.values() for control in controls)
    nodes: list[Node] = []
    for node in siblings:
        is_kept = node not in blocks or any(counts[control] > 1 for control in blocks[node])
        nodes += [node] if is_kept else node.children
    return nodes


def without_labels(siblings: list[Node]) -> list[Node]:
    """A label's text is in its control's name already, and a mark between links says nothing."""

    def is_label(index: int) -> bool:
        text, beside = siblings[index], siblings[max(index - 1, 0) : index + 2]
        if text.role == "text" and text.name in SEPARATORS:
            return any(node.role == "link" for node in beside)
        named = (node for node in beside if node.role not in ("text", "link", "button"))
        return text.role == "text" and any(node.name == text.name for node in named)

    return [node for index, node in enumerate(siblings) if not is_label(index)]

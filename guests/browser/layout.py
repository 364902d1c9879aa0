"""An outline as lines: the main content first, long navigation folded, and cut into pages."""

import json
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from guests.browser.changes import REF
from guests.browser.outline import CONTROLS, FIELDS, Node
from guests.desktop.elements import shortened

MAX_URL_CHARS = 200

URGENT = "alertdialog", "dialog", "alert"
SURROUNDS = {"navigation", "banner", "contentinfo", "complementary", "menubar"}
# More controls than this are folded. Inside the main content they are more often what is wanted.
MAX_UNFOLDED = 12
MAX_UNFOLDED_IN_MAIN = 40
MAX_OPTIONS = 20
# Of each role in a fold, the ends are shown: a pager's Next link is its last.
KEPT_FIRST, KEPT_LAST = 3, 2
ALWAYS_KEPT = {*FIELDS, *URGENT, "status"}


def main_first(nodes: list[Node]) -> list[Node]:
    """Dialogs and alerts, then the main content, then the rest, with navigation last."""
    lifted: list[Node] = []

    def lift(siblings: list[Node]) -> list[Node]:
        rest = []
        for node in siblings:
            if node.role in (*URGENT, "main"):
                lifted.append(node)
            else:
                rest.append(node)
                if node.role not in ("iframe", "row", "listitem") and not node.is_control:
                    node.children = lift(node.children)
        return rest

    rest = sorted(lift(nodes), key=lambda node: node.role in SURROUNDS)
    first = sorted(lifted, key=lambda node: node.role == "main")
    shown = [*first, *rest]
    return [n for n in shown if n.children or n.name or n.role not in {*URGENT, *SURROUNDS}]


def without_repeats(nodes: list[Node], last_page: list[str]) -> list[Node]:
    """Fold the navigation that a site repeats on each of its pages, but keep its fields."""
    earlier = "\n{}\n".format(REF.sub("", "\n".join(last_page)))

    def fold(node: Node) -> Node:
        if node.role not in SURROUNDS or not node.ref:
            return node
        block = REF.sub("", "\n".join(lines([node], focus=False)))
        if f"\n{block}\n" not in earlier:
            return node
        kept = [leaf for leaf in _leaves(node) if leaf.role in ALWAYS_KEPT]
        note = Node("/folded", f"as on the last page. To use it, snapshot with ref {node.ref}")
        return replace(node, children=[*kept, note])

    return [*map(fold, nodes)]


def folded(nodes: list[Node]) -> list[Node]:
    has_main = any(node.role == "main" for node in nodes)

    def fold(node: Node, in_main: bool) -> Node:
        in_main = in_main or node.role in (*URGENT, "main")
        if not node.ref or not (most := _most_unfolded(node, in_main, has_main)):
            return replace(node, children=[fold(child, in_main) for child in node.children])
        leaves = [leaf for child in node.children for leaf in _leaves(child)]
        if sum(leaf.role in CONTROLS for leaf in leaves) <= most:
            return replace(node, children=[fold(child, in_main) for child in node.children])
        kept = [fold(leaf, in_main) for leaf in _ends_of(leaves)]
        if more := len(leaves) - len(kept):
            kept.append(Node("/folded", f"{more} more. For all, snapshot with ref {node.ref}"))
        return replace(node, children=kept)

    return [fold(node, False) for node in nodes]


def _most_unfolded(node: Node, in_main: bool, has_main: bool) -> int | None:
    if node.role in ("combobox", "listbox"):
        return MAX_OPTIONS
    if node.role in SURROUNDS:
        return MAX_UNFOLDED_IN_MAIN if in_main else MAX_UNFOLDED
    return MAX_UNFOLDED if node.role == "list" and has_main and not in_main else None


def _leaves(node: Node) -> Iterator[Node]:
    if node.is_control or node.role in ALWAYS_KEPT or not node.children:
        yield node
    else:
        for child in node.children:
            yield from _leaves(child)


def _ends_of(leaves: list[Node]) -> list[Node]:
    by_role = defaultdict(list)
    for leaf in leaves:
        by_role[leaf.role].append(leaf)
    ends = {leaf for alike in by_role.values() for leaf in alike[:KEPT_FIRST] + alike[-KEPT_LAST:]}
    return [n for n in leaves if n in ends or n.role in ALWAYS_KEPT or "selected" in n.states]


def lines(
    nodes: Iterable[Node], *, focus: bool = True, urls: bool = False, indent: str = ""
) -> Iterator[str]:
    """Without `urls`, a link shows its address only if it has no name or leaves the site."""
    for node in nodes:
        if node.role in ("text", "/folded"):
            yield f"{indent}- {node.role}: {node.name}"
            continue
        details, children = [], node.children
        if node.url and (urls or "://" in node.url or not (node.name or children)):
            details.append(f"/url: {node.url if urls else shortened(node.url, MAX_URL_CHARS)}")
        if node.placeholder and not children:
            details.append(f"/placeholder: {node.placeholder}")
        line = f"{indent}- {head(node, focus=focus)}"
        if [child.role for child in children] == ["text"]:
            yield f"{line}: {children[0].name}"
            children = []
        else:
            yield f"{line}:" if details or children else line
        yield from (f"{indent}  - {detail}" for detail in details)
        yield from lines(children, focus=focus, urls=urls, indent=f"{indent}  ")


def head(node: Node, *, focus: bool = False) -> str:
    words = [node.role, *([json.dumps(node.name, ensure_ascii=False)] if node.name else [])]
    words += [f"[{state}]" for state in node.states]
    if focus and node.has_focus and node.is_control:
        words.append("[active]")
    if node.ref:
        words.append(f"[ref={node.ref}]")
    return " ".join(words)


def pages(text: str, chars: int) -> list[str]:
    filled: list[list[str]] = [[]]
    room = chars
    for line in text.split("\n"):
        parts = [line] if len(line) <= chars // 3 else textwrap.wrap(line, chars // 3)
        for part in parts:
            if len(part) >= room:
                filled.append([])
                room = chars
            filled[-1].append(part)
            room -= len(part) + 1
    return ["\n".join(page) for page in filled]

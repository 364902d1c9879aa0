"""Read what a window shows from its accessibility tree, a level at a time.

Nothing out of sight is entered, so closed menus and the rest of a long page cost nothing.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from . import bus
from .boxes import Box
from .bus import Ref

# Bits of AT-SPI's state set.
STATES = {
    "active": 1,
    "busy": 3,
    "checked": 4,
    "editable": 7,
    "expanded": 10,
    "focused": 12,
    "modal": 16,
    "multiline": 17,
    "pressed": 20,
    "selected": 23,
    "enabled": 24,
    "showing": 25,
    "visible": 30,
    "popup": 42,
}
LABELLED_BY = 2
FOCUSABLE = 11
SHOWING_CONTROLS = bus.with_states(STATES["showing"], FOCUSABLE)

FIELDS = {"entry", "text", "password text", "spin button", "combo box", "slider"}
# Their children only repeat their names.
LEAVES = {"push button", "check box", "radio button", "entry", "password text", "scroll bar"}
NAMED_BY_TEXT = {"table cell", "icon", "label", "status bar"}
WITH_ATTRIBUTES = FIELDS | {"heading", "landmark"}

# A longer list of children is not read whole: only its ends, and around what is in view.
MAX_CHILDREN = 600
STRIDE = 60
MAX_ELEMENTS = 3000
LOADING_POLL_SECONDS = 0.2
# Chromium may never build a blank tab's tree, which then looks like one that is still to come.
BLANK_TITLES = ("about:blank - ", "chrome://newtab - ", "New Tab - ")
MENU_BORDER_PIXELS = 12


class TooLarge(Exception):
    """More is in view than can be read in good time."""


@dataclass(eq=False)
class Element:
    ref: Ref
    parent: "Element | None"
    states: set[str]
    role: str
    name: str
    box: Box
    child_count: int
    label: str = ""
    hint: str = ""
    value: str = ""
    level: int = 0
    children: "list[Element]" = field(default_factory=list)

    def walk(self) -> "Iterator[Element]":
        yield self
        for child in self.children:
            yield from child.walk()


class Reader:
    def __init__(
        self, deadline: float, sign: str = "showing", max_elements: int = MAX_ELEMENTS
    ) -> None:
        """Only elements with the state `sign` are read: "visible" takes in those out of view."""
        self.deadline, self.sign, self.max_elements = deadline, sign, max_elements
        self.count = self.skipped = 0
        self.is_long = False

    def states_of(self, refs: list[Ref]) -> list[set[str]]:
        answers = bus.ask_each(refs, bus.STATE, self.deadline)
        masks = [low | high << 32 for low, high in (answer or (0, 0) for answer in answers)]
        return [{name for name, bit in STATES.items() if mask >> bit & 1} for mask in masks]

    def showing(self, found: list[tuple[Ref, Element | None]], sign: str = "") -> list[Element]:
        """Make elements of those objects that are in view, each under its given parent."""
        sign, states = sign or self.sign, self.states_of([ref for ref, _ in found])
        kept = [(*pair, s) for pair, s in zip(found, states, strict=True) if sign in s]
        self.count += len(kept)
        self.skipped += len(found) - len(kept)
        if self.count > self.max_elements:
            raise TooLarge
        questions = bus.ROLE, bus.attribute("Name"), bus.EXTENTS, bus.attribute("ChildCount")
        answers = iter(bus.ask(((k[0], q) for k in kept for q in questions), self.deadline))
        elements = []
        for ref, parent, state in kept:
            role, name, extents, child_count = (next(answers) for _ in questions)
            box = Box(*map(int, extents or (0, 0, 0, 0)))
            elements.append(Element(ref, parent, state, role, name or "", box, child_count or 0))
            if parent:
                parent.children.append(elements[-1])
        return elements

    def windows_of(self, program: Ref) -> list[Element]:
        refs = bus.ask_one(program, bus.CHILDREN, self.deadline) or []
        return self.showing([(ref, None) for ref in refs])

    def fill(self, window: Element, popups: list[Box]) -> None:
        self.descend([window])
        for popup in popups:
            self.add_menu_in(popup, window)
        pages = [element for element in window.walk() if element.role == "document web"]
        for page in ([page for page in pages if page.box.area] or pages)[:1]:
            if not window.name.startswith(BLANK_TITLES):
                self.wait_for_content(page)
            self.add_strays(page)
        self.add_details(list(window.walk()))

    def descend(self, level: list[Element]) -> None:
        while parents := [e for e in level if e.child_count > 0 and e.role not in LEAVES]:
            short = [e for e in parents if e.child_count <= MAX_CHILDREN]
            lists = bus.ask_each((e.ref for e in short), bus.CHILDREN, self.deadline)
            children = dict(zip(short, lists, strict=True))
            children |= {e: self.children_near_view(e) for e in parents if e not in children}
            level = self.showing([(ref, e) for e in parents for ref in children[e] or ()])

    def add_menu_in(self, popup: Box, window: Element) -> None:
        """GTK 2 never says that a menu's items are showing, and a closed menu's keep their places.

        So a menu is open if its items, and no other's, fill a popup exactly.
        """
        menus = [element for element in window.walk() if element.role == "menu"]
        if any(popup.holds(item.box.centre) for menu in menus for item in menu.children):
            return
        empty = [menu for menu in menus if not menu.children]
        lists = self.answers(empty, bus.CHILDREN)
        self.showing([(ref, menu) for menu, refs in lists for ref in refs], "visible")
        fitting = [
            menu
            for menu in empty
            if menu.children
            and Box.around(item.box for item in menu.children).distance(popup) < MENU_BORDER_PIXELS
        ]
        for menu in empty:
            if fitting != [menu]:
                menu.children = []

    def wait_for_content(self, page: Element) -> None:
        """A page is drawn before its tree is built."""
        while "busy" in page.states or not page.box.area:
            if any(element.name for element in page.walk() if element is not page):
                return
            if time.monotonic() > self.deadline - bus.ANSWER_SECONDS / 2:
                raise TooLarge
            time.sleep(LOADING_POLL_SECONDS)
            for fresh in self.showing([(page.ref, None)]):
                page.states, page.name, page.box = fresh.states, fresh.name, fresh.box
                page.child_count, page.children = fresh.child_count, []
                self.descend([page])

    def add_strays(self, page: Element) -> None:
        """A dialog or a banner can be fixed in view, though what holds it has scrolled away."""
        if not self.skipped or self.is_long:
            return
        known = {element.ref: element for element in page.walk()}
        for ref in bus.ask_one(page.ref, SHOWING_CONTROLS, self.deadline) or ():
            if ref not in known:
                line = bus.lineage(ref, self.deadline)
                strays = line[: next((n for n, r in enumerate(line) if r in known), None)]
                in_view = zip(strays, self.states_of(strays), strict=True)
                top = [stray for stray, states in in_view if "showing" in states][-1:]
                holder = next((known[above] for above in line if above in known), page)
                if holder.role not in LEAVES:
                    self.descend(found := self.showing([(stray, holder) for stray in top]))
                    known |= {element.ref: element for top in found for element in top.walk()}

    def children_near_view(self, parent: Element) -> list[Ref]:
        self.is_long = True
        last = (parent.child_count - 1) // STRIDE
        todo, strides = {0, last} | self.strides_in_view(parent), {}
        while todo:
            stride = todo.pop()
            indexes = range(stride * STRIDE, min((stride + 1) * STRIDE, parent.child_count))
            refs = bus.ask(((parent.ref, bus.child(index)) for index in indexes), self.deadline)
            strides[stride] = [ref for ref in refs if ref]
            if any("showing" in state for state in self.states_of(strides[stride])):
                todo |= {max(stride - 1, 0), min(stride + 1, last)} - strides.keys()
            if len(strides) * STRIDE > MAX_ELEMENTS:
                raise TooLarge
        return [ref for stride in sorted(strides) for ref in strides[stride]]

    def strides_in_view(self, parent: Element) -> set[int]:
        """Find some children that are in view, by asking what lies at a few points."""
        view, above = parent.box, parent.parent
        while above:
            view, above = view.clipped(above.box) if above.box.area else view, above.parent
        points = [
            (view.x + across, view.y + view.height * sixth // 6)
            for sixth in range(1, 6)
            for across in (20, view.width // 2)
        ]
        hits = bus.ask(((parent.ref, bus.at_point(*point)) for point in points), self.deadline)
        lines = [bus.lineage(hit, self.deadline) for hit in set(hits)]
        found = [line[line.index(parent.ref) - 1] for line in lines if parent.ref in line[1:]]
        return {max(i or 0, 0) // STRIDE for i in bus.ask_each(found, bus.INDEX, self.deadline)}

    def answers(self, elements: list[Element], question: bus.Question) -> Iterator[tuple]:
        answers = bus.ask_each((element.ref for element in elements), question, self.deadline)
        return (pair for pair in zip(elements, answers, strict=True) if pair[1])

    def add_details(self, elements: list[Element]) -> None:
        """Ask the dearer questions, of those elements alone that may have a useful answer."""
        nameless = [e for e in elements if not e.name]
        texts = [e for e in nameless if e.role in NAMED_BY_TEXT and not e.children]
        for element, text in self.answers(texts, bus.TEXT):
            element.name = text
        fields = [e for e in elements if e.role in FIELDS]
        one_line = [e for e in fields if e.role != "password text" and "multiline" not in e.states]
        one_line += [e for e in elements if e.role == "push button"]
        for element, text in self.answers(one_line, bus.TEXT):
            element.value = text
        described = [e for e in elements if e.role in FIELDS or e.role.endswith("button")]
        for element, description in self.answers(described, bus.attribute("Description")):
            element.hint = description
        marked = [e for e in elements if e.role in WITH_ATTRIBUTES]
        for element, attributes in self.answers(marked, bus.ATTRIBUTES):
            element.hint = attributes.get("placeholder-text") or attributes.get(
                "placeholder", element.hint
            )
            element.level = int(attributes.get("level", 0))
            if element.role == "landmark":
                element.role = attributes.get("xml-roles", "region")
        names = {element.ref: element.name for element in elements}
        labelled = {*fields, *(e for e in nameless if e.role in ("panel", "table", "push button"))}
        for element, relations in self.answers(list(labelled), bus.RELATIONS):
            labels = dict(relations).get(LABELLED_BY, ())
            element.label = " ".join(names.get(label, "") for label in labels).strip()

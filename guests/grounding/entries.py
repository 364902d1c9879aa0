"""Work out which texts are about which controls: labels, column headings, rows and cards."""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from guests.grounding.things import Entry, Thing, in_one_column, on_one_line
from guests.grounding.vocabulary import CHOICES, FIELDS, ITEMS, kinds
from guests.grounding.words import INFERRED, PART, Name, words_of

# Where nothing repeats, only a block this small shows that its text is about its control.
MAX_PARTS = 4
LABEL_GAP_PIXELS = 40
WHOLE_SCREENS = kinds("page window main")

# How many controls of one likeness each thing holds.
Twins = Counter[tuple[Thing, tuple[str, str]]]


def find(things: list[Thing]) -> list[Thing]:
    """Name fields by their labels, and return the entries and the columns."""
    columns = [
        column for thing in things if thing.kind == "headers" for column in columns_of(thing)
    ]
    controls = [thing for thing in things if thing.is_control]
    twins = Counter((above, c.likeness) for c in controls for above in c.ancestors())
    owned: defaultdict[Thing, set[Thing]] = defaultdict(set)
    texts = functools.cache(texts_of)
    for control in controls:
        for unit in units_of(control, twins, texts):
            owned[unit].add(control)
    for thing in things:
        if thing.kind in ITEMS | {"dialog", "alert"} and thing.children:
            owned[thing] |= set(own_parts(thing))
    for control in controls:
        if control.kind in FIELDS | CHOICES or not control.names:
            infer_label(control)
    return [*columns, *(entry(unit, members) for unit, members in owned.items())]


def own_parts(unit: Thing) -> Iterator[Thing]:
    """All in a unit, short of any page, and of rows and items that have controls of their own."""
    for child in unit.children:
        is_a_unit = child.kind in ITEMS and unit.holds_controls
        if child.kind != "page" and not is_a_unit:
            yield child
            yield from own_parts(child)


def siblings(thing: Thing) -> list[Thing]:
    return thing.parent.children if thing.parent else [thing]


def texts_of(unit: Thing) -> list[Thing]:
    parts = list(own_parts(unit))
    # A link or a choice names its row, unless such things are all that the row holds.
    naming = {"link", "icon", "item", *CHOICES}
    if unit.kind not in ITEMS and all(part.kind in naming for part in parts if not part.children):
        return []
    return [part for part in parts if part.names and (part.is_text or part.kind in naming)]


def units_of(
    control: Thing, twins: Twins, texts: Callable[[Thing], list[Thing]]
) -> Iterator[Thing]:
    """The rows, lines and cards whose texts say what a control acts on."""
    has_text = False
    for unit in control.ancestors():
        if unit.kind in WHOLE_SCREENS | {"dialog"} or unit.kind in ITEMS:
            return
        if has_text and twins[unit, control.likeness] > 1:
            return
        if not has_text and any(text is not control for text in texts(unit)):
            has_text = True
            if unit.kind == "line" or len(unit.children) <= MAX_PARTS:
                yield unit
                continue
        repeats = unit.parent and twins[unit.parent, control.likeness] > 1
        if (
            has_text
            and repeats
            and any(
                twins[other, control.likeness] and are_alike(unit, other)
                for other in siblings(unit)
                if other is not unit
            )
        ):
            yield unit


def are_alike(one: Thing, other: Thing) -> bool:
    same_shape = len(one.children) == len(other.children) or on_one_line(one.box, other.box)
    return one.kind == other.kind and same_shape


def entry(unit: Thing, members: set[Thing]) -> Entry:
    texts = texts_of(unit)
    found = Entry(unit.kind, unit.box, parent=unit.parent, order=unit.order, texts=texts, of=unit)
    found.members, found.states = members, unit.states
    found.title = texts[0].title if texts else ""
    for text in texts:
        for name in text.names:
            # "2" in a later column is a quantity, and does not make its row "order 2".
            if text is texts[0] or not (name.words[0].isdigit() and len("".join(name.words)) < 3):
                part_cost = None if name.part_cost is None else name.part_cost + INFERRED
                found.names.append(Name(name.words, name.cost + INFERRED, part_cost))
    return found


def columns_of(headers: Thing) -> Iterator[Thing]:
    table = next((above for above in headers.ancestors() if above.kind == "table"), headers)
    cells = [cell for row in table.walk() if row.kind == "row" for cell in row.children]
    for header in headers.children:
        own = [cell for cell in cells if header.box.x <= cell.box.centre[0] < header.box.right]
        column = Thing.holding("column", [header, *own])
        column.parent, column.order, header.heads = table, header.order, column
        column.call(header.title)
        for cell in own:
            for part in cell.walk():
                part.column = words_of(header.title)
        yield column


def infer_label(control: Thing) -> None:
    """A field without a label is called by the text beside or just above it."""
    if control.control and control.control.label:
        return
    spot, is_nameless = control, not control.title
    while spot.parent and len(spot.parent.children) == 1:
        spot = spot.parent
    row = siblings(spot)
    index = row.index(spot)
    before, after = row[max(index - 1, 0) : index], row[index + 1 : index + 2]
    if not before and spot.parent and spot.parent.kind == "line" and spot.parent.parent:
        lines = spot.parent.parent.children
        before = lines[: lines.index(spot.parent)][-1:]
    # A choice is followed by its label, unless its line runs "label, choice, label, choice".
    follows = control.kind in CHOICES and (row[-1].is_text or not row[0].is_text)
    for text in [*after, *before] if follows else before:
        gap = control.box.y - text.box.bottom
        is_above = -4 < gap < LABEL_GAP_PIXELS and in_one_column(text.box, control.box)
        if text.is_text and (on_one_line(text.box, control.box) or is_above):
            if is_nameless:
                control.call(text.title, INFERRED)
            elif text.kind == "text" and control.kind in FIELDS:
                control.call(text.title, PART, None)
            return

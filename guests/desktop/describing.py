"""A control of the accessibility tree, in the words that its approver is shown."""

from guests.agent.desktop.protocol import MAX_TEXT
from guests.desktop.elements import Element
from guests.grounding.controls import Control
from guests.grounding.things import Thing
from guests.grounding.vocabulary import BUTTONS, CHOICES, FIELDS, ITEMS

SURFACES = "page", "window", "dialog"


def element_of(thing: Thing, controls: list[Control]) -> Element:
    row = _row_of(thing)
    holder = None if thing.kind == "link" else _form_of(thing, row, controls) or row
    return Element(
        role=thing.kind,
        name=thing.title,
        row=_words(row) if row else "",
        fields=_filled(holder, controls) if holder else [],
    )


def _words(holder: Thing) -> str:
    leaves = (part for part in holder.walk() if not part.children and part.kind not in FIELDS)
    return " ".join(leaf.title for leaf in leaves if leaf.title)


def _blocks_around(thing: Thing) -> list[Thing]:
    blocks = []
    for above in thing.ancestors():
        if above.kind in SURFACES:
            break
        blocks.append(above)
    return blocks


def _row_of(thing: Thing) -> Thing | None:
    """Its row, or the largest block that holds it and none of its twins."""
    blocks = _blocks_around(thing)
    twins = {one for one in thing.surface.members if one.likeness == thing.likeness} - {thing}
    cards = [block for block in blocks if twins and not twins & block.members]
    rows = [
        *(block for block in blocks if block.kind == "row"),
        *cards[-1:],
        *(block for block in blocks if block.kind in ITEMS),
    ]
    return next((row for row in rows if _words(row) not in ("", thing.title)), None)


def _form_of(thing: Thing, row: Thing | None, controls: list[Control]) -> Thing | None:
    form = next((above for above in thing.ancestors() if above.kind in ("form", "dialog")), None)
    if form or row or thing.kind not in BUTTONS or thing.surface.kind != "page":
        return form
    blocks = [*_blocks_around(thing), thing.surface]
    return next((block for block in blocks if _filled(block, controls)), None)


def _filled(holder: Thing, controls: list[Control]) -> list[tuple[str, str]]:
    values = [(part.title, _value(part, controls)) for part in holder.walk()]
    return [(label, value) for label, value in values if value]


def _value(field: Thing, controls: list[Control]) -> str:
    if field.kind in CHOICES:
        return "checked" if "checked" in field.states else ""
    if field.kind not in FIELDS or not field.control:
        return ""
    value = field.control.value.replace("\ufffc", "") or _shown_option(field.control, controls)
    # It may be a password that the page was asked to show, or a secret that was cut short.
    is_private = "password" in field.title.casefold() or len(value) >= MAX_TEXT
    return "[hidden]" if value and is_private else value


def _shown_option(menu: Control, controls: list[Control]) -> str:
    start = next(index for index, control in enumerate(controls) if control is menu)
    for control in controls[start + 1 :]:
        if control.parent is None or control.parent < start:
            break
        if "selected" in control.states:
            return control.name
    return ""

"""The controls that a person could see and use now: in view, uncovered, and not behind a modal."""

import itertools
import time
from collections.abc import Iterator
from typing import Any

from . import bus, windows
from .boxes import Box
from .protocol import MAX_TEXT
from .tree import Element, Reader, TooLarge
from .windows import Window

# A window in the background may not hold up work in the one in front.
BACKGROUND_SECONDS = 1.5
CLIPPING = {"scroll pane", "viewport", "document web", "internal frame"}
MENUS = {"menu", "combo box"}
# A popup's window is larger than its contents by its shadow.
SHADOW_PIXELS = 150


def read_controls() -> dict[str, Any]:
    """Controls in reading order, each after its parent, and the windows that they were seen in."""
    stack, active = windows.shown(), windows.active()
    controls: list[dict[str, Any]] = []
    too_large = ""
    for pid in dict.fromkeys(window.pid for window in reversed(stack)):
        own = [window for window in stack if window.pid == pid]
        if not any(is_usable(window, stack) for window in own):
            continue
        if pid not in bus.programs():
            for window in filter(lambda window: window.is_terminal, own):
                add(terminal(window), None, window, window.box, stack, controls)
            continue
        in_front = active is not None and active.pid == pid
        reader = Reader(time.monotonic() + (bus.ANSWER_SECONDS if in_front else BACKGROUND_SECONDS))
        try:
            for window, top in paired(own, reader.windows_of(bus.programs()[pid]), active):
                if is_usable(window, stack):
                    reader.fill(top, [other.box for other in own if other.is_popup])
                    top.name, top.label = window.title or top.name, window.program
                    top.states = top.states - {"active"} | (
                        {"active"} if window == active else set()
                    )
                    add(top, None, window, window.box, stack, controls)
        except (bus.NoAnswer, TooLarge):
            if in_front and active:
                if not reader.count:
                    raise bus.hung(active) from None
                # With the front window unread, no control elsewhere is known to be the only fit.
                controls, too_large = [], active.title or active.program
                break
    layout = [summary(window, active) for window in stack]
    return {"controls": controls, "too_large": too_large, "windows": layout}


def read_windows() -> list[dict[str, Any]]:
    """The programs' windows that are at least partly in view, from the back to the front."""
    stack, active = windows.shown(), windows.active()
    framed = [window for window in stack if not (window.is_panel or window.is_popup)]
    return [summary(w, active) for w in framed if uncovered(w.box, w, stack).area]


def summary(window: Window, active: Window | None) -> dict[str, Any]:
    # A menu's window names no program.
    owner = active if window.is_popup and active else window
    return {
        "id": window.id,
        "box": window.box,
        "title": owner.title,
        "is_browser": owner.program == "chromium",
        "is_active": active is not None and window.id == active.id,
    }


def terminal(window: Window) -> Element:
    """A terminal has no tree, but it is one control, and the X server knows where."""
    states = {"enabled", "active"} if window == windows.active() else {"enabled"}
    ref = "", str(window.id)
    return Element(ref, None, states, "terminal", window.title, window.box, 0, label=window.program)


def is_usable(window: Window, stack: list[Window]) -> bool:
    above = stack[stack.index(window) + 1 :]
    blocked = any(
        other.is_modal and other.pid == window.pid and other.parent in (0, window.id)
        for other in above
    )
    return not blocked and uncovered(window.box, window, stack).area > 0


def uncovered(box: Box, window: Window, stack: list[Window]) -> Box:
    box = box.clipped(windows.screen_box())
    for other in stack[stack.index(window) + 1 :]:
        box = box.without(other.box)
    return box


def paired(
    own: list[Window], tops: list[Element], active: Window | None
) -> Iterator[tuple[Window, Element]]:
    """AT-SPI names no X window, so pair those that are most alike. Hidden popups pair with none."""

    def unlikeness(pair: tuple[Window, Element]) -> int:
        window, top = pair
        return (
            top.box.distance(window.box)
            + 100 * (not top.name.startswith(window.title))
            + 50 * (("active" in top.states) != (window == active))
        )

    taken: set[object] = set()
    for window, top in sorted(itertools.product(own, tops), key=unlikeness):
        if not taken & {window, top} and top.box.distance(window.box) < SHADOW_PIXELS:
            taken |= {window, top}
            yield window, top


def popup_of(element: Element, stack: list[Window]) -> Window | None:
    """A menu's items hang under their window's tree, but are drawn in a window of their own."""
    in_menu = element.parent is not None and element.parent.role in MENUS
    for window in reversed(stack):
        if window.is_popup and element.box.clipped(window.box).area > element.box.area / 2:
            is_item = in_menu and ("menu" in element.role or element.role == "list item")
            if is_item or (element.children and element.box.distance(window.box) < SHADOW_PIXELS):
                return window
    return None


def add(
    element: Element,
    parent: int | None,
    window: Window,
    frame: Box,
    stack: list[Window],
    controls: list[dict[str, Any]],
) -> None:
    if popup := popup_of(element, stack):
        window, frame = popup, popup.box
    if element.role in CLIPPING and element.box.area:
        frame = element.box.clipped(frame)
    box = uncovered(element.box.clipped(frame), window, stack)
    controls.append(described(element, parent, box, {"floating"} if window.is_popup else set()))
    index = len(controls) - 1
    for child in element.children:
        add(child, index, window, frame, stack, controls)


def described(element: Element, parent: int | None, box: Box, more: set[str]) -> dict[str, Any]:
    """An element as the worker gets it, with `more` states."""
    states = element.states - {"showing", "visible", "enabled"} | more
    if "enabled" not in element.states:
        states.add("disabled")
    texts = {name: getattr(element, name)[:MAX_TEXT] for name in ("name", "label", "hint", "value")}
    return {
        "id": " ".join(element.ref),
        "parent": parent,
        "role": element.role or "unknown",
        "level": element.level,
        "states": sorted(states),
        **texts,
        **box._asdict(),
    }

"""The mouse, the keyboard and the screen. Controls are described in words, never by pixels."""

import re
from functools import partial
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from guests.browser import places
from guests.browser.addresses import openable, origin
from guests.desktop import control
from guests.desktop.actions import Desktop, Wanted
from guests.desktop.elements import Sighting
from guests.errors import GuestError
from guests.grounding.controls import MAX_TARGET, Purpose
from policy.catalog import Category
from turns.base.errors import CallFailed
from turns.calls.tool import Arguments, LiveCall, Needs, Recovery, Result, Words, tool
from turns.llm.grounding import grounding_model
from turns.tools.browser import page_facts

Target = Annotated[Words, Field(max_length=MAX_TARGET)]
URL = re.compile(r"(https?|file)://")
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")

desktop_tool = partial(
    tool, category=Category.DESKTOP, needs=Needs.DESKTOP, after_crash=Recovery.REPORT_UNKNOWN
)


def desktop_of(call: LiveCall) -> Desktop:
    control.require_bot(call.guest)
    model = grounding_model(call.bot.owner_id, call.turn, call.check)
    may_use_browser = "origin" in call.facts
    return Desktop(call.guest, call.check, model, call.masker(), call.approved, may_use_browser)


def aims_of(args: Arguments) -> list[Wanted]:
    """What a call points at, in order. With nothing, it acts on the window in front."""
    match args:
        case GroundedClick(target=target):
            return [(target, Purpose.CLICK)]
        case Type(target=str(target)):
            return [(target, Purpose.TYPE)]
        case Scroll(target=str(target)):
            return [(target, Purpose.POINT)]
        case Drag(source=source, target=target):
            return [(source, Purpose.CLICK), (target, Purpose.POINT)]
    return []


def facts(call: LiveCall, args: Arguments) -> dict[str, Any]:
    """A call that is aimed at Chromium is judged by its page's origin, as `browser` is."""
    if not (windows := desktop_of(call).browser_windows(*aims_of(args))):
        return {}
    origins = places.tab_origins(call.guest, call.check)
    # Chromium does not say which tab each of several windows shows.
    origins = origins[:1] if windows == 1 else origins
    return page_facts(call, origins, any_frame_of_tabs=len(origins))


def sight(call: LiveCall, args: Arguments) -> Sighting | None:
    return desktop_of(call).sight(*aims) if (aims := aims_of(args)) else None


input_tool = partial(desktop_tool, facts=facts, sight=sight)


def with_screen(desktop: Desktop, done: str) -> Result:
    """Say what was done even if no picture follows, or the model would do it again."""
    element = " onto ".join(map(str, desktop.elements))
    try:
        return Result(done, picture=desktop.screenshot(), element=element)
    except GuestError as error:
        return Result(f"{done} There is no screenshot of the outcome. {error}", element=element)


class Screenshot(Arguments):
    """See your desktop. Every desktop tool returns a screenshot."""


@desktop_tool(after_crash=Recovery.REPEAT, doing=lambda _: "Looking at the screen")
def screenshot(call: LiveCall, args: Screenshot) -> Result:
    return Result("This is the screen.", picture=desktop_of(call).screenshot())


class GroundedClick(Arguments):
    """Click a control that is in view on the desktop. If none or several fit, nothing is
    clicked."""

    target: Target
    """Label, kind and, among several, place: the Delete button in the row for Ana; Back in the
    browser's toolbar."""
    button: Literal["left", "right", "middle"] = "left"
    count: int = Field(1, ge=1, le=3)
    """2 to double-click."""


@input_tool(asks=True, doing=lambda args: f"Clicking {args.target}")
def grounded_click(call: LiveCall, args: GroundedClick) -> Result:
    desktop = desktop_of(call)
    desktop.click(args.target, args.button, args.count)
    return with_screen(desktop, f"Clicked {desktop.elements[0]}.")


class Type(Arguments):
    """Type text, or a secret by name (only into a field that hides it), on the desktop. Tabs and
    line breaks go in as text, but a final break presses Enter."""

    text: str | None = Field(None, max_length=100_000)
    secret: str | None = None
    target: Target | None = None
    """A field to click first."""
    clear: bool = False
    """Empty it first."""
    enter: bool = False
    """Then press Enter."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.text is None) == (self.secret is None):
            raise ValueError("give either text or secret")
        return self


@input_tool(name="type", asks=True, doing=lambda _: "Typing")
def type_text(call: LiveCall, args: Type) -> Result:
    desktop = desktop_of(call)
    text = call.secret(args.secret) if args.secret is not None else args.text or ""
    text = re.sub(r"\r\n?", "\n", text)
    if CONTROL_CHARACTER.search(text):
        raise CallFailed("A control character cannot be typed. Press its key with hotkey.")
    desktop.type(text, args.target, clear=args.clear, enter=args.enter)
    return with_screen(desktop, f"Typed in {desktop.elements[0]}." if args.target else "Typed.")


class Hotkey(Arguments):
    """Press desktop keys in turn, by xdotool's names: ctrl+s Page_Down."""

    keys: Words = Field(max_length=200)


@input_tool(asks=True, doing=lambda args: f"Pressing {args.keys}")
def hotkey(call: LiveCall, args: Hotkey) -> Result:
    desktop = desktop_of(call)
    desktop.hotkey(args.keys)
    return with_screen(desktop, "Pressed.")


class Scroll(Arguments):
    """Scroll a desktop panel, by default the front window."""

    direction: Literal["up", "down", "left", "right"]
    target: Target | None = None
    amount: int = Field(3, ge=1, le=100)
    """Notches; 5 are a screen."""


@input_tool(doing=lambda _: "Scrolling")
def scroll(call: LiveCall, args: Scroll) -> Result:
    desktop = desktop_of(call)
    desktop.scroll(args.direction, args.amount, args.target)
    return with_screen(desktop, "Scrolled.")


class Drag(Arguments):
    """Drag one thing on the desktop onto another."""

    source: Target
    target: Target


@input_tool(asks=True, doing=lambda args: f"Dragging {args.source}")
def drag(call: LiveCall, args: Drag) -> Result:
    desktop = desktop_of(call)
    desktop.drag(args.source, args.target)
    return with_screen(desktop, "Dragged {} onto {}.".format(*desktop.elements))


class OpenApp(Arguments):
    """Open on the desktop: editor, files, terminal, browser, another program (no arguments) or a
    path."""

    name: Words = Field(max_length=4096)


def address_facts(call: LiveCall, args: OpenApp) -> dict[str, Any]:
    is_url = URL.match(args.name.strip())
    return page_facts(call, [origin(openable(args.name))]) if is_url else {}


@desktop_tool(asks=True, facts=address_facts, doing=lambda args: f"Opening {args.name}")
def open_app(call: LiveCall, args: OpenApp) -> Result:
    desktop = desktop_of(call)
    return with_screen(desktop, f'"{desktop.open_app(args.name.strip())}" is in front.')


class SwitchApp(Arguments):
    """Raise an open window, by its program or part of its title."""

    name: Words = Field(max_length=4096)


@desktop_tool(asks=True, doing=lambda args: f"Switching to {args.name}")
def switch_app(call: LiveCall, args: SwitchApp) -> Result:
    desktop = desktop_of(call)
    return with_screen(desktop, f'"{desktop.switch_app(args.name.strip())}" is in front.')

"""The mouse, the keyboard and the screen. Controls are described in words, never by pixels."""

import re
from functools import partial
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from guests.desktop import control
from guests.desktop.actions import Desktop
from guests.errors import GuestError
from guests.grounding.controls import MAX_TARGET
from policy.catalog import Category
from turns.base.errors import CallFailed
from turns.calls.tool import Arguments, LiveCall, Needs, Recovery, Result, Words, tool
from turns.llm.seeing import grounding_model

Target = Annotated[Words, Field(max_length=MAX_TARGET)]
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")

desktop_tool = partial(
    tool, category=Category.DESKTOP, needs=Needs.DESKTOP, after_crash=Recovery.REPORT_UNKNOWN
)


def desktop_of(call: LiveCall) -> Desktop:
    control.require_bot(call.guest)
    model = grounding_model(call.bot.owner_id, call.turn, call.check)
    return Desktop(call.guest, call.check, model)


def with_screen(desktop: Desktop, done: str) -> Result:
    """Say what was done even if no picture follows, or the model would do it again."""
    try:
        return Result(done, picture=desktop.screenshot())
    except GuestError as error:
        return Result(f"{done} There is no screenshot of the outcome. {error}")


class Screenshot(Arguments):
    """See your desktop. Every other desktop tool returns a screenshot too."""


@desktop_tool(after_crash=Recovery.REPEAT, doing=lambda _: "Looking at the screen")
def screenshot(call: LiveCall, args: Screenshot) -> Result:
    return Result("This is the screen.", picture=desktop_of(call).screenshot())


class GroundedClick(Arguments):
    """Click a control on the desktop that you describe in words.

    If no control fits, or several do, nothing is clicked and you are told what was seen. Only what
    is in view can be clicked, so scroll first. For web pages, prefer the browser tool.
    """

    target: Target
    """Its label as shown and its kind, and where it is if there are several: "the Save button in
    the dialog", "the Delete button in the row for Ana", "the second Edit link". For the browser's
    own controls say so: "the Back button in the browser's toolbar"."""
    button: Literal["left", "right", "middle"] = "left"
    count: int = Field(1, ge=1, le=3)
    """2 for a double click."""


@desktop_tool(asks=True, doing=lambda args: f"Clicking {args.target}")
def grounded_click(call: LiveCall, args: GroundedClick) -> Result:
    desktop = desktop_of(call)
    desktop.click(args.target, args.button, args.count)
    return with_screen(desktop, "Clicked.")


class Type(Arguments):
    """Type text in any language, or a secret from your vault, on the desktop.

    Tabs and line breaks go in as text, except that a final line break presses Enter. To move
    between fields, name a target or use hotkey.
    """

    text: str | None = Field(None, max_length=100_000)
    secret: str | None = None
    """A secret's name, in place of text. Type it only into a field that hides it."""
    target: Target | None = None
    """The field to click first, described as for grounded_click. Without it, the text goes to
    whatever has the keyboard."""
    clear: bool = False
    """Replace what the field holds."""
    enter: bool = False
    """Press Enter afterwards."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.text is None) == (self.secret is None):
            raise ValueError("give either text or secret")
        return self


@desktop_tool(name="type", asks=True, doing=lambda _: "Typing")
def type_text(call: LiveCall, args: Type) -> Result:
    desktop = desktop_of(call)
    text = call.secret(args.secret) if args.secret is not None else args.text or ""
    text = re.sub(r"\r\n?", "\n", text)
    if CONTROL_CHARACTER.search(text):
        raise CallFailed("A control character cannot be typed. Press its key with hotkey.")
    desktop.type(text, args.target, clear=args.clear, enter=args.enter)
    return with_screen(desktop, "Typed.")


class Hotkey(Arguments):
    """Press keys on the desktop."""

    keys: Words = Field(max_length=200)
    """By xdotool's names: "ctrl+s", "Escape", "alt+F4", "Page_Down". Spaces separate keys that
    are pressed one after another."""


@desktop_tool(asks=True, doing=lambda args: f"Pressing {args.keys}")
def hotkey(call: LiveCall, args: Hotkey) -> Result:
    desktop = desktop_of(call)
    desktop.hotkey(args.keys)
    return with_screen(desktop, "Pressed.")


class Scroll(Arguments):
    """Turn the mouse wheel on the desktop."""

    direction: Literal["up", "down", "left", "right"]
    target: Target | None = None
    """The list or panel to scroll, in words. Without it, the middle of the front window."""
    amount: int = Field(3, ge=1, le=100)
    """Notches of the wheel. Five are about a screen of a web page."""


@desktop_tool(doing=lambda _: "Scrolling")
def scroll(call: LiveCall, args: Scroll) -> Result:
    desktop = desktop_of(call)
    desktop.scroll(args.direction, args.amount, args.target)
    return with_screen(desktop, "Scrolled.")


class Drag(Arguments):
    """Drag one thing on the desktop onto another. Describe both as for grounded_click."""

    source: Target
    target: Target


@desktop_tool(asks=True, doing=lambda args: f"Dragging {args.source}")
def drag(call: LiveCall, args: Drag) -> Result:
    desktop = desktop_of(call)
    desktop.drag(args.source, args.target)
    return with_screen(desktop, "Dragged.")


class OpenApp(Arguments):
    """Open a program or a file on the desktop, and wait until its window is in front."""

    name: Words = Field(max_length=4096)
    """One of editor, files, terminal and browser, another program's name with no arguments, or
    the path of a file or folder."""


@desktop_tool(asks=True, doing=lambda args: f"Opening {args.name}")
def open_app(call: LiveCall, args: OpenApp) -> Result:
    desktop = desktop_of(call)
    return with_screen(desktop, f'"{desktop.open_app(args.name.strip())}" is in front.')


class SwitchApp(Arguments):
    """Bring a window that is already open to the front."""

    name: Words = Field(max_length=4096)
    """Part of its title, or its program."""


@desktop_tool(asks=True, doing=lambda args: f"Switching to {args.name}")
def switch_app(call: LiveCall, args: SwitchApp) -> Result:
    desktop = desktop_of(call)
    return with_screen(desktop, f'"{desktop.switch_app(args.name.strip())}" is in front.')

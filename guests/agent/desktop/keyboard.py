"""Typing, and pressing keys."""

import ctypes
import re
import threading
import time

from . import bus, clipboard, fields, screen, windows
from .protocol import Refusal
from .xdotool import xdotool

# xdotool garbles anything beyond ASCII, and is slow on long text. The rest is pasted.
TYPEABLE = re.compile(r"[ -~]{0,200}")
PASTE_SECONDS = 5
REREAD_SECONDS = 1
# The window manager takes these, so they work on a hung program too.
WINDOW_KEYS = {"alt+F4", "alt+Tab", "alt+shift+Tab", "super+d"}

MODIFIERS = {"alt", "ctrl", "meta", "shift", "super"}
COMMON_NAMES = "BackSpace Tab Return Escape Delete Insert Home End Page_Up Page_Down Left Right Up Down Menu space"  # noqa: E501
SPELLINGS = {
    **{name.lower().replace("_", ""): name for name in COMMON_NAMES.split()},
    **{f"f{number}": f"F{number}" for number in range(1, 25)},
    **{modifier: modifier for modifier in MODIFIERS},
    "control": "ctrl",
    "enter": "Return",
    "esc": "Escape",
    "del": "Delete",
    "-": "minus",
    "=": "equal",
    ",": "comma",
    ".": "period",
    "/": "slash",
}


def key_name(name: str, *, is_shortcut: bool) -> str:
    """xdotool skips a name that it does not know and presses the others, so check each first."""
    if known := SPELLINGS.get(name.lower().replace("_", "")):
        return known
    if not re.fullmatch(r"\w+", name) or not ctypes.CDLL("libX11.so.6").XStringToKeysym(
        name.encode()
    ):
        raise Refusal(
            f'There is no key named "{name}", so nothing was pressed. Use the names of xdotool, '
            "such as Return, Escape, Page_Down, F5, plus or ctrl+s."
        )
    # People write Ctrl+S for ctrl+s, but xdotool would add shift.
    return name.lower() if is_shortcut and len(name) == 1 else name


def hotkey(keys: str) -> None:
    chords = [
        "+".join(key_name(name, is_shortcut="+" in chord) for name in chord.split("+"))
        for chord in re.sub(r"\s*\+\s*", "+", keys).split()
    ]
    if not WINDOW_KEYS.issuperset(chords):
        bus.require_answer(windows.active())
    press(*chords)


def press(*chords: str) -> None:
    xdotool("key", "--clearmodifiers", *chords)


def type_text(text: str, clear: bool, was_clicked: bool, enter: bool) -> None:
    if was_clicked:
        # The click may have opened the field, or raised its window.
        screen.settled()
    if not (window := windows.active()):
        raise Refusal("No window has the keyboard, so nothing was typed. Open or switch to one.")
    bus.require_answer(window)
    field = fields.focused(window)
    if clear:
        press(*(("ctrl+e", "ctrl+u") if window.is_terminal else ("ctrl+a", "BackSpace")))
    elif was_clicked and not window.is_terminal:
        press("ctrl+End")
    # A pasted line break neither submits a form nor runs a command, so the last one is pressed.
    body = text.removesuffix("\n")
    if TYPEABLE.fullmatch(body):
        xdotool("type", "--clearmodifiers", "--delay", 8, "--file", "-", text=body)
        if field and body:
            field.require(body)
    else:
        paste(body, window, field)
    if enter or body != text:
        press("Return")


def paste(text: str, window: windows.Window, field: fields.Field | None) -> None:
    selection, keys = ("PRIMARY", "shift+Insert") if window.is_terminal else ("CLIPBOARD", "ctrl+v")
    with clipboard.lend(selection, text) as taken:
        press(keys)
        if not taken.wait(PASTE_SECONDS):
            raise Refusal(
                f'"{window.title}" did not take the text. Name a text field as the target.'
            )
        # Chromium reads the clipboard more than once for one paste, and on a busy machine the last
        # read comes long after the first. If the loan has ended by then, it pastes nothing.
        if not (field and field.require(text)):
            wait_until_unread(taken)
        screen.settled()


def wait_until_unread(taken: threading.Event) -> None:
    """For a field that cannot be checked: until the program has stopped asking for the text."""
    deadline = time.monotonic() + PASTE_SECONDS
    taken.clear()
    while taken.wait(REREAD_SECONDS) and time.monotonic() < deadline:
        taken.clear()

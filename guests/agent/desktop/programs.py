"""Opening programs and files, and switching between windows."""

import codecs
import mimetypes
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

from . import bus, windows
from .protocol import Refusal
from .windows import Window

OPEN_SECONDS = 35
# A launcher that hands over to a running program may exit a little before the window shows.
HANDOVER_SECONDS = 1.5

# A window's class, and what people call its program.
NICKNAMES = {
    "mousepad": ("editor", "text editor", "notepad"),
    "pcmanfm": ("files", "file manager", "file browser"),
    "xterm": ("terminal", "console"),
    "chromium": ("browser", "web browser", "chrome", "google chrome", "chromium-browser"),
}
COMMANDS = {"chromium": "browser"}
FOR_THE_BROWSER = (
    "text/html",
    "application/xhtml",
    "application/pdf",
    "image/",
    "video/",
    "audio/",
)
# The browser would only download these.
NOT_FOR_THE_BROWSER = "image/hei", "image/tiff", "image/vnd.adobe", "image/x-"
OFFICE_FILE = re.compile(r"\.(doc[xm]?|xls[xmb]?|ppt[xm]?|od[tspg])", re.IGNORECASE)


def program_named(name: str) -> str:
    name = name.lower().removeprefix("the ")
    return next((program for program, names in NICKNAMES.items() if name in names), name)


def opener_of(path: Path) -> str:
    if path.is_dir():
        return "pcmanfm"
    kind = mimetypes.guess_type(path)[0] or ""
    if kind.startswith(FOR_THE_BROWSER) and not kind.startswith(NOT_FOR_THE_BROWSER):
        return "chromium"
    if OFFICE_FILE.fullmatch(path.suffix):
        if shutil.which("soffice"):
            return "soffice"
    elif is_text(path):
        return "mousepad"
    raise Refusal(
        f"No program on this desktop opens {path.name} ({kind or 'binary data'}). "
        "Try `read`, or a program in `shell`."
    )


def is_text(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            head = file.read(8000)
    except OSError as error:
        raise Refusal(f"{path.name} cannot be opened: {error.strerror}.") from None
    return b"\0" not in head or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def open_app(name: str) -> str:
    """Return the title of the window that has the keyboard. No argument reaches a program."""
    program, path = program_named(name), Path.home() / os.path.expanduser(name)  # noqa: PTH111
    if program in NICKNAMES:
        return launch(program)
    if re.match(r"(https?|file)://", name):
        return launch("chromium", name)
    if os.path.exists(path):  # noqa: PTH110 - it takes a name of any length
        opener = opener_of(path)
        # LibreOffice's splash screen would be taken for the document's window.
        return launch(opener, *(["--nologo"] if opener == "soffice" else []), str(path))
    if "/" not in name and (found := shutil.which(name) or shutil.which(program)):
        return launch(Path(found).name)
    if matching(name):
        return switch_app(name)
    raise Refusal(
        f'There is no program, file or window named "{name}". Give one name, with no arguments: '
        f"editor, files, terminal, browser, or the path of a file. {open_windows()}"
    )


def launch(program: str, *arguments: str) -> str:
    before = {window.id for window in windows.of_programs()}
    process = subprocess.Popen(
        [COMMANDS.get(program, program), *arguments],
        cwd=Path.home(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        # Only our own launcher is sure to exit, and to say why in one line.
        stderr=subprocess.PIPE if program in COMMANDS else subprocess.DEVNULL,
        start_new_session=True,
    )
    deadline = time.monotonic() + OPEN_SECONDS

    def new_windows() -> list[Window]:
        return [window for window in windows.of_programs() if window.id not in before]

    if running := [window for window in windows.of_programs() if window.program == program]:
        bus.require_answer(running[-1])
    windows.until(lambda: new_windows() or process.poll() is not None, OPEN_SECONDS)
    if process.returncode and process.stderr:
        raise Refusal(f"{program} did not start. {process.stderr.read().decode().strip()}")
    # The browser's launcher exits once the browser runs, which may be well before it has a window.
    patient = program in NICKNAMES and not running and not process.returncode
    seconds = deadline - time.monotonic() if patient else HANDOVER_SECONDS
    if not (opened := windows.until(new_windows, seconds) or running):
        if process.returncode is None:
            raise Refusal(f"{program} is running, but has opened no window.")
        raise Refusal(f"{program} ended with code {process.returncode}, and opened no window.")
    return windows.focus(opened[-1]).title


def matching(name: str) -> list[Window]:
    """The windows that a name most plainly means."""
    wanted = name.casefold()
    candidates = windows.of_programs()
    return (
        [window for window in candidates if window.title.casefold() == wanted][-1:]
        or [window for window in candidates if window.program == program_named(name)][-1:]
        or [window for window in candidates if wanted in window.title.casefold()]
    )


def switch_app(name: str) -> str:
    match matching(name):
        case [window]:
            return windows.focus(window).title
        case []:
            raise Refusal(f'No open window is named "{name}". {open_windows()}')
    raise Refusal(f'Several windows fit "{name}". Give more of the title. {open_windows()}')


def open_windows() -> str:
    titles = [f'"{w.title}" ({w.program})' for w in windows.of_programs()]
    return f"Open windows: {', '.join(titles)}." if titles else "No window is open."

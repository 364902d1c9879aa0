"""The guest's Chromium, driven by page structure."""

from functools import partial
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from guests import files
from guests.agent.chromium import BLANK
from guests.browser import places
from guests.browser.addresses import openable, origin
from guests.errors import GuestError
from policy.catalog import Category
from turns.calls.tool import Arguments, LiveCall, Needs, Recovery, Result, tool
from turns.secrets import vault

# Playwright takes less than 50 MiB.
MAX_UPLOAD_BYTES = 50_000_000

# For each action, the arguments that it needs and those that it may have. It takes no others, or
# a rule could match one that has no effect.
TAKES = {
    "navigate": ("url", ""),
    "snapshot": ("", ""),
    "click": ("ref", ""),
    "hover": ("ref", ""),
    "fill": ("ref", "text secret"),
    "select": ("ref text", ""),
    "press": ("text", "ref"),
    "upload": ("ref paths", ""),
    "back": ("", ""),
    "forward": ("", ""),
    "tabs": ("", ""),
    "new_tab": ("", "url"),
    "switch_tab": ("tab", ""),
    "close_tab": ("", "tab"),
}
WITHOUT_SNAPSHOT = ("fill", "tabs", "close_tab")


class Browser(Arguments):
    """Use your Chromium. `snapshot` lists the page's elements, each with a `ref` to act on; most
    actions return a new one. Downloads land in ~/Downloads. Sign-ins are kept."""

    action: Literal[*TAKES]  # type: ignore[valid-type]
    url: str | None = Field(None, max_length=100_000)
    """https://… or file:///home/bot/…"""
    ref: str | None = Field(None, max_length=40)
    text: str | None = Field(None, max_length=100_000)
    """To fill, the option to select, or keys to press: Control+a."""
    secret: str | None = None
    """A secret's name, to fill in place of text."""
    paths: list[str] | None = Field(None, min_length=1, max_length=20)
    """To upload."""
    tab: str | None = Field(None, max_length=40)
    """A name from `tabs`."""
    accept_dialog: bool = False
    """OK a dialog that this opens, in place of Cancel."""
    dialog_text: str | None = Field(None, max_length=10_000)
    """For a prompt dialog."""

    @property
    def given(self) -> dict[str, Any]:
        return self.model_dump(
            include={"url", "ref", "text", "secret", "paths", "tab"}, exclude_none=True
        )

    @model_validator(mode="after")
    def _fits_its_action(self) -> Self:
        needed, optional = (set(names.split()) for names in TAKES[self.action])
        if missing := needed - self.given.keys():
            raise ValueError(f"{self.action} needs {' and '.join(sorted(missing))}")
        if extra := self.given.keys() - needed - optional:
            raise ValueError(f"{self.action} takes no {' or '.join(sorted(extra))}")
        if self.action == "fill" and (self.text is None) == (self.secret is None):
            raise ValueError("fill needs either text or secret")
        return self


def origins(call: LiveCall, args: Browser) -> list[str]:
    # Here, so that only a process that drives a browser loads Playwright.
    from guests.browser import calls

    if args.action in ("navigate", "new_tab"):
        return [origin(openable(BLANK if args.url is None else args.url))]
    return calls.origins(call.guest, call.check, args.ref, args.tab)


def facts(call: LiveCall, args: Browser) -> dict[str, Any]:
    page, *frame = origins(call, args)
    # A frame with no address of its own is part of the page.
    return page_facts(call, [page] if frame == [BLANK] else [page, *frame])


def page_facts(call: LiveCall, origins: list[str]) -> dict[str, Any]:
    """The facts of a call that acts on pages. `outside` is there only if it is true."""
    origins = [*dict.fromkeys(origins)]
    known: dict[str, Any] = {"origin": origins if len(origins) > 1 else origins[0]}
    if places.any_outside(call.guest, call.check, origins):
        known["outside"] = True
    return known


@tool(
    category=Category.BROWSER,
    asks=True,
    needs=Needs.DESKTOP,
    after_crash=Recovery.REPORT_UNKNOWN,
    doing=lambda args: f"Opening {args.url}" if args.url else "Using the browser",
    facts=facts,
)
def browser(call: LiveCall, args: Browser) -> Result:
    from guests.browser import actions, calls

    judged = origins(call, args)
    action: Any = actions.fill_secret if args.secret is not None else getattr(actions, args.action)
    given = _arguments(call, args, frame_origin=judged[-1])
    report = calls.perform(
        call.guest,
        call.check,
        partial(action, **given) if given else action,
        shows=None if args.action in WITHOUT_SNAPSHOT else judged[0],
        accept_dialog=args.accept_dialog or args.dialog_text is not None,
        dialog_text=args.dialog_text,
    )
    return Result("\n".join(filter(None, report.lines)), is_error=report.failed)


def _arguments(call: LiveCall, args: Browser, frame_origin: str) -> dict[str, Any]:
    given = args.given
    if args.secret is not None:
        given["secret"] = call.secret(args.secret, frame_origin)
    if args.text:
        vault.refuse_masks(call.bot, args.text)
    if args.url:
        given["url"] = openable(args.url)
    if args.paths:
        given["files"] = _read_files(call, given.pop("paths"))
    return given


def _read_files(call: LiveCall, paths: list[str]) -> dict[str, bytes]:
    contents: dict[str, bytes] = {}
    for path in paths:
        contents[path] = files.read(call.guest, path, max_bytes=MAX_UPLOAD_BYTES, check=call.check)
        if sum(map(len, contents.values())) > MAX_UPLOAD_BYTES:
            raise GuestError(f"One upload takes at most {MAX_UPLOAD_BYTES:,} bytes in all.")
    return contents

"""The guest's Chromium, driven by page structure."""

from functools import partial
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from guests import files
from guests.agent.chromium import BLANK
from guests.browser import places
from guests.browser.addresses import openable, origin
from guests.browser.hiding import Hider
from guests.desktop.elements import Sighting
from guests.errors import GuestError
from policy.catalog import Category
from turns.calls.tool import Arguments, LiveCall, Needs, Recovery, Result, tool
from turns.context.limits import result_chars_for
from turns.secrets import vault

# Playwright takes less than 50 MiB.
MAX_UPLOAD_BYTES = 50_000_000

# For each action, the arguments that it needs and those that it may have. It takes no others, or
# a rule could match one that has no effect.
TAKES = {
    "navigate": ("url", ""),
    "snapshot": ("", "ref page"),
    "console": ("", ""),
    "click": ("ref", ""),
    "hover": ("ref", ""),
    "fill": ("ref", "text secret"),
    "select": ("ref", "text options"),
    "press": ("text", "ref"),
    "upload": ("ref paths", ""),
    "back": ("", ""),
    "forward": ("", ""),
    "tabs": ("", ""),
    "new_tab": ("", "url"),
    "switch_tab": ("tab", ""),
    "close_tab": ("", "tab"),
}
ON_AN_ELEMENT = "click", "hover", "fill", "select", "press", "upload"
# What an action reports of the page, if not the page itself.
SHOWS: dict[str, Literal["page", "changes", "console", "nothing"]] = {
    **dict.fromkeys(ON_AN_ELEMENT, "changes"),
    **dict.fromkeys(("fill", "tabs", "close_tab"), "nothing"),
    "console": "console",
}


class Browser(Arguments):
    """Use your Chromium. `snapshot` lists a page's elements, with a `ref` to act on or to snapshot
    alone; actions return what changed. Downloads land in ~/Downloads. Sign-ins are kept."""

    action: Literal[*TAKES]  # type: ignore[valid-type]
    url: str | None = Field(None, max_length=100_000)
    """https://… or file:///home/bot/…"""
    ref: str | None = Field(None, max_length=40)
    text: str | None = Field(None, max_length=100_000)
    """To fill, the option to select, or keys to press: Control+a."""
    options: list[str] | None = Field(None, max_length=1000)
    """To select several."""
    page: int | None = Field(None, ge=1)
    """Of a long snapshot."""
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
            include={"url", "ref", "text", "options", "page", "secret", "paths", "tab"},
            exclude_none=True,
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
        if self.action == "select" and (self.text is None) == (self.options is None):
            raise ValueError("select needs either text or options")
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
    judged = [page] if frame == [BLANK] else [page, *frame]
    is_blind = args.action == "press" and not args.ref
    return page_facts(call, judged, any_frame_of_tabs=int(is_blind))


def page_facts(call: LiveCall, origins: list[str], any_frame_of_tabs: int = 0) -> dict[str, Any]:
    """The facts of a call that acts on pages. `outside` is there only if it is true.

    Keys and the mouse can land in any frame of the tabs in view, so those count for `outside`.
    """
    origins = [*dict.fromkeys(origins)]
    known: dict[str, Any] = {"origin": origins if len(origins) > 1 else origins[0]}
    if any_frame_of_tabs:
        origins = origins + places.frame_origins(call.guest, call.check, any_frame_of_tabs)
    if places.any_outside(call.guest, call.check, origins):
        known["outside"] = True
    return known


def sight(call: LiveCall, args: Browser) -> Sighting | None:
    from guests.browser import calls
    from guests.browser.targets import Target

    if args.action not in ON_AN_ELEMENT:
        return None
    return calls.sight(call.guest, call.check, Target(args.ref, Hider(call.masker())))


@tool(
    category=Category.BROWSER,
    asks=True,
    needs=Needs.DESKTOP,
    after_crash=Recovery.REPORT_UNKNOWN,
    doing=lambda args: f"Opening {args.url}" if args.url else "Using the browser",
    facts=facts,
    sight=sight,
    only_looks=lambda args: args.action in ("snapshot", "console", "tabs"),
)
def browser(call: LiveCall, args: Browser) -> Result:
    from guests.browser import actions, calls
    from guests.browser.targets import Target

    judged = origins(call, args)
    given = _arguments(call, args, frame_origin=judged[-1])
    hider = Hider(call.masker())
    target = Target(args.ref, hider, call.approved.elements[0] if call.approved else None)
    if args.action in ON_AN_ELEMENT:
        given["target"] = target
    name = "look" if args.action in ("snapshot", "console") else args.action
    action: Any = actions.fill_secret if args.secret is not None else getattr(actions, name)
    shows = SHOWS.get(args.action, "page")
    view = calls.View(judged[0], shows, hider, result_chars_for(call.bot), args.ref, args.page or 1)
    report = calls.perform(
        call.guest,
        call.check,
        partial(action, **given) if given else action,
        view,
        accept_dialog=args.accept_dialog or args.dialog_text is not None,
        dialog_text=args.dialog_text,
    )
    text = "\n".join(filter(None, report.lines))
    return Result(text, is_error=report.failed, element=str(target.element or ""))


def _arguments(call: LiveCall, args: Browser, frame_origin: str) -> dict[str, Any]:
    given = {name: value for name, value in args.given.items() if name not in ("ref", "page")}
    if args.action == "select" and args.text is not None:
        given["options"] = [given.pop("text")]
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

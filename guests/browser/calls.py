"""One call of the browser, from a worker's thread: start it, act, and report what came of that."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Literal

from playwright.async_api import Error, Page
from playwright.async_api import TimeoutError as PlaywrightTimeout
from pydantic import TypeAdapter, ValidationError

from guests import desktop
from guests.agent.chromium import BLANK
from guests.browser import actions, console, references, snapshots
from guests.browser.addresses import origin
from guests.browser.driver import TabClosed, Unresponsive, page_of
from guests.browser.hiding import Hider
from guests.browser.keeper import Keeper, NotRunning, Tab, keeper_of, launch
from guests.browser.obstacles import OBSTACLES
from guests.browser.settling import loaded, unfinished_downloads
from guests.browser.targets import Target
from guests.desktop import control
from guests.desktop.elements import Sighting
from guests.errors import GuestError
from guests.models import Guest
from policy.plumbing import loop
from policy.plumbing.waiting import Check, release_connection

Action = Callable[[Keeper], Awaitable[str]]

# Each wait has a shorter limit of its own, except a script in a page that hangs just then.
STEP_SECONDS = 50
STAND_INS = "chrome-error:", BLANK


@dataclass(frozen=True)
class View:
    """What to report of the page after an action."""

    # Rules have judged this origin alone, and a link or a redirect may lead to any other.
    origin: str
    shows: Literal["page", "changes", "console", "nothing"]
    hider: Hider
    # A longer result would be cut to its two ends.
    max_chars: int
    # The element that was acted on, or that the page is scoped to.
    ref: str | None = None
    page_number: int = 1

    @property
    def page_chars(self) -> int:
        """The rest is left for the lines around the page."""
        return self.max_chars * 3 // 4


@dataclass
class Report:
    lines: list[str] = field(default_factory=list)
    failed: bool = False


def origins(guest: Guest, check: Check, ref: str | None, tab: str | None) -> list[str]:
    """Where a call would act: the page, then the frame if it is another's. It changes nothing."""

    async def ask() -> list[str]:
        with suppress(NotRunning):
            async with keeper_of(guest) as keeper:
                with suppress(references.Stale):
                    element = await references.look_up(keeper, ref or "")
                    return [*dict.fromkeys([element.page_origin, element.frame_origin])]
                return [origin((await (keeper.tab_named(tab) if tab else keeper.front_tab())).url)]
        return [BLANK]

    control.require_bot(guest)
    return loop.run(ask(), check)


def sight(guest: Guest, check: Check, target: Target) -> Sighting | None:
    """Record the element of a call that has to wait for approval."""

    async def look() -> Sighting | None:
        async with keeper_of(guest) as keeper, _explained():
            await keeper.ask(object, "attend", False, None)  # An open dialog would block the page.
            async with page_of(keeper, await keeper.front_tab()) as page:
                return await target.sight(keeper, page)

    try:
        sighting = loop.run(look(), check)
    except NotRunning:
        if target.ref:
            raise references.Stale(target.ref) from None
        return None
    control.require_bot(guest)
    return sighting


def perform(
    guest: Guest,
    check: Check,
    action: Action,
    view: View,
    *,
    accept_dialog: bool = False,
    dialog_text: str | None = None,
) -> Report:
    def check_control() -> None:
        check()
        control.require_bot(guest)
        release_connection()

    async def is_running() -> bool:
        with suppress(NotRunning):
            async with keeper_of(guest) as keeper:
                return bool(await keeper.tabs())
        return False

    async def attend() -> Report:
        async with keeper_of(guest) as keeper:
            await keeper.ask(object, "attend", accept_dialog, dialog_text)
            return await _act_and_report(keeper, action, view)

    check_control()
    if not loop.run(is_running(), check_control):
        desktop.wait_until_up(guest, check_control)
        launch(guest, check_control)
    return loop.run(attend(), check_control)


async def read(keeper: Keeper, view: View) -> str:
    """The page in front. It may close or move on while it is read, which earns another try."""
    for _ in range(2):
        with suppress(TabClosed, Error):
            return await _read_once(keeper, view)
    return await _read_once(keeper, view)


async def _read_once(keeper: Keeper, view: View) -> str:
    tab = await keeper.front_tab()
    async with page_of(keeper, tab) as page:
        await loaded(page)
        if view.shows == "console":
            return await _console(keeper, tab, page, view)
        try:
            snapshot = await snapshots.take(keeper, page, view.hider, view.page_chars)
        except PlaywrightTimeout:
            raise Unresponsive from None
        url, open_tabs = page.url, await keeper.tabs()
    tab = next((fresh for fresh in open_tabs if fresh.id == tab.id), tab)
    # One of Chromium's own pages may stand in for the tab's address, which is what rules judge.
    url = tab.url if url.startswith(STAND_INS) else url
    where = f"Tab {tab.name} ({len(open_tabs)} open) is at {url[:500]}"
    if origin(url) != view.origin:
        return f"{where}\nThat is another site. Take a snapshot to read it."
    return f"{where}\nTitle: {tab.title[:200]}\n{await _body(keeper, tab, snapshot, view)}"


async def _body(keeper: Keeper, tab: Tab, snapshot: snapshots.Snapshot, view: View) -> str:
    if view.shows == "page" and view.ref:
        return snapshot.part(view.ref, view.page_number)
    now = snapshot.seen()
    earlier = await snapshots.swap_seen(keeper, tab, now)
    if view.shows == "page":
        return snapshot.whole(view.page_number)
    return await asyncio.to_thread(snapshot.since, earlier, now, view.ref)


async def _console(keeper: Keeper, tab: Tab, page: Page, view: View) -> str:
    for passwords in await references.ask_frames(page, "passwords"):
        view.hider.learn(TypeAdapter(list[str]).validate_python(passwords))
    await keeper.ask(object, "faults")  # They are in the log, and need not be reported twice.
    return await console.log(keeper, tab, view.origin, view.hider, view.page_chars)


async def _act_and_report(keeper: Keeper, action: Action, view: View) -> Report:
    report, page, reads = Report(), "", view.shows != "nothing"
    earlier = await keeper.ask(list[str], "downloads")
    try:
        async with _explained():
            report.lines.append(await action(keeper))
    except GuestError as error:
        report = Report([str(error)], failed=True)
        reads = reads and isinstance(error, actions.ErrorPage)
    try:
        if reads:
            async with _explained():
                page = await read(keeper, view)
    except GuestError as error:
        page = str(error)
        report.failed |= action is actions.look or isinstance(error, Unresponsive)
    with suppress(NotRunning):
        running = await unfinished_downloads(keeper, earlier)
        report.lines += await keeper.ask(list[str], "news")
        report.lines += [f"{name} is still downloading to ~/Downloads." for name in running]
        # Until a page has been read, its passwords are not known and could not be hidden.
        if view.hider.has_read_a_page:
            report.lines += await console.new_faults(keeper, view.origin, view.hider)
    report.lines.append(page)
    return report


@asynccontextmanager
async def _explained() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(STEP_SECONDS):
            yield
    except TimeoutError:
        raise Unresponsive from None
    except Error as error:
        raise _explain(error) from None
    except (ValidationError, LookupError, TypeError, RecursionError) as error:
        raise GuestError("The page cannot be read by its structure. Take a screenshot.") from error


def _explain(error: Error) -> GuestError:
    first_line, _, log = error.message.partition("\n")
    if re.search(r"has been closed|crashed|No target with", first_line):
        return TabClosed()
    # Once the action has begun, whatever was in its way had gone.
    latest = f"{first_line}{log}".rpartition("performing")[2]
    for sign, sentence in OBSTACLES.items():
        if sign in latest:
            return GuestError(sentence)
    if isinstance(error, PlaywrightTimeout):
        return GuestError(f"{Unresponsive()} The action may have happened.")
    return GuestError(re.sub(r"^\w+\.\w+: (Error: )?", "", first_line)[:300])

"""One call of the browser, from a worker's thread: start it, act, and report what came of that."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from playwright.async_api import Error
from playwright.async_api import TimeoutError as PlaywrightTimeout
from pydantic import ValidationError

from guests import desktop
from guests.agent.chromium import BLANK
from guests.browser import actions, references, snapshots
from guests.browser.addresses import origin
from guests.browser.driver import TabClosed, Unresponsive, page_of
from guests.browser.keeper import Keeper, NotRunning, keeper_of, launch
from guests.browser.obstacles import OBSTACLES
from guests.browser.settling import loaded, unfinished_downloads
from guests.desktop import control
from guests.errors import GuestError
from guests.models import Guest
from policy.plumbing import loop
from policy.plumbing.waiting import Check, release_connection

Action = Callable[[Keeper], Awaitable[str]]

# Each wait has a shorter limit of its own, except a script in a page that hangs just then.
STEP_SECONDS = 50
STAND_INS = "chrome-error:", BLANK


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


def perform(
    guest: Guest,
    check: Check,
    action: Action,
    *,
    shows: str | None,
    accept_dialog: bool = False,
    dialog_text: str | None = None,
) -> Report:
    """Act, then add a snapshot if the page in front has the origin `shows`.

    Rules have judged that origin alone, and a link or a redirect may lead to any other.
    """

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
            return await _act_and_report(keeper, action, shows)

    check_control()
    if not loop.run(is_running(), check_control):
        desktop.wait_until_up(guest, check_control)
        launch(guest, check_control)
    return loop.run(attend(), check_control)


async def read(keeper: Keeper, shows: str | None) -> str:
    """The page in front. It may close or move on while it is read, which earns another try."""
    for _ in range(2):
        with suppress(TabClosed, Error):
            return await _read_once(keeper, shows)
    return await _read_once(keeper, shows)


async def _read_once(keeper: Keeper, shows: str | None) -> str:
    tab = await keeper.front_tab()
    async with page_of(keeper, tab) as page:
        await loaded(page)
        try:
            body = await snapshots.take(keeper, page)
        except PlaywrightTimeout:
            raise Unresponsive from None
        url, open_tabs = page.url, await keeper.tabs()
    tab = next((fresh for fresh in open_tabs if fresh.id == tab.id), tab)
    # One of Chromium's own pages may stand in for the tab's address, which is what rules judge.
    url = tab.url if url.startswith(STAND_INS) else url
    where = f"Tab {tab.name} ({len(open_tabs)} open) is at {url[:500]}"
    if origin(url) != shows:
        return f"{where}\nThat is another site. Take a snapshot to read it."
    return f"{where}\nTitle: {tab.title[:200]}\n{body}"


async def _act_and_report(keeper: Keeper, action: Action, shows: str | None) -> Report:
    report, page = Report(), ""
    earlier = await keeper.ask(list[str], "downloads")
    try:
        async with _explained():
            report.lines.append(await action(keeper))
    except GuestError as error:
        report = Report([str(error)], failed=True)
        shows = shows if isinstance(error, actions.ErrorPage) else None
    try:
        if shows is not None:
            async with _explained():
                page = await read(keeper, shows)
    except GuestError as error:
        page = str(error)
        report.failed |= action is actions.snapshot or isinstance(error, Unresponsive)
    with suppress(NotRunning):
        running = await unfinished_downloads(keeper, earlier)
        report.lines += await keeper.ask(list[str], "news")
        report.lines += [f"{name} is still downloading to ~/Downloads." for name in running]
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

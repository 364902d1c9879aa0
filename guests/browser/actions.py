"""What can be done in the browser. Each action returns what the model is told of it."""

import asyncio
import mimetypes
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from http import HTTPStatus

from playwright.async_api import ElementHandle, Error, FilePayload, Page, Request
from playwright.async_api import TimeoutError as PlaywrightTimeout

from guests.agent.chromium import BLANK
from guests.browser import obstacles, references
from guests.browser.driver import TabClosed, Unresponsive, page_of
from guests.browser.keeper import Keeper, Tab
from guests.browser.refusals import load_failure
from guests.browser.settling import POLL_SECONDS, loaded, settling
from guests.browser.targets import Target
from guests.errors import GuestError

NAVIGATE_SECONDS = 25
CLOSE_SECONDS = 5
MAX_OPTIONS_SHOWN = 50
KEY_NAMES = {
    "ctrl": "Control",
    "esc": "Escape",
    "return": "Enter",
    "del": "Delete",
    "backspace": "Backspace",
    **{f"page{way}": f"Page{way.title()}" for way in ("up", "down")},
    **{
        f"{arrow}{way}": f"Arrow{way.title()}"
        for arrow in ("", "arrow")
        for way in ("up", "down", "left", "right")
    },
}


class ErrorPage(GuestError):
    """The call failed, and the page that came instead may say why."""


@asynccontextmanager
async def acting(keeper: Keeper) -> AsyncIterator[Page]:
    async with page_of(keeper, await keeper.front_tab()) as page, settling(page):
        yield page


@asynccontextmanager
async def acting_on(keeper: Keeper, target: Target) -> AsyncIterator[ElementHandle]:
    await references.look_up(keeper, target.ref or "")
    async with acting(keeper) as page:
        yield await target.find(keeper, page)


async def navigate(keeper: Keeper, url: str) -> str:
    tab = await keeper.front_tab()
    try:
        return await _load(keeper, url)
    except (Unresponsive, TabClosed):
        await keeper.ask(object, "open_tab", BLANK)
        await _close(keeper, tab)
        return f"The tab did not answer, and was replaced. {await _load(keeper, url)}"


async def _load(keeper: Keeper, url: str) -> str:
    failed = [url]  # A redirect may have led elsewhere.

    def note_failure(request: Request) -> None:
        if request.is_navigation_request() and request.frame.parent_frame is None:
            failed.append(request.url)

    async with acting(keeper) as page:
        page.on("requestfailed", note_failure)
        try:
            response = await page.goto(url, wait_until="commit", timeout=NAVIGATE_SECONDS * 1000)
        except Error as error:
            if "Download is starting" in error.message:
                return ""
            if cause := re.search(r"net::(\w+)", error.message):
                raise await load_failure(keeper.guest, failed[-1], cause[1]) from None
            if "interrupted by another navigation" in error.message:
                return "The tab went on to another page."
            if not isinstance(error, PlaywrightTimeout):
                raise
            await (await page.context.new_cdp_session(page)).send("Page.stopLoading")
            raise GuestError(f"The site did not answer in {NAVIGATE_SECONDS} seconds.") from None
        await loaded(page)
    if response and response.status >= HTTPStatus.BAD_REQUEST:
        raise ErrorPage(f"The site answered with HTTP status {response.status}.")
    return ""


async def back(keeper: Keeper) -> str:
    return await _step(keeper, -1, "earlier")


async def forward(keeper: Keeper) -> str:
    return await _step(keeper, +1, "later")


async def _step(keeper: Keeper, step: int, word: str) -> str:
    async with acting(keeper) as page:
        session = await page.context.new_cdp_session(page)
        history = await session.send("Page.getNavigationHistory")
        if not 0 <= (index := history["currentIndex"] + step) < len(history["entries"]):
            raise GuestError(f"This tab has no {word} page.")
        entry = history["entries"][index]["id"]
        await session.send("Page.navigateToHistoryEntry", {"entryId": entry})
    return ""


async def click(keeper: Keeper, target: Target) -> str:
    choosers: list[object] = []
    async with acting(keeper) as page:
        # With a listener, the desktop's file dialog stays shut.
        page.on("filechooser", lambda chooser: choosers.append(chooser))
        element = await target.find(keeper, page)
        if await element.evaluate("element => element.matches('option')"):
            raise GuestError("That is an option. Use `select` on its list.")
        await (await obstacles.clickable(element)).click(no_wait_after=True)
    hint = " It asks for a file. Use `upload` with the same reference." if choosers else ""
    return f"Clicked {target}.{hint}"


async def hover(keeper: Keeper, target: Target) -> str:
    async with acting_on(keeper, target) as element:
        await element.hover()
    return f"The pointer is on {target}."


async def fill(keeper: Keeper, target: Target, text: str) -> str:
    async with acting_on(keeper, target) as field:
        await obstacles.require_fillable(field, text)
        await field.fill(text)
    return f"Filled {target}."


async def fill_secret(keeper: Keeper, target: Target, secret: str) -> str:
    async with acting_on(keeper, target) as field:
        if not await field.evaluate(
            f"(...args) => ({references.SCRIPT}\n)(['enter', ...args])", secret
        ):
            raise GuestError("The secret was not filled in. It needs a text field that is enabled.")
    return f"Filled {target}."


async def select(keeper: Keeper, target: Target, options: list[str]) -> str:
    async with acting_on(keeper, target) as menu:
        offered = await menu.evaluate(
            "menu => menu.matches('select')"
            " && [...menu.options].map(o => [o.label, o.value, o.matches(':disabled')])"
        )
        if not offered:
            raise GuestError("That is no list with options. Click it, then click the choice.")
        await obstacles.require_enabled(menu)
        if len(options) != 1 and not await menu.evaluate("menu => menu.multiple"):
            raise GuestError("This list takes exactly one option, so nothing was done.")
        labels, values = ([str(option[side]) for option in offered] for side in (0, 1))
        chosen = [_index_of(option, labels, values) for option in options]
        if any(offered[index][2] for index in chosen):
            raise GuestError("That option is disabled, so nothing was done.")
        await menu.select_option(index=chosen)
    return f"Selected {', '.join(labels[index] for index in chosen) or 'nothing'} in {target}."


def _index_of(option: str, labels: list[str], values: list[str]) -> int:
    folded = [label.casefold() for label in labels]
    for names, wanted in ((labels, option), (values, option), (folded, option.strip().casefold())):
        if wanted in names:
            return names.index(wanted)
    shown = ", ".join(labels[:MAX_OPTIONS_SHOWN])
    raise GuestError(f'It has no option "{option[:100]}", so nothing was done. It has: {shown}.')


async def press(keeper: Keeper, target: Target, text: str) -> str:
    chord = re.sub(r"\s*\+\s*", "+", text.strip()) or "Space"
    keys = re.sub(r"\w{2,}", lambda key: _key_name(key[0]), chord)
    async with acting(keeper) as page:
        if target.ref:
            await (await target.find(keeper, page)).press(keys, no_wait_after=True)
        else:
            await target.find_focused(page)
            await page.keyboard.press(keys)
    return f"Pressed in {target}." if target.element else "Pressed."


def _key_name(name: str) -> str:
    """Playwright's name for a key. A bot may well use those of `hotkey`."""
    cased = name.title() if name.islower() or name.isupper() else name
    return KEY_NAMES.get(name.lower().replace("_", ""), cased)


async def upload(keeper: Keeper, target: Target, files: Mapping[str, bytes]) -> str:
    # As bytes: Playwright would look for a path on the worker.
    payloads = [
        FilePayload(
            name=path.rpartition("/")[2],
            mimeType=mimetypes.guess_type(path)[0] or "application/octet-stream",
            buffer=content,
        )
        for path, content in files.items()
    ]
    async with acting(keeper) as page:
        element = await target.find(keeper, page)
        if not await element.evaluate("element => element.matches('input[type=file]')"):
            button = await obstacles.clickable(element)
            async with page.expect_file_chooser() as chooser:
                await button.click(no_wait_after=True)
            element = (await chooser.value).element
        await element.set_input_files(payloads)
    return f"Chose {', '.join(files)} for {target}."


async def look(keeper: Keeper) -> str:
    """For `snapshot` and `console`, which are all report and no action."""
    return ""


async def tabs(keeper: Keeper) -> str:
    lines = [f"- {tab.name}: {tab.title[:200]} <{tab.url[:500]}>" for tab in await keeper.tabs()]
    return "\n".join(["Tabs, the one in front first:", *lines])


async def new_tab(keeper: Keeper, url: str = BLANK) -> str:
    await keeper.ask(object, "open_tab", BLANK)
    return await _load(keeper, url)


async def switch_tab(keeper: Keeper, tab: str) -> str:
    await keeper.ask(object, "devtools", f"activate/{(await keeper.tab_named(tab)).id}")
    return ""


async def close_tab(keeper: Keeper, tab: str | None = None) -> str:
    chosen = await (keeper.tab_named(tab) if tab else keeper.front_tab())
    if len(await keeper.tabs()) == 1:  # Chromium ends with its last tab.
        await keeper.ask(object, "open_tab", BLANK)
    await _close(keeper, chosen)
    return f"Closed {chosen.name}. {await tabs(keeper)}"


async def _close(keeper: Keeper, tab: Tab) -> None:
    await keeper.ask(object, "devtools", f"close/{tab.id}")
    async with asyncio.timeout(CLOSE_SECONDS):
        while any(other.id == tab.id for other in await keeper.tabs()):
            await asyncio.sleep(POLL_SECONDS)

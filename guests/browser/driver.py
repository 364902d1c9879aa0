"""Playwright on one tab, for the length of one call.

Left attached, it would hold up new tabs whenever its worker stalled, and dismiss the owner's
dialogs. Attached to every tab, it would wait for any one that hangs.
"""

import asyncio
import json
import secrets
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlsplit

from playwright.async_api import Page, Playwright, async_playwright
from playwright.async_api import TimeoutError as PlaywrightTimeout
from websockets import Request, Response, WebSocketException
from websockets.asyncio.client import ClientConnection, connect
from websockets.asyncio.server import ServerConnection, serve

from guests.agent.chromium import DEVTOOLS_PORT
from guests.browser.frames import ForeignFrames
from guests.browser.keeper import Keeper, Tab, tunnel
from guests.errors import GuestError

ANSWER_SECONDS = 10
MAX_MESSAGE_BYTES = 128 * 2**20
# The keeper sees to these. Playwright would also take a download's id for a path on the worker.
KEEPERS_EVENTS = ("Page.javascriptDialog", "Browser.download")


class Unresponsive(GuestError):
    def __init__(self) -> None:
        super().__init__(
            "The page does not answer: it is hung, busy, still loading, or behind a print dialog, "
            "which a screenshot would show. Wait and take a snapshot, or use `navigate` or "
            "`close_tab`, which always work."
        )


class TabClosed(GuestError):
    def __init__(self) -> None:
        super().__init__("The tab was closed or crashed. Use `tabs` to see what is open.")


class Driver:
    """Playwright's Node process. It is large, so all the calls of a worker share one."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._playwright: Playwright | None = None

    async def get(self) -> Playwright:
        async with self._lock:
            if self._playwright:
                with suppress(Exception):  # A driver that has died raises nothing narrower.
                    await (await self._playwright.request.new_context()).dispose()
                    return self._playwright
            playwright = await async_playwright().start()
            engine = Path(__file__).with_name("announce.js")
            await playwright.selectors.register("announce", path=engine, content_script=True)
            await playwright.selectors.register("remembered", path=engine.with_stem("remembered"))
            self._playwright = playwright
            return playwright


# By loop, since a forked worker has a loop of its own.
_drivers: dict[asyncio.AbstractEventLoop, Driver] = defaultdict(Driver)


@asynccontextmanager
async def page_of(keeper: Keeper, tab: Tab) -> AsyncIterator[Page]:
    # Shielded, so that a cancelled call does not leave a second driver half started.
    playwright = await asyncio.shield(_drivers[asyncio.get_running_loop()].get())
    frames = ForeignFrames()
    async with _devtools(keeper) as chromium, _relay(chromium, tab, frames) as (url, headers):
        try:
            browser = await playwright.chromium.connect_over_cdp(
                url, headers=headers, no_defaults=True, timeout=ANSWER_SECONDS * 1000
            )
        except PlaywrightTimeout:
            raise Unresponsive from None
        if not (pages := browser.contexts[0].pages):
            raise TabClosed
        pages[0].set_default_timeout(ANSWER_SECONDS * 1000)
        await frames.wait_until_known_to(pages[0])
        yield pages[0]


@asynccontextmanager
async def _devtools(keeper: Keeper) -> AsyncIterator[ClientConnection]:
    version = await keeper.ask(str, "devtools", "version")
    try:
        path = urlsplit(json.loads(version)["webSocketDebuggerUrl"]).path
        connection = await connect(
            f"ws://127.0.0.1{path}",
            sock=await tunnel(keeper.guest, DEVTOOLS_PORT),
            compression=None,
            max_size=MAX_MESSAGE_BYTES,
            ping_interval=None,
            close_timeout=1,
        )
    except (ValueError, LookupError, TypeError, OSError, WebSocketException) as error:
        raise GuestError("The browser refused the connection. Try again.") from error
    async with connection:
        yield connection


@asynccontextmanager
async def _relay(
    chromium: ClientConnection, tab: Tab, frames: ForeignFrames
) -> AsyncIterator[tuple[str, dict[str, str]]]:
    """Where Playwright can connect, and the header without which no other local user can."""
    key = secrets.token_hex()

    def admit(client: ServerConnection, request: Request) -> Response | None:
        given = "".join(request.headers.get_all("Authorization")).encode(errors="replace")
        is_ours = secrets.compare_digest(given, key.encode())
        return None if is_ours else client.respond(HTTPStatus.FORBIDDEN, "")

    async def pass_commands(client: ServerConnection) -> None:
        with suppress(WebSocketException):
            async for text in client:
                command = json.loads(text)
                if command["method"] == "Target.setAutoAttach" and "sessionId" not in command:
                    only = {"targetId": tab.id, "flatten": True}
                    text = json.dumps(command | {"method": "Target.attachToTarget", "params": only})
                frames.note_command(command)
                await chromium.send(text)

    async def pass_both_ways(client: ServerConnection) -> None:
        commands = asyncio.create_task(pass_commands(client))
        commands.add_done_callback(lambda _: events.cancel())
        events = asyncio.create_task(pass_events(client))
        await asyncio.wait([events])

    async def pass_events(client: ServerConnection) -> None:
        with suppress(WebSocketException, ValueError, AttributeError, LookupError, TypeError):
            async for text in chromium:
                message = json.loads(text)
                if not message.get("method", "").startswith(KEEPERS_EVENTS):
                    await client.send(text)
                    frames.note_answer(message)

    async with serve(
        pass_both_ways,
        "127.0.0.1",
        0,
        process_request=admit,
        compression=None,
        max_size=None,
        ping_interval=None,
        close_timeout=1,
    ) as server:
        (listener,) = server.sockets
        yield f"ws://127.0.0.1:{listener.getsockname()[1]}", {"Authorization": key}

"""Where the browser's pages come from, which is what rules judge a call by."""

from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import urlsplit

from guests.agent.chromium import BLANK
from guests.browser.addresses import origin
from guests.browser.keeper import NotRunning, keeper_of
from guests.desktop import agent
from guests.models import Guest
from policy.addresses import WEB_PORTS
from policy.plumbing import loop
from policy.plumbing.waiting import Check

LOOPBACK = "localhost", "127.0.0.1", "::1", "0.0.0.0"


def tab_origins(guest: Guest, check: Check) -> list[str]:
    """The origin of each tab, the one in front first."""

    async def ask() -> list[str]:
        with suppress(NotRunning):
            async with keeper_of(guest) as keeper:
                return [origin(tab.url) for tab in await keeper.tabs()]
        return [BLANK]

    return loop.run(ask(), check)


def frame_origins(guest: Guest, check: Check, tabs: int) -> list[str]:
    """The origins of the other sites' frames in the first few tabs, from the one in front."""

    async def ask() -> list[str]:
        with suppress(NotRunning):
            async with keeper_of(guest) as keeper:
                return [origin(url) for url in await keeper.ask(list[str], "frames", tabs)]
        return []

    return loop.run(ask(), check)


def any_outside(guest: Guest, check: Check, origins: Iterable[str]) -> bool:
    """Whether any of these is served from outside the guest.

    So is a loopback port that the guest does not serve: Chromium then asks the proxy for it.
    """
    sites = [site for site in map(urlsplit, origins) if site.scheme in WEB_PORTS]
    if any(site.hostname not in LOOPBACK for site in sites):
        return True
    try:
        ports = {site.port or WEB_PORTS[site.scheme] for site in sites}
    except ValueError:
        return True
    return bool(ports) and not ports <= set(agent.ask(guest, check, "ports", list[int]))

"""Whether Chromium works in a sandbox on this machine."""

from contextlib import ExitStack

from guests import keys
from guests.browser.keeper import launch
from guests.desktop import agent
from guests.host.disk import Disk
from guests.host.sandbox import Sandbox
from guests.models import Guest
from policy.plumbing.waiting import never


def try_chromium() -> None:
    """Open a window in a sandbox that is then thrown away, or raise GuestError with the cause."""
    guest = Guest(**keys.for_sandbox())
    with ExitStack() as cleanup:
        cleanup.callback(Disk(guest.disk).remove)
        cleanup.callback(Sandbox(guest).stop)
        agent.wait_until_up(guest)
        launch(guest, never)

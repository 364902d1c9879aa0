"""Whether sandboxes work on this machine."""

from contextlib import ExitStack

from guests import helpers, keys
from guests.errors import GuestError
from guests.host import cgroups
from guests.host.disk import Disk
from guests.host.sandbox import Sandbox
from guests.models import Guest
from policy.plumbing.waiting import never


def check_sandbox() -> tuple[bool, str]:
    """Start a sandbox, log in to it and throw it away. The database plays no part."""
    guest = Guest(**keys.for_sandbox())
    try:
        with ExitStack() as cleanup:
            cleanup.callback(Disk(guest.disk).remove)
            cleanup.callback(Sandbox(guest).stop)
            with helpers.borrow(guest, never) as helper:
                helper.close()
    except GuestError as error:
        return False, str(error)
    if cgroups.find_parent():
        return True, "A sandbox starts. Its memory and processes are limited by cgroup v2."
    return True, "A sandbox starts. It is limited by rlimits, and by measuring all of its memory."

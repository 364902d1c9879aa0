"""Hosts on the server's loopback that the operator listed.

In a sandbox, `localhost` is the sandbox, and its programs skip the proxy for it.
"""

import re

from django.conf import settings

from guests import allow_list
from guests.models import Guest, Provider

LOOPBACK = re.compile(r"(?<![\w.-])(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(?![\w-]|\.\w)")
THROUGH_THE_PROXY = {"NO_PROXY": "", "no_proxy": ""}


def environment_for(guest: Guest, command: str) -> dict[str, str]:
    """Use the proxy for loopback, if the command names only listed hosts there that are allowed."""
    named = {found[0] for found in LOOPBACK.finditer(command.lower())}
    allowed = {entry for entry in _listed(guest) if _is_allowed(guest, entry)}
    return THROUGH_THE_PROXY if named and named <= allowed else {}


def explain_failure(guest: Guest, command: str, output: str) -> str:
    """Return why a command may have missed a listed host that it or its output names, if one is."""
    if environment_for(guest, command) or "no_proxy" in command.lower() or "--noproxy" in command:
        return ""
    text = f"{command}\n{output[-4000:]}"
    for entry in _listed(guest):
        host, _, port = entry.rpartition(":")
        if re.search(rf"{re.escape(host.strip('[]'))}\W+(port\W+)?{port}\b", text):
            also = "" if _is_allowed(guest, entry) else " Your owner must also allow that host."
            return (
                f"[server] Here {host} is your own computer. To reach the server's {entry}, use "
                f"the proxy: start the command with `export no_proxy= NO_PROXY=;`.{also}"
            )
    return ""


def _listed(guest: Guest) -> list[str]:
    entries = [entry.strip().lower() for entry in settings.PRIVATE_HOSTS]
    return list(filter(LOOPBACK.fullmatch, entries)) if guest.provider == Provider.SANDBOX else []


def _is_allowed(guest: Guest, entry: str) -> bool:
    host, port = allow_list.split(entry)
    return allow_list.allows(guest.egress, host, port or 0)

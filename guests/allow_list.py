"""An allow list holds `example.com`, `*.example.com` or `*`, each for any port or for one."""

import ipaddress
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from django.core.exceptions import ValidationError

from policy.addresses import WEB_PORTS, AddressRefused, canonical_host, resolve_public

MAX_ENTRIES = 500
HOST_CHARS = 253
HOSTS_FILE = Path("/etc/hosts")

HOST_AND_PORT = re.compile(r"(?P<host>\[[^]]*\]|[^:]*)(:(?P<port>[0-9]{1,5}))?")


class OffTheList(Exception):
    """Its arguments are a host and a port."""


def resolve(allow_list: Iterable[str], host: str, port: int) -> list[str]:
    """The addresses that a request may go to. Raises OffTheList, or the guard's AddressRefused.

    A name off the list is never sent to DNS, where it could carry data out. Wherever the guard
    needs no query it speaks first, so that the owner is not asked for what no click could allow.
    """
    if allows(allow_list, host, port):
        return resolve_public(host, port)
    require_allowable(host, port)
    raise OffTheList(host, port)


def require_allowable(host: str, port: int) -> None:
    """Raise AddressRefused if the guard can tell, without DNS, that it would refuse this host."""
    if not _takes_a_query(host):
        resolve_public(host, port)


def allows(allow_list: Iterable[str], host: str, port: int) -> bool:
    try:
        host = spelling(host)
    except ValueError:
        return False
    parents = {f"*{host[dot.start() :]}" for dot in re.finditer(r"\.", host)}
    patterns = {"*", host} | (set() if _is_address(host) else parents)
    return not (patterns | {f"{pattern}:{port}" for pattern in patterns}).isdisjoint(allow_list)


def entry_for(host: str, port: int) -> str:
    """The entry that would let a refused request through."""
    return spelling(host) + ("" if port in WEB_PORTS.values() else f":{port}")


def clean(entries: object) -> list[str]:
    """An allow list as a person wrote it, in the form that `allows` reads."""
    if not isinstance(entries, list) or not all(isinstance(entry, str) for entry in entries):
        raise ValidationError("Give a list of hosts.")
    if len(entries) > MAX_ENTRIES:
        raise ValidationError(f"An allow list holds at most {MAX_ENTRIES} hosts.")
    return list(dict.fromkeys(_clean_entry(entry) for entry in entries))


def split(authority: str) -> tuple[str, int | None]:
    """The host and the port, if any, of `host:port`. Raises ValueError."""
    parts = HOST_AND_PORT.fullmatch(authority)
    if not parts or (parts["port"] and not 0 < int(parts["port"]) < 2**16):
        raise ValueError(f"{authority!r} is not a host and port")
    return parts["host"], int(parts["port"]) if parts["port"] else None


def spelling(host: str) -> str:
    """The host as the address guard reads it, with IPv6 in brackets. Raises ValueError."""
    if len(host) > HOST_CHARS or "%" in host:
        raise ValueError("not a host name")
    name = canonical_host(host)
    if "" in name.split("."):
        raise ValueError("not a host name")
    return f"[{name}]" if ":" in name else name


def _clean_entry(entry: str) -> str:
    try:
        host, port = split(entry.strip())
        if host.startswith("*."):
            host = f"*.{spelling(host[2:])}"
        elif host != "*":
            host = spelling(host)
    except ValueError as error:
        raise ValidationError(
            f"{entry[:80]!r} is not a host. Write example.com, example.com:8443, *.example.com "
            "or *, with no scheme or path."
        ) from error
    return f"{host}:{port}" if port else host


def _takes_a_query(host: str) -> bool:
    try:
        name = spelling(host)
    except ValueError as error:
        raise AddressRefused(f"{host[:100]!r} is not a valid host name.") from error
    lines = (line.partition("#")[0] for line in HOSTS_FILE.read_text().lower().splitlines())
    return not (_is_address(name) or any(name in line.split() for line in lines))


def _is_address(host: str) -> bool:
    with suppress(ValueError):
        return bool(ipaddress.ip_address(host.strip("[]")))
    return False

"""One TCP port through which workers on other machines reach every sandbox of a host."""

import socket
from contextlib import suppress
from uuid import UUID

from guests import allow_list
from guests.errors import GuestError
from guests.host.streams import Server, splice
from guests.sockets import connect_to_sandbox

MAX_CONNECTIONS = 4096
NAME_BYTES = 16
NAME_SECONDS = 10


def start(address: str) -> str:
    """Listen until the process ends, and return the address with the port that it got."""
    try:
        name, port = allow_list.split(address)
        family = socket.AF_INET6 if name.startswith("[") else socket.AF_INET
        listener = socket.create_server((name.strip("[]"), port or 0), family=family)
    except (OSError, ValueError) as error:
        raise GuestError(f"BOTSITE_GUEST_HOST_ADDRESS cannot be listened on: {error}.") from error
    Server(listener, _serve, MAX_CONNECTIONS)
    return f"{name}:{listener.getsockname()[1]}"


def _serve(client: socket.socket) -> None:
    """A client first names the sandbox's disk. Its sshd does all the authentication."""
    client.settimeout(NAME_SECONDS)
    # A worker's machine that lost power never hangs up.
    client.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    name = b"".join(client.recv(1) for _ in range(NAME_BYTES))
    with suppress(ValueError), connect_to_sandbox(UUID(bytes=name)) as sandbox:
        splice(client, sandbox)

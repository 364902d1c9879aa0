"""SSH connections to guests, each pinned to the one host key that we know."""

import os
import socket
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from uuid import UUID
from weakref import WeakSet

import paramiko

from guests import allow_list, keys
from guests.errors import NO_COMPUTER, GuestError, PortClosed, Unreachable
from guests.models import SANDBOX_USER, Guest, Provider
from guests.sockets import connect_to_sandbox
from policy.plumbing.waiting import CHECK_SECONDS, Check

CONNECT_SECONDS = 10
ANSWER_SECONDS = 15
KEEPALIVE_SECONDS = 30
NETWORK_ERRORS = (OSError, EOFError, paramiko.SSHException)


@dataclass(frozen=True)
class Endpoint:
    """All that it takes to connect. A connection is kept for as long as this stays the same."""

    username: str
    client_key: str = field(repr=False)
    host_key: str = field(repr=False)
    address: tuple[str, int] | None
    disk: UUID | None = None

    @classmethod
    def of(cls, guest: Guest) -> "Endpoint":
        if guest.provider == Provider.NONE:
            raise GuestError(NO_COMPUTER)
        if guest.provider == Provider.SSH:
            if (host := guest.ssh_host) is None:
                raise GuestError("The SSH host was removed. The bot's owner must pick another.")
            return cls(host.username, host.private_key, host.host_key, (host.host, host.port))
        if not guest.client_key:
            raise Unreachable("The computer has not been started.")
        name, port = allow_list.split(guest.relay)
        relay = (name.strip("[]"), port) if port else None
        return cls(SANDBOX_USER, guest.client_key, guest.host_key, relay, guest.disk)


class _Connections:
    def __init__(self) -> None:
        self.made: WeakSet[paramiko.Transport] = WeakSet()
        self.shared: dict[Endpoint, paramiko.Transport] = {}
        # sshd drops newcomers while ten connections are logging in.
        self.logins: dict[Endpoint, threading.Semaphore] = defaultdict(
            lambda: threading.Semaphore(4)
        )


_connections = _Connections()
_inherited: list[paramiko.Transport] = []


def _start_afresh() -> None:
    """A forked child must not speak on its parent's connections, not even to close a channel."""
    global _connections
    for transport in _connections.made:
        transport.sock.close()
        _inherited.append(transport)
    _connections = _Connections()


os.register_at_fork(after_in_child=_start_afresh)


def open_channel(guest: Guest, command: str) -> paramiko.Channel:
    """Run a command on the guest's shared connection."""
    with network_errors():
        return execute(_shared(Endpoint.of(guest)), command)


def open_port(guest: Guest, port: int) -> paramiko.Channel:
    """Connect to a port on the guest's loopback."""
    endpoint = Endpoint.of(guest)
    if kept := _connections.shared.get(endpoint):
        with suppress(Unreachable):  # Its other end may have gone without a word.
            return _forward(kept, port)
    return _forward(_shared(endpoint), port)


def execute(transport: paramiko.Transport, command: str) -> paramiko.Channel:
    with _time_limit(transport):
        channel = transport.open_session()
        channel.exec_command(command)
    return channel


def receive(channel: paramiko.Channel, size: int, seconds: float, check: Check) -> bytes:
    """Up to `size` bytes, or none once the other side has finished."""
    deadline = time.monotonic() + seconds
    channel.settimeout(CHECK_SECONDS)
    while time.monotonic() < deadline:
        check()
        # A read also sends its acknowledgement, so it can fail as a write does.
        with network_errors(), suppress(TimeoutError):
            return channel.recv(size)
    raise Unreachable(f"The computer has not answered for {seconds} seconds.")


def hang_up(channel: paramiko.Channel) -> None:
    with suppress(*NETWORK_ERRORS):  # Closing sends a message, and the connection may be gone.
        channel.close()


@contextmanager
def network_errors(what: str = "The connection to the computer was lost") -> Iterator[None]:
    try:
        yield
    except NETWORK_ERRORS as error:
        cause = getattr(error, "strerror", None) or str(error) or "the other side hung up"
        raise Unreachable(f"{what}: {cause.rstrip('.')}.") from error


def connect(endpoint: Endpoint) -> paramiko.Transport:
    """A new connection, which the caller closes."""
    with network_errors("The computer cannot be reached"), ExitStack() as on_failure:
        with _connections.logins[endpoint]:
            transport = paramiko.Transport(on_failure.enter_context(_dial(endpoint)))
            on_failure.callback(transport.close)
            _connections.made.add(transport)
            with _time_limit(transport):
                _log_in(transport, endpoint)
        on_failure.pop_all()
    return transport


@contextmanager
def _time_limit(transport: paramiko.Transport) -> Iterator[None]:
    """Hang up on a machine that falls silent.

    paramiko waits for ever in a key exchange and for a command to start, and its keepalives expect
    no answer.
    """
    deadline = time.monotonic() + ANSWER_SECONDS
    timer = threading.Timer(ANSWER_SECONDS, transport.close)
    timer.daemon = True
    timer.start()
    try:
        yield
    except NETWORK_ERRORS as error:
        if time.monotonic() < deadline:
            raise
        raise TimeoutError(f"it did not answer in {ANSWER_SECONDS} seconds") from error
    finally:
        timer.cancel()


def _forward(transport: paramiko.Transport, port: int) -> paramiko.Channel:
    with network_errors(), _time_limit(transport):
        try:
            return transport.open_channel("direct-tcpip", ("127.0.0.1", port), ("127.0.0.1", 0))
        except paramiko.SSHException as error:
            # Not told by its class: threads share one slot for the cause, and may find it empty.
            if transport.is_active():
                raise PortClosed(f"Nothing listens on port {port} of the computer.") from error
            raise


def _shared(endpoint: Endpoint) -> paramiko.Transport:
    shared = _connections.shared
    for known, transport in list(shared.items()):
        if not transport.is_active():
            shared.pop(known, None)
    if kept := shared.get(endpoint):
        return kept
    fresh = connect(endpoint)
    kept = shared.setdefault(endpoint, fresh)
    if kept is not fresh:  # Another thread was quicker.
        fresh.close()
    return kept


def _dial(endpoint: Endpoint) -> socket.socket:
    if endpoint.address is None:
        assert endpoint.disk
        return connect_to_sandbox(endpoint.disk)
    stream = socket.create_connection(endpoint.address, CONNECT_SECONDS)
    # Otherwise each small request waits 40 ms for an acknowledgement.
    stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if endpoint.disk:
        stream.sendall(endpoint.disk.bytes)  # Tells the relay which sandbox is meant.
    return stream


def _log_in(transport: paramiko.Transport, endpoint: Endpoint) -> None:
    transport.set_keepalive(KEEPALIVE_SECONDS)
    pinned = keys.load_public(endpoint.host_key)
    changed = GuestError(
        "The machine's host key is not the one that was registered, so nothing was sent to it. "
        "If the key was changed on purpose, staff must register the new one."
    )
    try:
        transport.connect(pinned, endpoint.username, pkey=keys.load_private(endpoint.client_key))
    except paramiko.AuthenticationException as error:
        if not transport.is_active():
            raise
        raise GuestError(f"The machine refused the key for user {endpoint.username}.") from error
    except paramiko.SSHException as error:
        # The second is for a machine that no longer has a key of the pinned type.
        if any(sign in str(error) for sign in ("Bad host key", "no acceptable host key")):
            raise changed from error
        raise

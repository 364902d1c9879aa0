"""The HTTP proxy that is a sandbox's only way out."""

import re
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from http import HTTPStatus
from urllib.parse import urlsplit
from uuid import UUID

import h11
from django.db import DatabaseError, connection

from guests import allow_list, egress
from guests.bound_secrets import BoundSecret, bound_to
from guests.host.authority import Authority
from guests.host.interception import Interception, Peer
from guests.host.refusal import Refused
from guests.host.streams import BUFFER_BYTES, readable, splice
from guests.host.tls import TlsStream
from guests.models import Guest
from policy.addresses import AddressRefused, UnknownHost, is_public
from policy.plumbing.waiting import release_connection

HEAD_SECONDS = 30
CONNECT_SECONDS = 15
MAX_HEAD_BYTES = 64 * 1024
END_OF_HEAD = b"\r\n\r\n"
REPLACED_HEADERS = ("host:", "connection:", "keep-alive:", "proxy-")
TLS_HANDSHAKE = b"\x16"
# A method and a target's start, or as much of that as has come. Any other protocol is not searched.
HTTP_REQUEST = re.compile(rb"[\r\n]*[A-Z]*( *\Z| +[/*h])", re.IGNORECASE)

# It trusts what this machine does, or what SSL_CERT_FILE names.
_verifying = cache(ssl.create_default_context)


@dataclass(frozen=True)
class Request:
    host: str
    port: int
    # What to send to the server in the client's name. A tunnel has none.
    head: bytes = b""

    def authority(self, usual_port: int) -> str:
        return self.host if self.port == usual_port else f"{self.host}:{self.port}"


def serve(guest_id: UUID, authority: Authority, client: socket.socket) -> None:
    client.settimeout(HEAD_SECONDS)
    try:
        head, rest = _read_head(client)
        request = parse(head)
        addresses = _judge(guest_id, request)
        has_secrets = bool(_secrets(guest_id, request))
        with _connect(addresses, request) as server:
            if not request.head:
                client.sendall(b"HTTP/1.1 200 Connection established" + END_OF_HEAD)
            opening = request.head + rest
            if has_secrets and not opening and client in readable([client, server]):
                opening = client.recv(BUFFER_BYTES)
            if has_secrets and opening.startswith(TLS_HANDSHAKE):
                inside = TlsStream(client, authority.context_for(request.host), received=opening)
                _intercept_tls(guest_id, request, client, inside, server)
            elif has_secrets and opening and HTTP_REQUEST.match(opening):
                _intercept_plain(guest_id, request, client, server, opening)
            else:
                server.sendall(opening)
                splice(client, server)
    except Refused as refusal:
        client.sendall(refusal.reply)
        _drain(client)


def _intercept_tls(
    guest_id: UUID,
    request: Request,
    client: socket.socket,
    inside: TlsStream,
    server: socket.socket,
) -> None:
    try:
        outside = _verified(server, request.host)
        _wait_without_limit(client, server)
        Interception(
            Peer(inside, h11.SERVER),
            Peer(outside, h11.CLIENT),
            request.authority(443),
            partial(_secrets, guest_id, request),
            is_safe_for_secrets=True,
        ).run()
    except Refused as refusal:
        inside.sendall(refusal.reply)
    inside.end()
    _drain(client)


def _intercept_plain(
    guest_id: UUID, request: Request, client: socket.socket, server: socket.socket, opening: bytes
) -> None:
    _wait_without_limit(client, server)
    Interception(
        Peer(client, h11.SERVER, opening),
        Peer(server, h11.CLIENT),
        request.authority(80),
        partial(_secrets, guest_id, request),
        # The address guard passes a private address only if the operator listed it.
        is_safe_for_secrets=not is_public(server.getpeername()[0]),
    ).run()


def _verified(server: socket.socket, host: str) -> TlsStream:
    try:
        return TlsStream(server, _verifying(), host.strip("[]"))
    except ssl.SSLCertVerificationError as error:
        cause = f"its certificate is not trusted ({error.verify_message.rstrip('.')})"
    except OSError as error:
        cause = f"TLS failed ({getattr(error, 'reason', None) or error})"
    reason = f"A secret is bound to {host}, and {cause}, so nothing was sent."
    raise Refused(HTTPStatus.BAD_GATEWAY, reason)


def _wait_without_limit(client: socket.socket, server: socket.socket) -> None:
    """How long a reply may take is the program's own affair, as it is in a tunnel."""
    client.settimeout(None)
    server.settimeout(None)
    server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)


def parse(head: bytes) -> Request:
    first_line, *headers = head.decode("latin-1").split("\r\n")
    try:
        method, target, version = first_line.split(" ")
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        host = allow_list.spelling(url.hostname or "")
        if method == "CONNECT":
            return Request(host, 443 if url.port is None else url.port)
        if url.scheme != "http":
            raise ValueError(url.scheme)
        port = 80 if url.port is None else url.port
    except ValueError:
        reason = "This is a proxy. It takes CONNECT, or a request for a whole http:// URL."
        raise Refused(HTTPStatus.BAD_REQUEST, reason) from None
    path = target.partition("//")[2].removeprefix(url.netloc)
    lines = [
        f"{method} /{path.removeprefix('/')} {version}",
        f"Host: {host}" if port == 80 else f"Host: {host}:{port}",
        # The client's next request may be for another host, and must be judged by itself.
        "Connection: close",
        *(header for header in headers if not header.lower().startswith(REPLACED_HEADERS)),
    ]
    return Request(host, port, "\r\n".join(lines).encode("latin-1") + END_OF_HEAD)


def _read_head(client: socket.socket) -> tuple[bytes, bytes]:
    data = b""
    while END_OF_HEAD not in data:
        chunk = client.recv(BUFFER_BYTES)
        if not chunk or len(data) > MAX_HEAD_BYTES:
            raise Refused(HTTPStatus.BAD_REQUEST, "The request's headers are cut off or too long.")
        data += chunk
    head, _, rest = data.partition(END_OF_HEAD)
    return head, rest


def _judge(guest_id: UUID, request: Request) -> list[str]:
    """The addresses that the request may go to."""
    try:
        with _reading_database():
            listed = Guest.objects.filter(pk=guest_id).values_list("egress", flat=True).first()
            release_connection()
            with suppress(allow_list.OffTheList):
                return allow_list.resolve(listed or [], request.host, request.port)
            egress.record_refusal(guest_id, request.host, request.port)
    except UnknownHost as error:
        raise Refused(HTTPStatus.BAD_GATEWAY, str(error)) from None
    except AddressRefused as refusal:
        raise Refused(HTTPStatus.FORBIDDEN, str(refusal)) from None
    entry = allow_list.entry_for(request.host, request.port)
    reason = f"{entry} is not on this computer's allow list. Its owner can add it."
    raise Refused(HTTPStatus.FORBIDDEN, reason)


def _secrets(guest_id: UUID, request: Request) -> list[BoundSecret]:
    with _reading_database():
        return bound_to(guest_id, request.host, request.port)


@contextmanager
def _reading_database() -> Iterator[None]:
    try:
        yield
    except DatabaseError:
        reason = "The proxy cannot reach its database. Try again."
        raise Refused(HTTPStatus.SERVICE_UNAVAILABLE, reason) from None
    finally:
        connection.close()


def _connect(addresses: list[str], request: Request) -> socket.socket:
    for address in addresses:
        try:
            return socket.create_connection((address, request.port), CONNECT_SECONDS)
        except OSError as error:
            cause = error.strerror or str(error)
    raise Refused(HTTPStatus.BAD_GATEWAY, f"{request.host} could not be reached: {cause}.")


def _drain(client: socket.socket) -> None:
    """Closing on an unread upload would reset the connection, and lose the reply."""
    client.shutdown(socket.SHUT_WR)
    client.settimeout(HEAD_SECONDS)
    while client.recv(BUFFER_BYTES):
        pass

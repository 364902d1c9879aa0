"""The HTTP proxy that is a sandbox's only way out."""

import socket
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import urlsplit
from uuid import UUID

from django.db import DatabaseError, connection

from guests import allow_list, egress
from guests.host.streams import BUFFER_BYTES, splice
from guests.models import Guest
from policy.addresses import AddressRefused, UnknownHost
from policy.plumbing.waiting import release_connection

HEAD_SECONDS = 30
CONNECT_SECONDS = 15
MAX_HEAD_BYTES = 64 * 1024
END_OF_HEAD = b"\r\n\r\n"
REPLACED_HEADERS = ("host:", "connection:", "keep-alive:", "proxy-")


class Refused(Exception):
    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


@dataclass(frozen=True)
class Request:
    host: str
    port: int
    # What to send to the server in the client's name. A tunnel has none.
    head: bytes = b""


def serve(guest_id: UUID, client: socket.socket) -> None:
    client.settimeout(HEAD_SECONDS)
    try:
        head, rest = _read_head(client)
        request = parse(head)
        server = _connect(_judge(guest_id, request), request)
    except Refused as refusal:
        _refuse(client, refusal)
        return
    with server:
        if not request.head:
            client.sendall(b"HTTP/1.1 200 Connection established" + END_OF_HEAD)
        server.sendall(request.head + rest)
        splice(client, server)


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
        listed = Guest.objects.filter(pk=guest_id).values_list("egress", flat=True).first()
        release_connection()
        with suppress(allow_list.OffTheList):
            return allow_list.resolve(listed or [], request.host, request.port)
        egress.record_refusal(guest_id, request.host, request.port)
    except UnknownHost as error:
        raise Refused(HTTPStatus.BAD_GATEWAY, str(error)) from None
    except AddressRefused as refusal:
        raise Refused(HTTPStatus.FORBIDDEN, str(refusal)) from None
    except DatabaseError:
        raise Refused(HTTPStatus.SERVICE_UNAVAILABLE, "The allow list cannot be read.") from None
    finally:
        connection.close()
    entry = allow_list.entry_for(request.host, request.port)
    reason = f"{entry} is not on this computer's allow list. Its owner can add it."
    raise Refused(HTTPStatus.FORBIDDEN, reason)


def _connect(addresses: list[str], request: Request) -> socket.socket:
    for address in addresses:
        try:
            return socket.create_connection((address, request.port), CONNECT_SECONDS)
        except OSError as error:
            cause = error.strerror or str(error)
    raise Refused(HTTPStatus.BAD_GATEWAY, f"{request.host} could not be reached: {cause}.")


def _refuse(client: socket.socket, refusal: Refused) -> None:
    body = f"{refusal}\n".encode()
    # The reason is in the first line too, which is all that a client shows of a refused tunnel.
    head = (
        f"HTTP/1.1 {refusal.status.value} {refusal}\r\n"
        "Content-Type: text/plain; charset=utf-8\r\nX-Content-Type-Options: nosniff\r\n"
        f"Content-Length: {len(body)}\r\nConnection: close"
    )
    client.sendall(head.encode() + END_OF_HEAD + body)
    client.shutdown(socket.SHUT_WR)
    # Closing on an unread upload would reset the connection, and lose the reason.
    while client.recv(BUFFER_BYTES):
        pass

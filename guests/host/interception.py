"""HTTP between a sandbox and a host to which a secret is bound, passed on a message at a time."""

import socket
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

import h11

from guests.bound_secrets import BoundSecret, Scrubber, Swap
from guests.host.ranges import Headers, Range, take_range
from guests.host.refusal import Refused
from guests.host.streams import BUFFER_BYTES, readable
from guests.host.tls import TlsStream

MAX_HEAD_BYTES = 256 * 1024
# How long the end of a WebSocket's data is kept back, in case it is the start of a secret.
HOLD_SECONDS = 0.5
GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
# The proxy sets or answers these itself. Compression would hide a secret in a reply.
DROPPED_HEADERS = (b"host", b"accept-encoding", b"te", b"expect", b"sec-websocket-extensions")

Stream = socket.socket | TlsStream


class Peer:
    """One side's connection, as HTTP events."""

    def __init__(self, stream: Stream, our_role: Any, received: bytes = b"") -> None:
        self.stream = stream
        self.http = h11.Connection(our_role, MAX_HEAD_BYTES)
        if received:
            self.http.receive_data(received)

    def receive(self) -> Any:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(self.stream.recv(BUFFER_BYTES))
        return event

    def send(self, event: h11.Event) -> None:
        if data := self.http.send(event):
            self.stream.sendall(data)

    def body(self) -> Iterator[bytes]:
        while isinstance(event := self.receive(), h11.Data):
            yield event.data

    def long_reply_body(self, length: int) -> Iterator[bytes]:
        """Read a body of known length past the parser, which would copy each byte three times."""
        piece, is_reusable = self.http.trailing_data[0], self.http.our_state is h11.DONE
        while len(piece) < length:
            yield piece
            length -= len(piece)
            if not (piece := self.stream.recv(BUFFER_BYTES)):
                raise ConnectionAbortedError
        yield piece[:length]
        if is_reusable and len(piece) == length:
            self.http = h11.Connection(h11.CLIENT, MAX_HEAD_BYTES)

    def start_next_exchange(self) -> bool:
        """False if the connection cannot take another."""
        if {*self.http.states.values()} == {h11.DONE}:
            self.http.start_next_cycle()
        return self.http.our_state is h11.IDLE

    def arrived(self) -> bytes | None:
        """Read from a socket that is ready: None if that held only TLS's own messages."""
        stream = self.stream
        return stream.poll() if isinstance(stream, TlsStream) else stream.recv(BUFFER_BYTES)

    def buffered(self) -> bytes:
        """What TLS has taken from the socket, and nobody has read yet."""
        return (self.stream.received() if isinstance(self.stream, TlsStream) else None) or b""


@dataclass
class Interception:
    client: Peer
    server: Peer
    # The Host header. A shared front end would hand a request that names another to a stranger.
    authority: str
    # Asked for each request, since a connection can outlive the call that opened it.
    secrets: Callable[[], list[BoundSecret]]
    is_safe_for_secrets: bool

    def run(self) -> None:
        """Serve requests until either side is done. Raises Refused only between replies."""
        try:
            while self._exchange() and self._wait_for_request():
                pass
        except (h11.ProtocolError, zlib.error, OSError):
            # No error's own text is shown, since h11 quotes the header that it dislikes.
            if self.client.http.their_state is h11.ERROR:
                refusal = Refused(HTTPStatus.BAD_REQUEST, "The request is not valid HTTP/1.1.")
            else:
                reason = f"{self.authority} hung up, or its reply is not valid HTTP/1.1."
                refusal = Refused(HTTPStatus.BAD_GATEWAY, reason)
            if self.client.http.our_state in (h11.IDLE, h11.SEND_RESPONSE):
                raise refusal from None
            raise ConnectionAbortedError from None

    def _exchange(self) -> bool:
        """Pass on one request and its reply. True if the connection can take another."""
        request = self.client.receive()
        if not isinstance(request, h11.Request):
            return False
        swap = Swap(self.secrets())
        headers, part = take_range(self._filled(request, swap))
        scrubber = swap.scrubber()
        if part:
            headers.append((b"Range", part.widened(scrubber.longest)))
        self._send_request(
            h11.Request(method=request.method, target=request.target, headers=headers)
        )
        while isinstance(reply := self.server.receive(), h11.InformationalResponse):
            if reply.status_code == HTTPStatus.SWITCHING_PROTOCOLS:
                self.client.send(_scrubbed(reply, reply.headers.raw_items(), scrubber))
                self._relay_websocket(scrubber)
                return False
        length = _stated_length(request, reply)
        body = self.server.long_reply_body(length) if length > BUFFER_BYTES else self.server.body()
        is_partial = reply.status_code == HTTPStatus.PARTIAL_CONTENT
        self._send_reply(reply, body, scrubber, part if is_partial else None)
        return self.client.start_next_exchange() and self.server.start_next_exchange()

    def _filled(self, request: h11.Request, swap: Swap) -> Headers:
        if not request.target.startswith(b"/") and request.target != b"*":
            raise Refused(HTTPStatus.BAD_REQUEST, "Inside a tunnel, a request names only a path.")
        headers = [
            (name, swap.fill(value))
            for name, value in request.headers.raw_items()
            if name.lower() not in DROPPED_HEADERS
            and (name.lower() != b"upgrade" or value.lower() == b"websocket")
        ]
        if swap.sent and not self.is_safe_for_secrets:
            reason = f"A secret goes to {self.authority} only over TLS. Use https://."
            raise Refused(HTTPStatus.FORBIDDEN, reason)
        ours = [(b"Host", self.authority.encode()), (b"Accept-Encoding", b"identity")]
        return ours + headers

    def _send_request(self, request: h11.Request) -> None:
        if self.client.http.they_are_waiting_for_100_continue:
            self.client.send(h11.InformationalResponse(status_code=100, headers=[]))
        self.server.send(request)
        for piece in self.client.body():
            # A server that refuses an upload may hang up on it. Its reply says why.
            with suppress(OSError):
                self.server.send(h11.Data(piece))
        with suppress(OSError):
            self.server.send(h11.EndOfMessage())

    def _send_reply(
        self, reply: h11.Response, body: Iterator[bytes], scrubber: Scrubber, part: Range | None
    ) -> None:
        headers = reply.headers.raw_items()
        codings = [value.lower() for name, value in reply.headers if name == b"content-encoding"]
        if codings in ([b"gzip"], [b"x-gzip"], [b"deflate"]) and not part:
            stale = b"content-encoding", b"content-length"
            headers, body = [one for one in headers if one[0].lower() not in stale], _unpacked(body)
        elif {*codings} - {b"identity", b""}:
            reason = "The reply is compressed in a way that cannot be searched for secrets."
            raise Refused(HTTPStatus.BAD_GATEWAY, reason)
        if self.server.http.our_state is h11.MUST_CLOSE:
            headers = [one for one in headers if one[0].lower() != b"connection"]
            headers.append((b"Connection", b"close"))
        body = scrubber.stream(body)
        if part:
            headers, body = part.cut(headers, body)
        self.client.send(_scrubbed(reply, headers, scrubber))
        for piece in filter(None, body):
            self.client.send(h11.Data(piece))
        self.client.send(h11.EndOfMessage())

    def _wait_for_request(self) -> bool:
        """False if the server hangs up first. The client must see that, to connect again."""
        if data := self.client.buffered():
            self.client.http.receive_data(data)
        while not self.client.http.trailing_data[0]:
            if self.client.stream in readable([self.client.stream, self.server.stream]):
                break
            if self.server.arrived() is not None:
                return False
        return True

    def _relay_websocket(self, scrubber: Scrubber) -> None:
        client, server = self.client, self.server
        server.stream.sendall(client.http.trailing_data[0] + client.buffered())
        client.stream.sendall(scrubber.feed(server.http.trailing_data[0] + server.buffered()))
        while True:
            patience = HOLD_SECONDS if scrubber.held else None
            ready = readable([client.stream, server.stream], patience)
            up = client.arrived() if client.stream in ready else None
            down = server.arrived() if server.stream in ready else None
            if up:
                server.stream.sendall(up)
            if down:
                client.stream.sendall(scrubber.feed(down))
            if not ready or down == b"":
                client.stream.sendall(scrubber.flush())
            if b"" in (up, down):
                return


def _stated_length(request: h11.Request, reply: h11.Response) -> int:
    """The length of an ordinary download, or 0 for any other reply."""
    headers = dict(reply.headers)
    is_download = request.method != b"HEAD" and reply.status_code in (200, 206)
    is_sized = is_download and b"transfer-encoding" not in headers
    return int(headers.get(b"content-length", 0)) if is_sized else 0


def _scrubbed(
    reply: h11.Response | h11.InformationalResponse, headers: Headers, scrubber: Scrubber
) -> h11.Event:
    return type(reply)(
        status_code=reply.status_code,
        reason=scrubber.whole(reply.reason),
        headers=[
            (name, value)
            if name.lower() == b"content-length"
            else (scrubber.whole(name), scrubber.whole(value))
            for name, value in headers
        ],
    )


def _unpacked(body: Iterator[bytes]) -> Iterator[bytes]:
    """A piece at a time, since a small download can unpack to any size."""
    unpacker = None
    for piece in body:
        while piece:
            if unpacker is None or unpacker.eof:  # gzip allows one stream after another.
                unpacker = zlib.decompressobj(GZIP_OR_ZLIB)
            yield unpacker.decompress(piece, BUFFER_BYTES)
            piece = unpacker.unused_data if unpacker.eof else unpacker.unconsumed_tail
    if unpacker:
        yield unpacker.flush()
        if not unpacker.eof:
            raise zlib.error("The compressed data is cut off.")

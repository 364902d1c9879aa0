"""Accepting connections, and joining one to another."""

import logging
import select
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

logger = logging.getLogger(__name__)

BUFFER_BYTES = 256 * 1024
# How long a reply may go on after the client has finished sending.
LINGER_SECONDS = 60


class Server:
    """Serves each client in a thread. Those past the limit wait to be accepted."""

    def __init__(
        self, listener: socket.socket, serve: Callable[[socket.socket], None], limit: int
    ) -> None:
        self._listener, self._serve = listener, serve
        self._room = threading.Semaphore(limit)
        self._is_open = True
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        self._is_open = False
        _shut(self._listener, socket.SHUT_RDWR)

    def _accept(self) -> None:
        with self._listener:
            while self._is_open and self._room.acquire():
                try:
                    client = self._listener.accept()[0]
                except OSError:  # Closed, or short of descriptors for now.
                    self._room.release()
                    time.sleep(0.1)
                else:
                    threading.Thread(target=self._attend, args=[client], daemon=True).start()

    def _attend(self, client: socket.socket) -> None:
        try:
            with client, suppress(OSError):
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._serve(client)
        except Exception:
            logger.exception("A connection could not be served")
        finally:
            self._room.release()


def readable(streams: Sequence[Any], seconds: float | None = None) -> list[Any]:
    """Wait for data or a hang-up. `select.select` fails on descriptors above 1023."""
    poll = select.poll()
    for stream in streams:
        poll.register(stream, select.POLLIN)
    ready = dict(poll.poll(None if seconds is None else seconds * 1000))
    return [stream for stream in streams if stream.fileno() in ready]


def splice(client: socket.socket, server: socket.socket) -> None:
    client.settimeout(None)
    server.settimeout(None)
    reply = threading.Thread(target=_pump, args=[server, client], daemon=True)
    reply.start()
    _pump(client, server)
    reply.join(LINGER_SECONDS)
    for side in (client, server):
        _shut(side, socket.SHUT_RDWR)
    reply.join()


def _pump(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(BUFFER_BYTES):
            sink.sendall(data)
    _shut(sink, socket.SHUT_WR)


def _shut(stream: socket.socket, how: int) -> None:
    with suppress(OSError):  # The other side was first.
        stream.shutdown(how)

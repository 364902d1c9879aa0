"""TLS over a socket, for moving large bodies quickly."""

import socket
import ssl
from contextlib import suppress

from guests.host.streams import BUFFER_BYTES


class TlsStream:
    """Has a socket's `recv`, `sendall` and `fileno`.

    `ssl.SSLSocket` makes two system calls for each 16 KB, and holds data that `select` cannot see.
    """

    def __init__(
        self, raw: socket.socket, context: ssl.SSLContext, host: str = "", received: bytes = b""
    ) -> None:
        """Shake hands, as the client of `host` or else as a server. `received` was read already."""
        self._raw = raw
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, not host, host or None)
        self._incoming.write(received)
        while True:
            with suppress(ssl.SSLWantReadError):
                self._tls.do_handshake()
                break
            self._flush()
            self._fill()
        self._flush()

    def fileno(self) -> int:
        return self._raw.fileno()

    def recv(self, size: int, /) -> bytes:
        """Wait for data, and return all that has come, which may be more than `size`."""
        while (data := self.received()) is None:
            self._fill()
        return data

    def poll(self) -> bytes | None:
        """Read once from a socket that is ready. None if that held nothing for the reader."""
        self._fill()
        return self.received()

    def received(self) -> bytes | None:
        """Return what has come without waiting: None if nothing has, and b"" at the end."""
        records = []
        try:
            while record := self._tls.read(16 * 1024):
                records.append(record)
        except ssl.SSLWantReadError:
            return b"".join(records) or None
        except (ssl.SSLEOFError, ssl.SSLZeroReturnError):
            pass  # Many peers just hang up. HTTP's own framing shows whether that cut a body.
        return b"".join(records)

    def sendall(self, data: bytes, /) -> None:
        self._tls.write(data)
        self._flush()

    def end(self) -> None:
        """Tell the peer that nothing was cut off."""
        with suppress(ssl.SSLError):  # It would wait for the peer to say the same.
            self._tls.unwrap()
        self._flush()

    def _fill(self) -> None:
        if data := self._raw.recv(BUFFER_BYTES):
            self._incoming.write(data)
        else:
            self._incoming.write_eof()

    def _flush(self) -> None:
        if self._outgoing.pending:
            self._raw.sendall(self._outgoing.read())

"""What a worker and its helper in the guest send each other.

Each way, that is any number of data frames and then one message. An empty data frame only shows
that the sender is alive.
"""

from __future__ import annotations

import json
import struct
from collections.abc import Callable
from typing import Any

# Ends whatever a login script printed.
GREETING = b"botsite helper\n"
CHUNK_BYTES = 256 * 1024
MAX_FRAME_BYTES = 32 * 1024 * 1024
HEADER = struct.Struct("!?I")


class Garbled(Exception):
    pass


class Refusal(Exception):
    """The helper will not do what it was asked. `kind` picks the error that the worker raises."""

    def __init__(self, reason: str, kind: str = "") -> None:
        super().__init__(reason)
        self.kind = kind


class Wire:
    def __init__(self, read: Callable[[int], bytes], write: Callable[[bytes], object]) -> None:
        self.read, self.write = read, write

    def send_data(self, data: bytes) -> None:
        self.write(HEADER.pack(False, len(data)) + data)

    def send(self, **message: object) -> None:
        text = json.dumps(message).encode()
        self.write(HEADER.pack(True, len(text)) + text)

    def receive(self, sink: Callable[[bytes], object] = len) -> dict[str, Any]:
        """Give each data frame to `sink`, and return the message that follows them."""
        while True:
            is_message, size = HEADER.unpack(self._read_exactly(HEADER.size))
            if size > MAX_FRAME_BYTES:
                raise Garbled
            payload = self._read_exactly(size)
            if is_message:
                try:
                    return dict(json.loads(payload))
                except (ValueError, TypeError) as error:
                    raise Garbled from error
            sink(payload)

    def _read_exactly(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            chunk = self.read(size - len(data))
            if not chunk:
                raise EOFError
            data += chunk
        return bytes(data)

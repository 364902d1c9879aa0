"""Pass on what a VNC viewer sends, without its input unless it has control.

A viewer's own "view only" setting is a courtesy. This is the guard.
"""

from collections.abc import Generator

from guests.errors import GuestError

VERSIONS = b"RFB 003.003\n", b"RFB 003.007\n", b"RFB 003.008\n"
MAX_MESSAGE_BYTES = 2 * 2**20

PIXEL_FORMAT, ENCODINGS, UPDATE_REQUEST, KEY, POINTER, CLIPBOARD = 0, 2, 3, 4, 5, 6
CONTINUOUS_UPDATES, FENCE, RESIZE, EXTENDED_KEY = 150, 248, 251, 255
HEADER_BYTES = {
    PIXEL_FORMAT: 20,
    ENCODINGS: 4,
    UPDATE_REQUEST: 10,
    KEY: 8,
    POINTER: 6,
    CLIPBOARD: 8,
    CONTINUOUS_UPDATES: 10,
    FENCE: 9,
    RESIZE: 8,
    EXTENDED_KEY: 12,
}
WATCHING = {PIXEL_FORMAT, ENCODINGS, UPDATE_REQUEST, CONTINUOUS_UPDATES, FENCE}
# Actions of the extended clipboard, in the first byte of its flags.
CAPABILITIES, REQUEST, PEEK = 1, 2, 4


class Garbled(GuestError):
    def __init__(self) -> None:
        super().__init__("The viewer does not speak VNC.")


def body_bytes(header: bytes) -> int:
    return {
        ENCODINGS: 4 * int.from_bytes(header[2:4]),
        # The length is negative for the extended clipboard.
        CLIPBOARD: abs(int.from_bytes(header[4:8], signed=True)),
        FENCE: header[-1],
        RESIZE: 16 * header[-2],
    }.get(header[0], 0)


def is_input(message: bytes) -> bool:
    if message[0] == CLIPBOARD and message[4] & 0x80 and len(message) >= 12:
        return not (message[8] & CAPABILITIES or message[8] in (REQUEST, PEEK))
    return message[0] not in WATCHING


class Splitter:
    """Cuts one direction of a connection into messages, and marks those that need a right."""

    def __init__(self) -> None:
        self.pending = bytearray()
        self.parser = self._parse()
        self.wanted = next(self.parser)
        self.complete: list[tuple[bytes, bool]] = []

    def feed(self, data: bytes) -> list[tuple[bytes, bool]]:
        """The messages that are now whole, each with its mark."""
        self.pending += data
        while len(self.pending) >= self.wanted:
            piece = bytes(self.pending[: self.wanted])
            del self.pending[: self.wanted]
            self.wanted = self.parser.send(piece)
        complete, self.complete = self.complete, []
        return complete

    def _parse(self) -> Generator[int, bytes, None]:
        """Yields how many bytes it needs next, and adds to `complete`."""
        raise NotImplementedError


class Gate(Splitter):
    """Marks a viewer's input."""

    def __init__(self) -> None:
        super().__init__()
        # The messages that let go of what the viewer holds down, by key or pointer.
        self.held: dict[bytes, bytes] = {}

    def admit(self, messages: list[tuple[bytes, bool]], *, has_control: bool) -> bytes:
        passed = [message for message, is_input in messages if has_control or not is_input]
        for message, is_input in messages:
            if is_input and has_control:
                self._note_held(message)
        if not has_control:
            # A key that was down when control ended would otherwise repeat into the bot's work.
            passed += self.held.values()
            self.held.clear()
        return b"".join(passed)

    def _note_held(self, message: bytes) -> None:
        if message[0] not in (KEY, POINTER, EXTENDED_KEY):
            return
        down = 3 if message[0] == EXTENDED_KEY else 1
        what = b"pointer" if message[0] == POINTER else message[4:]
        self.held.pop(what, None)
        if message[down]:
            self.held[what] = message[:down] + b"\0" + message[down + 1 :]

    def _parse(self) -> Generator[int, bytes, None]:
        version = yield len(VERSIONS[0])
        if version not in VERSIONS:
            raise Garbled
        self.complete.append((version, False))
        # The choice of security, which the oldest version lacks, and the wish to share.
        for _ in range(1 if version == VERSIONS[0] else 2):
            choice = yield 1
            self.complete.append((choice, False))
        while True:
            message = yield 1
            if message[0] not in HEADER_BYTES:
                raise Garbled
            message += yield HEADER_BYTES[message[0]] - 1
            if body_bytes(message) > MAX_MESSAGE_BYTES:
                raise Garbled
            message += yield body_bytes(message)
            self.complete.append((message, is_input(message)))

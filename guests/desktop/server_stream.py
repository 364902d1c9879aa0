"""Find the clipboard in what the VNC server sends, since it sends that to every viewer.

Its messages do not give their lengths, so each is measured. For that a viewer is held to the
encodings that are measured here, and to one pixel format.
"""

import struct
from collections.abc import Generator

from guests.desktop import viewers
from guests.errors import GuestError

Parser = Generator[int, bytes, None]

UPDATE, COLOUR_MAP, BELL, CLIPBOARD, END_OF_UPDATES, FENCE = 0, 1, 2, 3, 150, 248
RAW, COPY, TIGHT, ZRLE = 0, 1, 7, 16
DESKTOP_SIZE, LAST_RECTANGLE, CURSOR, EXTENDED_KEYS = -223, -224, -239, -258
# These only say what a viewer understands or prefers: quality, compression, fences, continuous
# updates and the extended clipboard.
WISHES = {*range(-32, -22), *range(-256, -246), -312, -313, -0x3F5E1A32}
MEASURED = {RAW, COPY, TIGHT, ZRLE, DESKTOP_SIZE, LAST_RECTANGLE, CURSOR, EXTENDED_KEYS}
# Tight's kinds of rectangle, and the size below which it does not compress.
FILL, JPEG, HAS_FILTER, PALETTE, MIN_COMPRESSED_BYTES = 8, 9, 4, 1, 12
PIECE_BYTES = 2**16


class Unmeasured(GuestError):
    def __init__(self) -> None:
        super().__init__("The desktop sent something that is not VNC.")


class ServerStream(viewers.Splitter):
    """Marks clipboard messages, which it keeps whole. The others go on in pieces."""

    def __init__(self) -> None:
        super().__init__()
        self.version = self.pixel_format = b""
        self.has_asked = False

    def narrow(self, message: bytes) -> bytes:
        """Take note of a viewer's message, and return it as the server is to get it."""
        if not self.version:
            self.version = message
        elif len(message) == 1:  # The rest of the handshake.
            pass
        elif message[0] == viewers.ENCODINGS:
            asked = (one for (one,) in struct.iter_unpack(">i", message[4:]))
            kept = [one for one in asked if one in MEASURED or one in WISHES]
            return struct.pack(f">BxH{len(kept)}i", viewers.ENCODINGS, len(kept), *kept)
        elif message[0] == viewers.PIXEL_FORMAT:
            # Nothing would say from which update on a new one holds.
            if self.has_asked and message[4:17] != self.pixel_format:
                raise GuestError("A viewer must choose its pixel format before its first picture.")
            self.pixel_format = message[4:17]
        elif message[0] in (viewers.UPDATE_REQUEST, viewers.CONTINUOUS_UPDATES):
            self.has_asked = True
        return message

    def _take(self, count: int) -> Generator[int, bytes, bytes]:
        piece = yield count
        self.complete.append((piece, False))
        return piece

    def _number(self, count: int) -> Generator[int, bytes, int]:
        return int.from_bytes((yield from self._take(count)))

    def _pass(self, count: int, *, keep: bool = True) -> Parser:
        """In pieces, since the guest chooses how much it says will come."""
        for start in range(0, count, PIECE_BYTES):
            piece = yield min(PIECE_BYTES, count - start)
            if keep:
                self.complete.append((piece, False))

    def _parse(self) -> Parser:
        yield from self._handshake()
        while True:
            kind = yield 1
            if kind[0] == CLIPBOARD:
                yield from self._clipboard(kind)
                continue
            self.complete.append((kind, False))
            if kind[0] == UPDATE:
                yield from self._update()
            elif kind[0] == COLOUR_MAP:
                yield from self._pass(6 * int.from_bytes((yield from self._take(5))[3:]))
            elif kind[0] == FENCE:
                yield from self._pass((yield from self._take(8))[-1])
            elif kind[0] not in (BELL, END_OF_UPDATES):
                raise Unmeasured

    def _handshake(self) -> Parser:
        yield from self._take(len(viewers.VERSIONS[0]))
        # The kinds of security, of which the oldest version names one. The newest adds a result.
        count = yield from self._number(1)
        yield from self._take(3 if self.version == viewers.VERSIONS[0] else count)
        if self.version == viewers.VERSIONS[-1]:
            yield from self._take(4)
        screen = yield from self._take(20)
        self.pixel_format = self.pixel_format or screen[4:17]
        yield from self._pass((yield from self._number(4)))

    def _clipboard(self, kind: bytes) -> Parser:
        header = yield 7
        count = abs(int.from_bytes(header[3:], signed=True))
        if count > viewers.MAX_MESSAGE_BYTES:
            yield from self._pass(count, keep=False)
        else:
            body = yield count
            self.complete.append((kind + header + body, True))

    def _update(self) -> Parser:
        for _ in range(int.from_bytes((yield from self._take(3))[1:])):
            width, height, encoding = struct.unpack(">4xHHi", (yield from self._take(12)))
            raw_bytes = width * height * (self.pixel_format[0] // 8)
            if encoding == LAST_RECTANGLE:
                return
            if encoding not in MEASURED:
                raise Unmeasured
            if encoding == TIGHT:
                yield from self._tight(width, height)
            elif encoding == ZRLE:
                yield from self._pass((yield from self._number(4)))
            else:
                sizes = {RAW: raw_bytes, COPY: 4, CURSOR: raw_bytes + (width + 7) // 8 * height}
                yield from self._pass(sizes.get(encoding, 0))

    def _tight(self, width: int, height: int) -> Parser:
        pixel_bytes, kind = self._tight_pixel_bytes(), (yield from self._number(1)) >> 4
        if kind > JPEG:
            raise Unmeasured
        count = pixel_bytes if kind == FILL else width * height * pixel_bytes
        if kind & HAS_FILTER and (yield from self._number(1)) == PALETTE:
            colours = (yield from self._number(1)) + 1
            yield from self._take(colours * pixel_bytes)
            count = height * (width if colours > 2 else (width + 7) // 8)
        if kind == JPEG or count >= MIN_COMPRESSED_BYTES:
            count = yield from self._compact_number()
        yield from self._pass(count)

    def _tight_pixel_bytes(self) -> int:
        """It leaves out the spare byte of a pixel that has one whole byte for each colour."""
        bits, depth, is_true_colour, *rest = struct.unpack(">BBx?3H3B", self.pixel_format)
        is_bytewise = rest[:3] == [255] * 3 and not any(shift % 8 for shift in rest[3:])
        return 3 if (bits, depth) == (32, 24) and is_true_colour and is_bytewise else bits // 8

    def _compact_number(self) -> Generator[int, bytes, int]:
        number = 0
        for shift in (0, 7):
            byte = yield from self._number(1)
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                return number
        return number | (yield from self._number(1)) << 14

"""Requests for a part of a file, whose ends could cut a secret into pieces too small to find.

The proxy asks for a little more at each end, searches all of that, and passes on what was wanted.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPStatus

from guests.host.refusal import Refused

RANGE = re.compile(rb"bytes=(\d{0,18})-(\d{0,18})", re.IGNORECASE)
CONTENT_RANGE = re.compile(rb"bytes (\d{1,18})-(\d{1,18})/(\d{1,18}|\*)", re.IGNORECASE)
RESTATED = b"content-range", b"content-length", b"transfer-encoding"

Headers = list[tuple[bytes, bytes]]


@dataclass(frozen=True)
class Range:
    """As in the header: with no `first`, `last` is a count of bytes at the end."""

    first: int | None
    last: int | None

    def widened(self, margin: int) -> bytes:
        first = "" if self.first is None else max(self.first - margin, 0)
        last = "" if self.last is None else self.last + margin
        return f"bytes={first}-{last}".encode()

    def cut(self, headers: Headers, body: Iterator[bytes]) -> tuple[Headers, Iterator[bytes]]:
        """Turn the 206 reply to the widened range into the reply to this one."""
        stated = {name.lower(): value for name, value in headers}.get(b"content-range", b"")
        if not (sent := CONTENT_RANGE.fullmatch(stated)):
            raise Refused(HTTPStatus.BAD_GATEWAY, "The reply does not say which part it holds.")
        start, end = int(sent[1]), int(sent[2])
        if self.first is None:
            first, last = max(start, end + 1 - (self.last or 0)), end
        else:
            first, last = max(start, self.first), end if self.last is None else min(end, self.last)
        if first > last:
            raise Refused(HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE, "The file ends before that.")
        kept = [one for one in headers if one[0].lower() not in RESTATED]
        kept.append((b"Content-Range", b"bytes %d-%d/%b" % (first, last, sent[3])))
        kept.append((b"Content-Length", b"%d" % (last + 1 - first)))
        return kept, _slice(body, first - start, last + 1 - start)


def take_range(headers: Headers) -> tuple[Headers, Range | None]:
    """Return the other headers, and the range. A request for several parts gets the whole file."""
    asked = [one for one in headers if one[0].lower() == b"range" and b"bytes" in one[1].lower()]
    others = [one for one in headers if one not in asked]
    if len(asked) == 1 and (found := RANGE.fullmatch(asked[0][1])) and any(found.groups()):
        first, last = (int(number) if number else None for number in found.groups())
        return others, Range(first, last)
    return others, None


def _slice(body: Iterator[bytes], start: int, stop: int) -> Iterator[bytes]:
    for piece in body:
        yield piece[max(start, 0) : max(stop, 0)]
        start, stop = start - len(piece), stop - len(piece)

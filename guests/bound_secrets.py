"""Secrets that are bound to hosts: putting them into requests, and taking them out of replies."""

import base64
import html
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, quote_plus
from uuid import UUID

from guests.signals import listing_secrets

# A shorter value turns up by chance in ordinary pages and downloads.
MIN_DISTINCT_BYTES = 8


@dataclass(frozen=True)
class BoundSecret:
    value: bytes = field(repr=False)
    # Those that work at this moment.
    placeholders: list[bytes]


def bound_to(guest_id: UUID, host: str, port: int) -> list[BoundSecret]:
    answers: Any = listing_secrets.send(BoundSecret, guest_id=guest_id, host=host, port=port)
    return [secret for _, secrets in answers for secret in secrets]


class Swap:
    """The secrets of one request and its reply."""

    def __init__(self, secrets: list[BoundSecret]) -> None:
        self._secrets = secrets
        # The values that were put into the request, and the Basic credentials that hold them.
        self.sent: set[bytes] = set()
        self._credentials: set[bytes] = set()

    def fill(self, header: bytes) -> bytes:
        """Return a header's value, with each live placeholder replaced by its secret."""
        scheme, _, encoded = header.partition(b" ")
        if scheme.lower() == b"basic" and (credentials := _decoded(encoded.strip())):
            if (filled := self._replace(credentials)) == credentials:
                return header
            self._credentials.add(encoded := base64.b64encode(filled))
            return scheme + b" " + encoded
        return self._replace(header).strip()

    def scrubber(self) -> "Scrubber":
        """A host may show a value that it was sent long ago, so unused ones are hidden too."""
        values = {one.value for one in self._secrets if len(one.value) >= MIN_DISTINCT_BYTES}
        forms = {form for value in values | self.sent for form in _forms(value)}
        return Scrubber(forms | self._credentials)

    def _replace(self, text: bytes) -> bytes:
        for secret in self._secrets:
            for placeholder in secret.placeholders:
                if placeholder in text:
                    text = text.replace(placeholder, secret.value)
                    self.sent.add(secret.value)
        return text


class Scrubber:
    """Overwrites texts with as many asterisks, so that a body keeps its stated length."""

    def __init__(self, texts: Iterable[bytes]) -> None:
        self._texts = sorted(texts, key=len, reverse=True)
        # A text that holds another needs no search of its own until that other is found.
        self._signs = [
            text
            for text in self._texts
            if not any(other != text and other in text for other in self._texts)
        ]
        self.longest = max(map(len, self._texts), default=0)
        self.held = b""

    def stream(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        yield from map(self.feed, pieces)
        yield self.flush()

    def whole(self, data: bytes) -> bytes:
        if any(sign in data for sign in self._signs):
            for text in self._texts:
                data = data.replace(text, b"*" * len(text))
        return data

    def feed(self, piece: bytes) -> bytes:
        """Return what is safe to pass on. An end that may begin a text waits for the next piece."""
        data = self.whole(self.held + piece if self.held else piece)
        cut = min((_start_of_part(data, text) for text in self._texts), default=len(data))
        self.held = data[cut:]
        return data[:cut] if self.held else data

    def flush(self) -> bytes:
        rest, self.held = self.held, b""
        return rest


def _start_of_part(data: bytes, text: bytes) -> int:
    """Where the longest end of `data` that begins `text` starts, or the length of `data`."""
    at = max(len(data) - len(text), -1)
    while (at := data.find(text[0], at + 1)) != -1:
        if text.startswith(data[at:]):
            return at
    return len(data)


def _decoded(encoded: bytes) -> bytes:
    try:
        return base64.b64decode(encoded, validate=True)
    except ValueError:
        return b""


def _forms(value: bytes) -> Iterator[bytes]:
    """The ways in which servers commonly repeat a value."""
    yield value
    value = value.strip() or value  # A header loses the spaces at its ends.
    # Many servers read a header as Latin-1.
    for text in {value.decode(errors="replace"), value.decode("latin-1")}:
        in_json, in_url = json.dumps(text)[1:-1], quote_plus(text)
        escaped = in_json, in_json.replace("/", "\\/"), html.escape(text)
        quoted = quote(text), in_url, re.sub("%..", lambda escape: escape[0].lower(), in_url)
        yield from (form.encode() for form in (text, *escaped, *quoted))
    # Inside a longer base64 text, such as `user:password`, it starts at one of three offsets.
    for offset, first in ((0, 0), (1, 2), (2, 3)):
        part = base64.b64encode(bytes(offset) + value)[first : (offset + len(value)) * 4 // 3]
        if len(part) >= MIN_DISTINCT_BYTES:
            yield from (part, part.replace(b"+", b"-").replace(b"/", b"_"))

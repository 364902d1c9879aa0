"""Hide secrets' values in text, in the forms that programs commonly print them."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from itertools import product
from urllib.parse import quote, quote_plus

from turns.base.decoding import ENCODINGS

BYTE_ENCODINGS = [name for name in ENCODINGS if not name.startswith("utf")]
# A shorter part of a value would match ordinary text.
MIN_PART = 8
MIN_BASE64_PART = 5


def mask_for(name: str) -> str:
    return f"[secret:{name}]"


def mask(text: str, secrets: Iterable[tuple[str, str]]) -> str:
    """Replace each value of the (name, value) pairs with its name's mask."""
    found: list[tuple[int, str, str]] = []
    unwrapped = None
    for name, value in secrets:
        unwrapped = unwrapped or text.replace("\n", "").replace("\r", "")
        found += [(len(f), re.escape(f), name) for f in set(_plain_forms(value)) if f in text]
        # `base64` wraps its output, so a line can end anywhere in these.
        found += [
            (len(form), r"(?:\r?\n)?".join(map(re.escape, form)), name)
            for form in set(_base64_forms(value.encode()))
            if form in unwrapped
        ]
    if not found:
        return text
    # One pass, longest first, so that a short value cannot split a long one or spoil its mask.
    found.sort(reverse=True)
    pattern = re.compile("|".join(f"({form})" for _, form, _ in found))
    return pattern.sub(lambda hit: mask_for(found[(hit.lastindex or 1) - 1][2]), text)


def _plain_forms(value: str) -> Iterator[str]:
    yield from (value, json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1])
    yield from (line.strip() for line in value.splitlines() if len(line.strip()) >= MIN_PART)
    if not value.isascii():  # As it reads when a file's encoding has been guessed wrong.
        for saved_as, read_as in product(("utf-8", "cp1252"), (*BYTE_ENCODINGS, "utf-8")):
            garbled = value.encode(saved_as, errors="ignore").decode(read_as, errors="replace")
            if len(garbled) >= MIN_PART:
                yield garbled
    if len(value) >= MIN_PART:
        yield value.lower()  # As a host's name.
    for safe in ("", "/", "*", "!*'()", "!#$&'()*+,/:;=?@"):
        for encoded in (quote(value, safe), quote_plus(value, safe)):
            yield encoded
            yield encoded.replace("~", "%7E")
            yield re.sub("%..", lambda escape: escape[0].lower(), encoded)


def _base64_forms(value: bytes) -> Iterator[str]:
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield encode(value).decode()
        yield encode(value + b"\n").decode()  # What `echo` adds.
        # Inside a longer text, such as `user:password`, the value starts at one of three offsets.
        for offset, first in ((0, 0), (1, 2), (2, 3)):
            part = encode(bytes(offset) + value)[first : (offset + len(value)) * 4 // 3].decode()
            if len(part) >= MIN_BASE64_PART:
                yield part

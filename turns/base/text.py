"""Text from outside, made fit to store and to show."""

import json
import textwrap
from typing import Any

# Letters, marks and symbols that are drawn as nothing, though their category does not say so.
BLANKS = frozenset(
    chr(code)
    for span in (
        (0x034F, 0x115F, 0x1160, 0x17B4, 0x17B5, 0x2800, 0x3164, 0xFFA0, 0xFFFC, 0x1D159),
        range(0x180B, 0x1810),
        range(0xFE00, 0xFE10),
        range(0xE0100, 0xE01F0),
    )
    for code in span
)


def storable(text: str) -> str:
    """Replace NUL, which PostgreSQL refuses, and lone surrogates, which UTF-8 does."""
    return text.encode(errors="replace").decode().replace("\0", "\N{REPLACEMENT CHARACTER}")


def to_json(value: Any) -> str:
    return storable(json.dumps(value, ensure_ascii=False, separators=(",", ":")))


def clip(text: str, chars: int) -> str:
    """Keep the start and the end, in about `chars` characters."""
    gap = f" [… cut from {len(text):,} characters …] "
    if len(text) <= max(chars, len(gap)):
        return text
    half = max(chars - len(gap), 0) // 2
    return text[:half] + gap + text[len(text) - half :]


def quoted(text: str) -> str:
    """Mark every line as somebody else's, so that none can pass for a cue or for the owner's."""
    return textwrap.indent(text, "> ", lambda _: True)


def is_hidden(character: str) -> bool:
    return character in BLANKS or not (character.isprintable() or character in "\n\t")

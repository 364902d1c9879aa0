"""Text from outside, made fit to store and to show."""

import json
import textwrap
from typing import Any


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

"""A request to a model, in words that belong to no provider."""

import base64
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from turns.base.text import to_json
from turns.models import Entry

# On the low side for English prose, since JSON, code and other languages take more tokens.
CHARS_PER_TOKEN = 3
NO_VISION = "(The picture is not shown: the model that you run on cannot see pictures.)"


class Picture(NamedTuple):
    media_type: str
    base64: str

    @classmethod
    def of(cls, data: bytes, media_type: str) -> "Picture":
        return cls(media_type, base64.b64encode(data).decode())

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


def preamble_of(system: str, tools: Sequence[dict[str, Any]] = ()) -> str:
    """Each tool is a `Tool.definition`. The result is text, to store and to compare."""
    return to_json({"system": system, "tools": tools})


@dataclass(frozen=True)
class Request:
    preamble: str
    entries: Sequence[Entry]
    max_tokens: int
    # Finds a picture that an entry names. None means that it is no longer stored.
    picture: Callable[[str], Picture | None] = lambda _: None
    # A later request will start the same way, so the provider should cache this one.
    cacheable: bool = False
    # The provider may search the web.
    search: bool = False

    @classmethod
    def asking(cls, text: str, *, system: str = "", max_tokens: int) -> "Request":
        return cls(preamble_of(system), [Entry.saying(Entry.Kind.REQUEST, text)], max_tokens)

    @classmethod
    def showing(cls, picture: Picture, text: str, *, max_tokens: int) -> "Request":
        parts = [{"type": "picture", "picture": "shown"}, {"type": "text", "text": text}]
        entries = [Entry.of(Entry.Kind.REQUEST, parts)]
        return cls(preamble_of(""), entries, max_tokens, lambda _: picture)

    def followed_by(self, *entries: Entry) -> "Request":
        return replace(self, entries=[*self.entries, *entries])

    @property
    def estimated_tokens(self) -> int:
        chars = len(self.preamble) + sum(entry.chars for entry in self.entries)
        return chars // CHARS_PER_TOKEN + 1

"""A model's reply, in words that belong to no provider."""

import json
import math
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from enum import Enum, auto
from typing import Any, NamedTuple

from turns.base.text import clip, storable
from turns.models import Entry
from turns.models.context import Part

# What every provider takes back, since a context can move from one to another.
NOT_IN_A_NAME = re.compile(r"[^a-zA-Z0-9_-]")
MAX_NAME_CHARS = 128
# Far below what overflows a parser's stack, ours or that of the server that is sent them back.
MAX_ARGUMENT_DEPTH = 64
CALL_ID = re.compile(r"[a-zA-Z0-9_-]{1,40}")


class Stop(Enum):
    """Why a reply ended."""

    FINISHED = auto()
    # The provider wants the reply sent back, to go on with it.
    PAUSED = auto()
    CUT_OFF = auto()
    REFUSED = auto()
    WINDOW_FULL = auto()


@dataclass
class Tokens:
    # Besides those that were written to the cache, or read from it.
    input: int = 0
    cache_write: int = 0
    cache_read: int = 0
    output: int = 0
    searches: int = 0
    estimated: bool = False

    @property
    def all_input(self) -> int:
        return self.input + self.cache_write + self.cache_read


class AskedCall(NamedTuple):
    id: str
    tool: str
    arguments: dict[str, Any]
    # Why the arguments could not be read. Such a call fails without running.
    fault: str = ""


@dataclass
class Reply:
    """An adapter fills it in as events come, so one that breaks off still says what it cost."""

    # The model that was asked, and the one that the provider says answered.
    model: str
    served_by: str = ""
    parts: list[Part] = field(default_factory=list)
    calls: list[AskedCall] = field(default_factory=list)
    stop: Stop | None = None
    refusal: str = ""
    # For each search that the provider made: its hits, or the code of its error.
    searches: list[list[dict[str, Any]] | str] = field(default_factory=list)
    # It paused in the middle of a search, so nothing may come between it and its next request.
    is_searching: bool = False
    # Whether the provider began to answer, and how much it wrote.
    started: bool = False
    written_chars: int = 0
    tokens: Tokens = field(default_factory=Tokens)
    cost_usd: Decimal = Decimal(0)

    @property
    def text(self) -> str:
        return "".join(part["text"] for part in self.parts if part["type"] == "text")

    @property
    def entry(self) -> Entry:
        """Providers refuse blank text, even their own."""
        parts = [part for part in self.parts if part["type"] != "text" or part["text"].strip()]
        return Entry.of(Entry.Kind.REPLY, parts)

    def finish(self, earlier: Sequence[Entry] = ()) -> None:
        """Read the calls, and mend whatever a provider would refuse to be sent back."""
        self.refusal = storable(self.refusal)
        for part in self.parts:
            if part["type"] != "call":
                continue
            name = NOT_IN_A_NAME.sub("_", str(part["name"] or ""))[:MAX_NAME_CHARS] or "_"
            arguments, fault = _read_arguments(part["arguments"])
            call_id = part["id"] if self._is_usable(part["id"], earlier) else new_call_id()
            part.update(id=call_id, name=name, arguments=arguments)
            self.calls.append(AskedCall(call_id, name, arguments, storable(fault)))

    def _is_usable(self, call_id: object, earlier: Sequence[Entry]) -> bool:
        """Small servers number their calls afresh in every reply."""
        if not isinstance(call_id, str) or not CALL_ID.fullmatch(call_id):
            return False
        reply, quoted = Entry.Kind.REPLY.value, f'"{call_id}"'
        return not (
            any(call.id == call_id for call in self.calls)
            or any(entry.kind == reply and quoted in entry.content for entry in earlier)
        )


def new_call_id() -> str:
    return f"call_{secrets.token_hex(12)}"


def _read_arguments(written: str) -> tuple[dict[str, Any], str]:
    try:
        value = _parse(written)
        if isinstance(value, str):
            value = _parse(value)
    except (ValueError, RecursionError) as error:
        return {}, f"The arguments are not valid JSON ({error}): {clip(written, 300)}"
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if value is None or value == []:
        return {}, ""
    if not isinstance(value, dict):
        return {}, f"The arguments must be a JSON object, and were: {clip(written, 300)}"
    if _is_too_deep(value, MAX_ARGUMENT_DEPTH):
        return {}, f"The arguments are nested more than {MAX_ARGUMENT_DEPTH} levels deep."
    return value, ""


def _is_too_deep(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_too_deep(one, levels - 1) for one in inner)


def _parse(text: str) -> Any:
    # Not strict, since a raw line break inside a string can mean only itself.
    return json.loads(text.strip() or "{}", parse_constant=str, parse_float=_finite, strict=False)


def _finite(digits: str) -> float | str:
    """JSON has no spelling for what `1e999` becomes, so it could not be sent back."""
    return number if math.isfinite(number := float(digits)) else digits

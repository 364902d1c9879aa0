"""What an adapter is, and what all of them share."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any, Protocol

import httpx2

from turns.base.text import to_json
from turns.llm.providers import Model
from turns.llm.reply import Reply, Stop
from turns.llm.request import NO_VISION, Picture, Request
from turns.models import Entry, ModelProvider
from turns.models.context import Part

Json = dict[str, Any]
# A bit of a request's JSON, and what it is, by which its adapter groups it with its neighbours.
Piece = tuple[str, str]

CONNECT_SECONDS = 10
MAX_TOKEN_COUNT = 10**9
MAX_SAME_CALLS = 3
MAX_FUNCTION_NAME_CHARS = 64
PICTURE_GONE = "(The picture is no longer stored.)"


class Adapter(Protocol):
    def body(self, model: Model, request: Request) -> bytes:
        """Write the request out. It may read pictures, so it runs in the caller's thread."""

    async def stream(self, model: Model, body: bytes, reply: Reply) -> None:
        """Send the request, and fill in `reply`."""

    async def listing(self, provider: ModelProvider) -> list[Json]:
        """Return the provider's models, each with an `id`."""


class Looping(Exception):
    """A small model is writing one call over and over, and would go on to its last token."""


def timeout_of(model: Model) -> httpx2.Timeout:
    return httpx2.Timeout(model.timeout_seconds, connect=CONNECT_SECONDS)


def pieces_of(
    model: Model, request: Request, dialect: str, render: Callable[[str, list[Part]], list[Piece]]
) -> list[Piece]:
    """Render each entry once, and keep the result on it for later rounds."""
    pieces: list[Piece] = []
    for entry in request.entries:
        if entry.pictures:  # Too large to keep.
            pieces += render(entry.kind, list(_with_pictures(entry, model, request)))
            continue
        if (known := entry.rendered.get(dialect)) is None:
            known = entry.rendered[dialect] = render(entry.kind, entry.parts)
        pieces += known
    return pieces


def _with_pictures(entry: Entry, model: Model, request: Request) -> Iterator[Part]:
    """Put each picture in place of its name, or say why there is none."""
    for part in entry.parts:
        if name := part.pop("picture", None):
            picture: Picture | None = request.picture(name) if model.has_vision else None
            why = PICTURE_GONE if model.has_vision else NO_VISION
            if picture:
                part["picture"] = picture
            elif part["type"] == "result":
                part["text"] += f"\n{why}"
            else:
                part.update(type="text", text=why)
        yield part


def joined(options: Json, *more: str) -> bytes:
    """Return one JSON object, of `options` and of members that are written out already."""
    return f"{{{','.join(filter(None, [to_json(options)[1:-1], *more]))}}}".encode()


def function_name(tool: str) -> str:
    """OpenAI's protocols refuse a whole request for one long name, which a connector may have."""
    if len(tool) <= MAX_FUNCTION_NAME_CHARS:
        return tool
    ending = f"_{hashlib.sha256(tool.encode()).hexdigest()[:8]}"
    return tool[: MAX_FUNCTION_NAME_CHARS - len(ending)] + ending


def restore_names(reply: Reply, request: Request) -> None:
    """Undo `function_name` in the reply's calls."""
    for part in reply.parts:
        if part["type"] == "call" and len(name := str(part["name"])) == MAX_FUNCTION_NAME_CHARS:
            part["name"] = _tools_by_function(request.preamble).get(name, name)


@lru_cache(maxsize=32)
def _tools_by_function(preamble: str) -> dict[str, str]:
    return {function_name(one["name"]): one["name"] for one in json.loads(preamble)["tools"]}


def add_text(reply: Reply, text: object) -> None:
    if not isinstance(text, str):
        raise TypeError("text is not a string")
    reply.written_chars += len(text)
    if reply.parts and reply.parts[-1]["type"] == "text":
        reply.parts[-1]["text"] += text
    elif text:
        reply.parts.append({"type": "text", "text": text})


def add_call(model: Model, reply: Reply, call_id: object, name: object) -> Part:
    """Start a call. Its arguments are JSON text until the reply is finished."""
    if model.is_small:
        _stop_if_looping(reply)
    part = {"type": "call", "id": call_id, "name": name, "arguments": ""}
    reply.parts.append(part)
    return part


def add_arguments(reply: Reply, call: Part, written: object) -> None:
    """Some servers send an object where the protocol has text."""
    text = written if isinstance(written, str) else "" if written is None else json.dumps(written)
    call["arguments"] += text
    reply.written_chars += len(text)


def _stop_if_looping(reply: Reply) -> None:
    seen: Counter[tuple[str, str]] = Counter()
    first_repeat = None
    for index, part in enumerate(reply.parts):
        if part["type"] == "call":
            seen[key := (str(part["name"]), part["arguments"])] += 1
            if seen[key] > 1 and first_repeat is None:
                first_repeat = index
            if seen[key] == MAX_SAME_CALLS:
                del reply.parts[first_repeat:]
                reply.stop, reply.tokens.estimated = Stop.FINISHED, True
                raise Looping


def count(fields: object, *path: str) -> int:
    """Return a number of tokens from a provider's usage, or 0 if it is missing or is nonsense."""
    for key in path:
        fields = fields.get(key) if isinstance(fields, dict) else None
    return int(fields) if isinstance(fields, int | float) and 0 < fields < MAX_TOKEN_COUNT else 0


def present(fields: Json | None, *, but: Iterable[str] = ()) -> Json:
    return {k: value for k, value in (fields or {}).items() if value is not None and k not in but}

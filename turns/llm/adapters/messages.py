"""Anthropic's Messages API: at Anthropic, on Bedrock and Vertex, and in servers that copy it."""

import json
from functools import lru_cache
from itertools import groupby
from operator import itemgetter

import anthropic

from turns.base.text import to_json
from turns.llm.adapters import base
from turns.llm.adapters.anthropic_clients import client_for, explained, rewrites_body
from turns.llm.adapters.base import Json, Piece, count, present
from turns.llm.providers import Model
from turns.llm.reply import Reply, Stop, Tokens
from turns.llm.request import Picture, Request
from turns.models import Entry, ModelProvider
from turns.models.context import Part

FORMAT = "messages"
CACHED = {"cache_control": {"type": "ephemeral"}}
SEARCH_TOOL = {"type": "web_search_20250305", "name": "web_search", "max_uses": 1}
STOPS = {
    "pause_turn": Stop.PAUSED,
    "max_tokens": Stop.CUT_OFF,
    "schema_enforcement_failed": Stop.CUT_OFF,
    "refusal": Stop.REFUSED,
    "model_context_window_exceeded": Stop.WINDOW_FULL,
}
PRIVATE_DELTAS = {"thinking_delta": "thinking", "signature_delta": "signature"}


def body(model: Model, request: Request) -> bytes:
    pieces = base.pieces_of(model, request, FORMAT, _render)
    options: Json = {"model": model.remote_name, "max_tokens": request.max_tokens, "stream": True}
    if request.search:
        options["tools"] = [SEARCH_TOOL]
    if request.cacheable:
        # The cache looks back only 20 blocks from the request's end, which a reply of many calls
        # outruns. A second marker, where the previous request ended, always finds it.
        for index in reversed(range(len(pieces) - 1)):
            if pieces[index][0] == "user" and pieces[index + 1][0] == "assistant":
                pieces[index] = _marked(pieces[index])
                break
        if model.provider.kind == ModelProvider.Kind.ANTHROPIC:
            options |= CACHED
        else:
            pieces[-1] = _marked(pieces[-1])
    messages = ",".join(
        f'{{"role":"{role}","content":[{",".join(map(itemgetter(1), group))}]}}'
        for role, group in groupby(pieces, itemgetter(0))
    )
    preamble = _preamble(request.preamble, request.cacheable)
    return base.joined(options, preamble, f'"messages":[{messages}]')


def _marked(piece: Piece) -> Piece:
    """Put a cache marker on the piece's last block."""
    role, blocks = piece
    return role, f"{blocks[:-1]},{to_json(CACHED)[1:]}"


@lru_cache(maxsize=512)
def _preamble(preamble: str, cacheable: bool) -> str:
    given, members = json.loads(preamble), {}
    if given["tools"]:
        members["tools"] = given["tools"]
    if given["system"]:
        marked = [{"type": "text", "text": given["system"], **CACHED}]
        members["system"] = marked if cacheable else given["system"]
    return to_json(members)[1:-1]


def _render(kind: str, parts: list[Part]) -> list[Piece]:
    blocks = [block for part in parts if (block := _block(part))]
    role = "assistant" if kind == Entry.Kind.REPLY else "user"
    return [(role, to_json(blocks)[1:-1])] if blocks else []


def _block(part: Part) -> Json | None:
    private: Json = part.get("private", {}).get(FORMAT, {})
    match part["type"]:
        case "text":
            return {"type": "text", "text": part["text"], **private}
        case "picture":
            return _image(part["picture"])
        case "call":
            named = {"id": part["id"], "name": part["name"], "input": part["arguments"]}
            return {"type": "tool_use", **named, **private}
        case "result":
            content = [{"type": "text", "text": part["text"]}]
            if "picture" in part:
                content.append(_image(part["picture"]))
            block = {"type": "tool_result", "tool_use_id": part["id"], "content": content}
            return {**block, "is_error": True} if part.get("failed") else block
    return private


def _image(picture: Picture) -> Json:
    source = {"type": "base64", "media_type": picture.media_type, "data": picture.base64}
    return {"type": "image", "source": source}


async def stream(model: Model, body: bytes, reply: Reply) -> None:
    reader, provider = _Reader(model, reply), model.provider
    with explained(provider):
        # `messages.stream` would walk the whole transcript on every round to transform it.
        events = await client_for(provider).post(
            "/v1/messages",
            cast_to=object,
            **({"body": json.loads(body)} if rewrites_body(provider) else {"content": body}),
            options={"timeout": base.timeout_of(model)},
            stream=True,
            stream_cls=anthropic.AsyncStream[object],
        )
        async with events:
            async for event in events:
                reader.take(event)


async def listing(provider: ModelProvider) -> list[Json]:
    if provider.kind != ModelProvider.Kind.ANTHROPIC:
        return []  # The clouds list their models through other APIs, with other permissions.
    with explained(provider):
        options = {"params": {"limit": 1000}}
        found = await client_for(provider).get("/v1/models", cast_to=object, options=options)
    return list(found["data"])


class _Reader:
    def __init__(self, model: Model, reply: Reply) -> None:
        self.model, self.reply = model, reply
        self.parts: dict[int, Part] = {}
        # The JSON that has come so far for a tool's input, by the index of its block.
        self.inputs: dict[int, list[str]] = {}
        self.usage: Json = {}
        self.is_counted = False

    def take(self, event: Json) -> None:
        self.reply.started = True
        match event["type"]:
            case "message_start":
                self.reply.served_by = str(event["message"].get("model") or "")
                self._count(event["message"].get("usage"))
            case "content_block_start":
                self.parts[event["index"]] = self._start(present(event["content_block"]))
            case "content_block_delta":
                self._extend(event["index"], event["delta"])
            case "content_block_stop":
                self._close(event["index"])
            case "message_delta":
                self._count(event.get("usage"))
                # The count that a stream opens with is of its first few tokens.
                self.is_counted |= count(event, "usage", "output_tokens") > 0
                self.reply.tokens.estimated = not self.is_counted and self.reply.written_chars > 0
                self._stop(event["delta"])

    def _start(self, block: Json) -> Part:
        reply = self.reply
        reply.is_searching = block["type"] == "server_tool_use"
        if block["type"] == "tool_use":
            part = base.add_call(self.model, reply, block.get("id"), block.get("name"))
            base.add_arguments(reply, part, block.get("input") or None)
            if private := present(block, but=("type", "id", "name", "input")):
                part["private"] = {FORMAT: private}
            return part
        if block["type"] == "text":
            reply.parts.append({"type": "text", "text": ""})
            base.add_text(reply, block.get("text", ""))
            return reply.parts[-1]
        if block["type"] == "web_search_tool_result":
            found = block["content"]
            reply.searches.append(found if isinstance(found, list) else str(found["error_code"]))
        reply.parts.append({"type": "private", "private": {FORMAT: block}})
        return reply.parts[-1]

    def _extend(self, index: int, delta: Json) -> None:
        part = self.parts[index]
        if delta["type"] == "input_json_delta":
            self.inputs.setdefault(index, []).append(text := delta["partial_json"])
        elif delta["type"] == "text_delta":
            part["text"] += (text := delta["text"])
        elif key := PRIVATE_DELTAS.get(delta["type"]):
            block = part["private"][FORMAT]
            block[key] = block.get(key, "") + (text := delta[key])
        else:
            return
        self.reply.written_chars += len(text)
        if index in self.inputs and self.model.is_small and part["type"] == "call":
            # llama.cpp closes no block until the reply ends, and a loop must be seen before that.
            part["arguments"] = "".join(self.inputs[index])

    def _close(self, index: int) -> None:
        if written := "".join(self.inputs.pop(index, ())):
            part = self.parts[index]
            if part["type"] == "call":
                part["arguments"] = written
            else:
                part["private"][FORMAT]["input"] = json.loads(written)

    def _stop(self, delta: Json) -> None:
        for index in list(self.inputs):
            self._close(index)
        if reason := delta.get("stop_reason"):
            self.reply.stop = STOPS.get(reason, Stop.FINISHED)
        details = present(delta.get("stop_details"))
        said = (str(details[key]) for key in ("category", "explanation") if details.get(key))
        self.reply.refusal = ": ".join(said)

    def _count(self, usage: object) -> None:
        if isinstance(usage, dict):
            self.usage |= {key: value for key, value in usage.items() if value}
        self.reply.tokens = Tokens(
            input=count(self.usage, "input_tokens"),
            cache_write=count(self.usage, "cache_creation_input_tokens"),
            cache_read=count(self.usage, "cache_read_input_tokens"),
            output=count(self.usage, "output_tokens"),
            searches=count(self.usage, "server_tool_use", "web_search_requests"),
        )

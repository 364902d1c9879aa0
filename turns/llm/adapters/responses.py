"""OpenAI's Responses API. Nothing is stored there, so reasoning comes and goes back encrypted."""

import json
from functools import lru_cache, partial

import httpx2

from turns.base.text import to_json
from turns.llm.adapters import base, faults, openai_client
from turns.llm.adapters.base import Json, Piece, count, present
from turns.llm.providers import Model
from turns.llm.reply import Reply, Stop, Tokens
from turns.llm.request import Picture, Request
from turns.models import Entry
from turns.models.context import Part

FORMAT = "responses"
# Models that do not reason, and refuse to be asked for their reasoning.
WITHOUT_REASONING = "gpt-3", "gpt-4"

listing = openai_client.listing


def body(model: Model, request: Request) -> bytes:
    items = ",".join(item for _, item in base.pieces_of(model, request, FORMAT, _render))
    options: Json = {"model": model.remote_name, "max_output_tokens": request.max_tokens}
    options |= {"stream": True, "store": False}
    if not model.remote_name.startswith(WITHOUT_REASONING):
        options["include"] = ["reasoning.encrypted_content"]
    return base.joined(options, _preamble(request.preamble), f'"input":[{items}]')


@lru_cache(maxsize=512)
def _preamble(preamble: str) -> str:
    given = json.loads(preamble)
    tools = [
        {
            "type": "function",
            "name": base.function_name(tool["name"]),
            "description": tool["description"],
            "parameters": tool["input_schema"],
            # The default would make every optional argument a required one.
            "strict": False,
        }
        for tool in given["tools"]
    ]
    return to_json(present({"instructions": given["system"] or None, "tools": tools or None}))[1:-1]


def _render(kind: str, parts: list[Part]) -> list[Piece]:
    return [("item", to_json(item)) for part in parts if (item := _item(kind, part))]


def _item(kind: str, part: Part) -> Json:
    private: Json = part.get("private", {}).get(FORMAT, {})
    match part["type"]:
        case "text":
            role = "assistant" if kind == Entry.Kind.REPLY else "user"
            return {"role": role, "content": part["text"], **private}
        case "picture":
            return {"role": "user", "content": [_image(part["picture"])]}
        case "call":
            name = base.function_name(part["name"])
            named = {"name": name, "arguments": to_json(part["arguments"])}
            return {"type": "function_call", "call_id": part["id"], **named}
        case "result":
            output = f"Error: {part['text']}" if part.get("failed") else part["text"]
            if "picture" in part:
                output = [{"type": "input_text", "text": output}, _image(part["picture"])]
            return {"type": "function_call_output", "call_id": part["id"], "output": output}
    return private


def _image(picture: Picture) -> Json:
    return {"type": "input_image", "image_url": picture.url, "detail": "auto"}


async def stream(model: Model, body: bytes, reply: Reply) -> None:
    await openai_client.post(model, "/responses", body, partial(_take, model, reply))


def _take(model: Model, reply: Reply, event: Json) -> None:
    reply.started, kind = True, event.get("type", "")
    if kind.endswith(".delta"):
        reply.written_chars += len(event["delta"])
    elif kind == "response.output_item.done":
        _take_item(model, reply, event["item"])
    elif kind in ("response.completed", "response.incomplete", "response.failed"):
        _finish(model, reply, event["response"])
    elif event.get("object") == "response":  # A server that does not stream.
        _finish(model, reply, event)


def _take_item(model: Model, reply: Reply, item: Json) -> None:
    counted = reply.written_chars
    if item["type"] == "function_call":
        call = base.add_call(model, reply, item.get("call_id"), item.get("name"))
        base.add_arguments(reply, call, item.get("arguments"))
    elif item["type"] == "message":
        reply.parts.append({"type": "text", "text": ""})
        for piece in item["content"]:
            base.add_text(reply, piece.get("text", ""))
            reply.refusal += piece.get("refusal") or ""
        if item.get("phase"):
            reply.parts[-1]["private"] = {FORMAT: {"phase": item["phase"]}}
    elif item["type"] == "reasoning" and item.get("encrypted_content"):
        reply.parts.append({"type": "private", "private": {FORMAT: present(item, but=["status"])}})
    # The item's deltas, if it came with any, have been counted already.
    reply.written_chars = max(counted, reply.written_chars - counted)


def _finish(model: Model, reply: Reply, response: Json) -> None:
    usage = response.get("usage")
    read = count(usage, "input_tokens_details", "cached_tokens")
    written = count(usage, "input_tokens_details", "cache_write_tokens")
    fresh = max(count(usage, "input_tokens") - read - written, 0)
    reply.tokens = Tokens(fresh, written, read, count(usage, "output_tokens"))
    reply.served_by = str(response.get("model") or "")
    if response.get("error") or response.get("status") == "failed":
        raise faults.explain(model.provider, 200, response.get("error"), httpx2.Headers())
    if not reply.parts:
        for item in response.get("output") or []:
            _take_item(model, reply, item)
    reason = (response.get("incomplete_details") or {}).get("reason")
    if reply.refusal or reason == "content_filter":
        reply.stop = Stop.REFUSED
    else:
        reply.stop = Stop.CUT_OFF if response.get("status") == "incomplete" else Stop.FINISHED

"""Chat Completions, as llama.cpp, Ollama, vLLM, OpenRouter, Gemini and DeepSeek speak it."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from itertools import groupby

from turns.base.text import to_json
from turns.llm.adapters import base, openai_client
from turns.llm.adapters.base import Json, Piece, count, present
from turns.llm.errors import Unavailable
from turns.llm.providers import Model
from turns.llm.reply import Reply, Stop, Tokens
from turns.llm.request import Request
from turns.models import Entry
from turns.models.context import Part

FORMAT = "chat"
# Servers that need something of their own, matched against "ADDRESS MODEL".
DIALECTS = {
    "openai": re.compile(r"^ |api\.openai\.com|\.azure\.com| (gpt-[5-9]|o\d)"),
    "deepseek": re.compile(r"api\.deepseek\.com| deepseek-(chat|reasoner|v\d)"),
    "gemini": re.compile(r"googleapis\.com"),
}
# Gemini refuses a call that has no signature. This is its stand-in for another model's call.
UNSIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}
STOPS = {
    "length": Stop.CUT_OFF,
    "model_length": Stop.WINDOW_FULL,
    "content_filter": Stop.REFUSED,
}
FAILURES = "error", "abort", "insufficient_system_resource"

listing = openai_client.listing


def body(model: Model, request: Request) -> bytes:
    named = f"{model.provider.base_url} {model.remote_name}"
    dialect = next((name for name, signs in DIALECTS.items() if signs.search(named)), "")
    pieces = base.pieces_of(model, request, f"{FORMAT} {dialect}", partial(_render, dialect))
    system, tools = _preamble(request.preamble)
    messages = ",".join([*system, *_messages(pieces)])
    options = {
        "model": model.remote_name,
        "max_completion_tokens" if dialect == "openai" else "max_tokens": request.max_tokens,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    return base.joined(options, tools, f'"messages":[{messages}]')


@lru_cache(maxsize=512)
def _preamble(preamble: str) -> tuple[list[str], str]:
    given = json.loads(preamble)
    functions = [
        {
            "name": base.function_name(one["name"]),
            "description": one["description"],
            "parameters": one["input_schema"],
        }
        for one in given["tools"]
    ]
    tools = [{"type": "function", "function": function} for function in functions]
    system = [to_json({"role": "system", "content": given["system"]})] if given["system"] else []
    return system, f'"tools":{to_json(tools)}' if tools else ""


def _messages(pieces: Iterable[Piece]) -> Iterator[str]:
    """Join the user's neighbouring pieces in one message, since many templates insist on turns."""
    for is_whole, group in groupby(pieces, lambda piece: piece[0] == "message"):
        run = list(group)
        if is_whole:
            yield from (message for _, message in run)
        elif all(kind == "text" for kind, _ in run):
            text = r"\n\n".join(quoted[1:-1] for _, quoted in run)
            yield f'{{"role":"user","content":"{text}"}}'
        else:
            parts = (f'{{"type":"{kind}","{kind}":{value}}}' for kind, value in run)
            yield f'{{"role":"user","content":[{",".join(parts)}]}}'


def _render(dialect: str, kind: str, parts: list[Part]) -> list[Piece]:
    if kind == Entry.Kind.REPLY:
        return [("message", to_json(_assistant(dialect, parts)))]
    results, shown = [], []
    for part in parts:
        if part["type"] == "result":
            text = f"Error: {part['text']}" if part.get("failed") else part["text"]
            message = {"role": "tool", "tool_call_id": part["id"], "content": text}
            results.append(("message", to_json(message)))
        elif part["type"] == "text":
            shown.append(("text", to_json(part["text"])))
        # A tool's message takes only text, so its picture follows in one of the user's.
        if "picture" in part:
            if part["type"] == "result":
                shown.append(("text", to_json(f"[server] The picture from call {part['id']}:")))
            shown.append(("image_url", to_json({"url": part["picture"].url})))
    return results + shown


def _assistant(dialect: str, parts: list[Part]) -> Json:
    message: Json = {"role": "assistant", "content": ""}
    for part in parts:
        private = part.get("private", {}).get(FORMAT, {})
        if part["type"] == "text":
            message["content"] += part["text"]
        elif part["type"] == "call":
            if dialect == "gemini" and not private and "tool_calls" not in message:
                private = UNSIGNED
            name = base.function_name(part["name"])
            function = {"name": name, "arguments": to_json(part["arguments"])}
            call = {"id": part["id"], "type": "function", "function": function, **private}
            message.setdefault("tool_calls", []).append(call)
        else:
            message |= private
    if dialect == "deepseek" and "tool_calls" in message:
        message.setdefault("reasoning_content", "")
    return message


async def stream(model: Model, body: bytes, reply: Reply) -> None:
    reader = _Reader(model, reply)
    done = await openai_client.post(model, "/chat/completions", body, reader.take)
    if reply.refusal:
        reply.stop = Stop.REFUSED
    elif done and reader.answered and reply.stop is None:  # Ollama may give no reason.
        reply.stop = Stop.FINISHED


class _Reader:
    def __init__(self, model: Model, reply: Reply) -> None:
        self.model, self.reply = model, reply
        self.answered = False
        self.calls: dict[object, Part] = {}
        # Fields of the message that go back as they came, under whichever names this server uses.
        self.private: Json = {}

    def take(self, chunk: Json) -> None:
        reply = self.reply
        reply.started, reply.served_by = True, str(chunk.get("model") or reply.served_by)
        if usage := chunk.get("usage"):
            reply.tokens = _tokens(usage)
        for choice in (chunk.get("choices") or [])[:1]:
            self.answered = True
            self._take_delta(present(choice.get("delta") or choice.get("message")))
            if (reason := choice.get("finish_reason")) in FAILURES:
                raise Unavailable(f"The model's reply broke off before its end ({reason}).")
            if reason:
                reply.stop = STOPS.get(reason, Stop.FINISHED)

    def _take_delta(self, delta: Json) -> None:
        reply = self.reply
        for key in ("reasoning_content", "reasoning"):
            if isinstance(text := delta.get(key), str):
                self._keep(key, self.private.get(key, "") + text)
                reply.written_chars += len(text)
        for detail in delta.get("reasoning_details", []):
            self._keep("reasoning_details", self._with_detail(detail))
        if "extra_content" in delta:
            self._keep("extra_content", delta["extra_content"])
        content = delta.get("content", "")
        for piece in content if isinstance(content, list) else [{"text": content}]:
            base.add_text(reply, piece.get("text", ""))
        reply.refusal += delta.get("refusal", "")
        for call in delta.get("tool_calls", []):
            self._take_call(call)

    def _keep(self, key: str, value: object) -> None:
        if not self.private:
            self.reply.parts.insert(0, {"type": "private", "private": {FORMAT: self.private}})
        self.private[key] = value

    def _with_detail(self, detail: Json) -> list[Json]:
        """OpenRouter streams each block of reasoning in pieces, and wants it back whole."""
        details: list[Json] = self.private.get("reasoning_details", [])
        last = details[-1] if details else {}
        same = all(last.get(key) == detail.get(key) for key in ("type", "index"))
        if not (details and same) or "data" in detail:
            return [*details, detail]
        for key, value in detail.items():
            if key in ("text", "summary"):
                last[key] = (last.get(key) or "") + (value or "")
            elif value:
                last[key] = value
        return details

    def _take_call(self, delta: Json) -> None:
        function, index = delta.get("function") or {}, delta.get("index")
        call_id, name, call = delta.get("id"), function.get("name"), self.calls.get(index)
        if call is None or _is_another(call, call_id, function):
            call = self.calls[index] = base.add_call(self.model, self.reply, call_id, name)
        call.update(id=call["id"] or call_id, name=call["name"] or name)
        base.add_arguments(self.reply, call, function.get("arguments"))
        if extra := delta.get("extra_content"):
            call["private"] = {FORMAT: {"extra_content": extra}}


def _is_another(call: Part, call_id: object, function: Json) -> bool:
    """Some servers give all calls one index, or none. Others repeat the name in every piece."""
    if not (function.get("name") and call["name"]):
        return False
    if function["name"] != call["name"] or (call_id and call["id"] and call_id != call["id"]):
        return True
    try:
        json.loads(call["arguments"])
    except ValueError:
        return False
    return bool(function.get("arguments"))


def _tokens(usage: object) -> Tokens:
    """Where several chunks carry usage, each has the total so far."""
    prompt = count(usage, "prompt_tokens")
    read = count(usage, "prompt_tokens_details", "cached_tokens")
    read = read or count(usage, "prompt_cache_hit_tokens")
    written = count(usage, "prompt_tokens_details", "cache_write_tokens")
    # Gemini counts reasoning only in the total.
    beyond_prompt = count(usage, "total_tokens") - prompt if prompt else 0
    output = max(count(usage, "completion_tokens"), beyond_prompt)
    return Tokens(max(prompt - read - written, 0), written, read, output)

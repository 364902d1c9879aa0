"""A loopback stand-in for the Anthropic Messages API: scripted replies, strict about requests.

It has no intelligence. It shows that a server speaks the protocol correctly and survives the
API's failures; it says nothing about how well a real model does a job.
"""

import json
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from tests.harness import clouds
from tests.harness import messages_rules as rules
from tests.harness.messages_rules import Json

ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    500: "api_error",
    529: "overloaded_error",
}


@dataclass
class Reply:
    """One answer from the model. The default is an empty end of turn."""

    calls: list[tuple[str, Json]] = field(default_factory=list)
    text: str = ""
    blocks: list[Json] = field(default_factory=list)
    stop_reason: str | None = None
    delay: float = 0
    status: int = 200
    error: str = "scripted failure"
    retry_after: int | None = None
    output_tokens: int = 50
    # "close" ends the stream cleanly before its stop reason; "error" sends an error event.
    # A request that does not stream gets a 529 for either.
    break_stream: str | None = None


def call(name: str, /, **arguments: Any) -> Reply:
    return Reply(calls=[(name, arguments)])


def say(text: str) -> Reply:
    return call("send_to_user", text=text)


def together(*replies: Reply) -> Reply:
    return Reply(calls=[one for reply in replies for one in reply.calls])


def text_of(blocks: list[Json]) -> str:
    return "\n".join(b["text"] for b in rules.with_nested(blocks) if b["type"] == "text")


@dataclass
class Result:
    text: str
    is_error: bool


@dataclass
class Request:
    body: Json
    arrived: float
    answered: float = 0
    path: str = ""
    usage: dict[str, int] = field(default_factory=dict)

    @property
    def tools(self) -> set[str]:
        return {tool["name"] for tool in self.body.get("tools", []) if "input_schema" in tool}

    @property
    def blocks(self) -> list[Json]:
        return [b for message in self.body["messages"] for b in rules.blocks_of(message["content"])]

    @property
    def newest(self) -> list[Json]:
        """What the server added since the model last spoke."""
        added: list[Json] = []
        for message in reversed(rules.merged_messages(self.body)):
            if message["role"] == "assistant":
                break
            added[:0] = message["content"]
        return added

    @property
    def text(self) -> str:
        """All the text the model is shown, the system prompt included."""
        return text_of(rules.blocks_of(self.body.get("system")) + self.blocks)

    @property
    def news(self) -> str:
        return text_of(self.newest)

    @property
    def results(self) -> list[Result]:
        return [
            Result(text_of([block]), bool(block.get("is_error")))
            for block in self.newest
            if block["type"] == "tool_result"
        ]

    @property
    def images(self) -> list[Json]:
        return [block for block in rules.with_nested(self.blocks) if block["type"] == "image"]


Step = Reply | Callable[[Request], Reply]


class Script:
    """Replies given in order, one a request; `otherwise` answers when they run out."""

    def __init__(self, *steps: Step, otherwise: Step | None = None) -> None:
        self.steps = deque(steps)
        self.otherwise: Step = otherwise or Reply()
        self.requests: list[Request] = []

    def then(self, *steps: Step) -> None:
        self.steps.extend(steps)

    def answer(self, request: Request) -> Reply:
        self.requests.append(request)
        try:
            step = self.steps.popleft()
        except IndexError:
            step = self.otherwise
        return step if isinstance(step, Reply) else step(request)


class StandIn(ThreadingHTTPServer):
    """Routes a request that offers tools to the script whose marker is in its system prompt."""

    daemon_threads = True
    request_queue_size = 2048

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.scripts: dict[str, tuple[Script, Script]] = {}
        self.cache: set[tuple[str, str]] = set()
        self.reset()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def reset(self) -> None:
        self.refused: list[str] = []
        # Requests that offer no tools: summaries, searches and grounding.
        self.helper = Script(otherwise=Reply(text="Work so far went as planned."))

    def register(self, parent: Script, child: Script) -> str:
        """Return a marker to put in a bot's mission."""
        marker = f"script-{uuid.uuid4().hex[:12]}"
        self.scripts[marker] = (parent, child)
        return marker

    def script_for(self, request: Request) -> Script:
        if not request.tools:
            return self.helper
        system = text_of(rules.blocks_of(request.body.get("system")))
        for marker, (parent, child) in list(self.scripts.items()):
            if marker in system:
                return parent if "send_to_user" in request.tools else child
        return Script()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Stay quiet when a killed worker drops its connection."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: StandIn

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_POST(self) -> None:
        length = int(self.headers["Content-Length"])
        raw = self.rfile.read(length)
        if len(raw) < length:  # the sender was killed or cancelled; that breaks no rule
            self.close_connection = True
            return None
        arrived = time.monotonic()
        if not (self.headers["Authorization"] or self.headers["x-api-key"]):
            return self.send_failure(401, "no API key")
        try:
            path = self.path.partition("?")[0]
            rules.require(len(raw) <= 32 * 2**20, "request exceeds 32 MB")
            request = Request(clouds.as_messages_body(path, json.loads(raw)), arrived, path=path)
            json.dumps(request.body, ensure_ascii=False).encode()  # refuses lone surrogates
            rules.check_request(request.body)
            reply = self.server.script_for(request).answer(request)
        except Exception as error:  # a broken script must fail its test too
            self.server.refused.append(f"{type(error).__name__}: {error}")
            return self.send_failure(400, str(error))
        time.sleep(reply.delay)
        streaming = request.body.get("stream")
        if reply.status != 200 or (reply.break_stream and not streaming):
            status = 529 if reply.status == 200 else reply.status
            return self.send_failure(status, reply.error, reply.retry_after)
        request.usage = rules.input_usage(request.body, self.server.cache)
        message = message_for(request, reply)
        payload: str | bytes
        if path.endswith("invoke-with-response-stream"):
            payload = b"".join(map(clouds.aws_frame, events(message, reply)))
            content_type = "application/vnd.amazon.eventstream"
        elif streaming:
            frames = (
                f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events(message, reply)
            )
            payload, content_type = "".join(frames), "text/event-stream"
        else:
            payload, content_type = json.dumps(message), "application/json"
        request.answered = time.monotonic()
        self.send_payload(200, payload, {"Content-Type": content_type})

    def send_failure(self, status: int, message: str, retry_after: int | None = None) -> None:
        headers = {"Content-Type": "application/json"}
        if retry_after is not None:
            headers["retry-after"] = str(retry_after)
        error = {"type": ERROR_TYPES[status], "message": message}
        self.send_payload(status, json.dumps({"type": "error", "error": error}), headers)

    def send_payload(self, status: int, payload: str | bytes, headers: dict[str, str]) -> None:
        data = payload.encode() if isinstance(payload, str) else payload
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(data))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)


def message_for(request: Request, reply: Reply) -> Json:
    content = list(reply.blocks)
    if reply.text:
        content.append({"type": "text", "text": reply.text})
    for name, arguments in reply.calls:
        call_id = f"toolu_{uuid.uuid4().hex[:24]}"
        content.append({"type": "tool_use", "id": call_id, "name": name, "input": arguments})
    if content:
        thinking = {"type": "thinking", "thinking": "", "signature": rules.sign(request.body)}
        content.insert(0, thinking)
    return {
        "id": f"msg_{uuid.uuid4().hex[:24]}",
        "type": "message",
        "role": "assistant",
        "model": request.body["model"],
        "content": content,
        "stop_reason": reply.stop_reason or ("tool_use" if reply.calls else "end_turn"),
        "stop_sequence": None,
        "usage": {**request.usage, "output_tokens": reply.output_tokens},
    }


def events(message: Json, reply: Reply) -> Iterator[Json]:
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}
    yield {"type": "ping"}
    for index, block in enumerate(message["content"]):
        opening, deltas = split_block(block)
        yield {"type": "content_block_start", "index": index, "content_block": opening}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    if reply.break_stream == "error":
        yield {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    if not reply.break_stream:
        delta = {"stop_reason": message["stop_reason"], "stop_sequence": None}
        yield {"type": "message_delta", "delta": delta, "usage": message["usage"]}
        yield {"type": "message_stop"}


def split_block(block: Json) -> tuple[Json, list[Json]]:
    match block["type"]:
        case "text":
            return {**block, "text": ""}, [{"type": "text_delta", "text": block["text"]}]
        case "thinking":
            delta = {"type": "signature_delta", "signature": block["signature"]}
            return {**block, "signature": ""}, [delta]
        case "tool_use" | "server_tool_use":
            text = json.dumps(block["input"])
            halves = text[: len(text) // 2], text[len(text) // 2 :]
            deltas = [{"type": "input_json_delta", "partial_json": half} for half in halves]
            return {**block, "input": {}}, deltas
    return block, []

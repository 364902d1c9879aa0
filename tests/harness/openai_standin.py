"""A loopback stand-in for OpenAI's two protocols. It plays the scripts of the Messages stand-in.

As small servers do, it starts its call ids afresh in every reply.
"""

import json
import threading
import time
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.harness.messages_rules import check_pairing, merged_messages, require
from tests.harness.standin import Request


class OpenAIStandIn(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, scripts):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/v1"
        self.scripts = scripts
        self.models = [{"id": "small:1b"}]
        # If set, the only key that it takes. As in llama.cpp, anybody may list the models.
        self.key = None
        self.bodies, self.keys = [], []
        # Answers to give before the script's: a list of events, or a status with a body.
        self.raw = deque()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def handle_error(self, request, client_address):
        """Stay quiet when a client hangs up."""


def blocks_in(content):
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    known = {"text", "input_text", "image_url", "input_image"}
    require({part["type"] for part in parts} <= known, f"unknown part in {parts}")
    return [
        {"type": "text", "text": part["text"]} if "text" in part else {"type": "image"}
        for part in parts
    ]


def call_block(call_id, function):
    arguments = json.loads(function["arguments"])
    return {"type": "tool_use", "id": call_id, "name": function["name"], "input": arguments}


def result_message(call_id, content):
    result = {"type": "tool_result", "tool_use_id": call_id, "content": blocks_in(content)}
    return {"role": "user", "content": [result]}


def from_chat(body):
    system, messages, last_role = [], [], None
    for message in body["messages"]:
        role = message["role"]
        require(role == "tool" or role != last_role, "roles must alternate")
        last_role = role
        if role == "system":
            require(not messages, "a system message comes first")
            system = blocks_in(message["content"])
        elif role == "tool":
            require(isinstance(message["content"], str), "a tool message holds text only")
            messages.append(result_message(message["tool_call_id"], message["content"]))
        else:
            calls = [call_block(c["id"], c["function"]) for c in message.get("tool_calls", [])]
            messages.append({"role": role, "content": blocks_in(message["content"]) + calls})
    return system, messages, [tool["function"]["name"] for tool in body.get("tools", [])]


def from_responses(body):
    require(body["store"] is False, "nothing is to be stored")
    messages = []
    for item in body["input"]:
        if item.get("type") == "function_call":
            messages.append({"role": "assistant", "content": [call_block(item["call_id"], item)]})
        elif item.get("type") == "function_call_output":
            messages.append(result_message(item["call_id"], item["output"]))
        elif item.get("type") == "reasoning":
            require(item.get("encrypted_content"), "reasoning was not stored, so it is not found")
        else:
            messages.append({"role": item["role"], "content": blocks_in(item["content"])})
    names = [tool["name"] for tool in body.get("tools", [])]
    return blocks_in(body.get("instructions", [])), messages, names


def chunk(finish_reason=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


def chat_events(reply, read):
    yield chunk(role="assistant", content=reply.text or None)
    for index, (name, arguments) in enumerate(reply.calls):
        text = json.dumps(arguments)
        start = {"index": index, "id": f"call_{index}", "type": "function"}
        yield chunk(tool_calls=[start | {"function": {"name": name, "arguments": text[:3]}}])
        yield chunk(tool_calls=[{"index": index, "function": {"arguments": text[3:]}}])
    if not reply.break_stream:
        yield chunk(reply.stop_reason or ("tool_calls" if reply.calls else "stop"))
        usage = {"prompt_tokens": read, "completion_tokens": reply.output_tokens}
        yield {"choices": [], "usage": usage}
        yield "[DONE]"


def responses_events(reply, read):
    items = [{"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}]
    if reply.text:
        content = [{"type": "output_text", "text": reply.text}]
        items.append({"type": "message", "phase": "commentary", "content": content})
    for index, (name, arguments) in enumerate(reply.calls):
        named = {"name": name, "arguments": json.dumps(arguments)}
        items.append({"type": "function_call", "call_id": f"call_{index}", **named})
    yield from ({"type": "response.output_item.done", "item": item} for item in items)
    if not reply.break_stream:
        usage = {"input_tokens": read, "output_tokens": reply.output_tokens}
        response = {"status": "completed", "error": None, "output": items, "usage": usage}
        yield {"type": "response.completed", "response": response}


PROTOCOLS = {
    "/v1/chat/completions": (from_chat, chat_events),
    "/v1/responses": (from_responses, responses_events),
}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, format, *args):
        pass

    def do_GET(self):
        if self.path == "/v1/models":
            self.send(200, {"object": "list", "data": self.server.models})
        else:
            self.send(404, {"error": {"message": "File Not Found"}})

    def do_POST(self):
        server = self.server
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        server.bodies.append(body := json.loads(raw))
        server.keys.append(key := self.headers["Authorization"].removeprefix("Bearer "))
        if self.path not in PROTOCOLS:
            return self.send(404, {"error": {"message": "File Not Found"}})
        if server.key not in (None, key):
            return self.send(401, {"error": {"message": f"Invalid API Key {key}"}})
        if body["model"] not in [model["id"] for model in server.models]:
            return self.send(404, {"error": {"message": f"model '{body['model']}' not found"}})
        read, events = PROTOCOLS[self.path]
        try:
            system, messages, names = read(body)
            tools = [{"name": name, "input_schema": {}} for name in names]
            same = {"model": body["model"], "system": system, "tools": tools, "messages": messages}
            check_pairing(merged_messages(same))
            if server.raw:
                answer = server.raw.popleft()
                return self.stream(answer) if isinstance(answer, list) else self.send(*answer)
            request = Request(same, time.monotonic())
            reply = server.scripts.script_for(request).answer(request)
        except Exception as error:  # A broken script must fail its test too.
            server.scripts.refused.append(f"{type(error).__name__}: {error}")
            return self.send(400, {"error": {"message": str(error)}})
        time.sleep(reply.delay)
        if reply.status != 200:
            return self.send(reply.status, {"error": {"message": reply.error}})
        return self.stream(events(reply, len(raw) // 4))

    def stream(self, events):
        lines = (event if isinstance(event, str) else json.dumps(event) for event in events)
        self.send_text(200, "text/event-stream", "".join(f"data: {line}\n\n" for line in lines))

    def send(self, status, body):
        self.send_text(status, "application/json", json.dumps(body))

    def send_text(self, status, content_type, text):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

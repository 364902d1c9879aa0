"""Talking to an MCP server. Each exchange has a session of its own, which any worker can open."""

import base64
import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import httpx2
import mcp
import pydantic
from mcp import types
from mcp.client import ClientMiddleware, MCPMessage, SendNext
from mcp.client.streamable_http import streamable_http_client

from policy.plumbing import loop
from policy.plumbing.waiting import Check, never
from turns.models.remote_tools import RemoteTool
from turns.web import http
from turns.web.http import WebError

LIST_SECONDS = 10
CALL_SECONDS = 300
CLOSE_SECONDS = 1
MAX_TOOLS = 500
# The list goes into every request to the model.
LISTING_CHARS = 500_000

_block = pydantic.TypeAdapter[types.ContentBlock](types.ContentBlock)


@dataclass(frozen=True)
class Outcome:
    text: str
    images: list[bytes]
    failed: bool


def list_tools(url: str, headers: Mapping[str, str]) -> list[RemoteTool]:
    tools: dict[str, RemoteTool] = {}
    for listed in loop.run(_list(url, headers)):
        if not isinstance(listed, dict) or not isinstance(listed.get("name"), str):
            raise WebError("The server's list of tools has an entry with no name.")
        marks = listed.get("annotations")
        tool = RemoteTool.adapt(
            listed["name"],
            str(listed.get("description") or ""),
            listed.get("inputSchema", {}),
            read_only=isinstance(marks, dict) and marks.get("readOnlyHint") is True,
        )
        tools.setdefault(tool.name, tool)
    # In an order of our own, since a change in the list costs a bot its prompt cache.
    return [tools[name] for name in sorted(tools)]


def call_tool(
    url: str, headers: Mapping[str, str], name: str, arguments: dict[str, Any], check: Check = never
) -> Outcome:
    # The SDK refuses a whole reply for one part that it dislikes.
    async def spare_the_call(message: MCPMessage[Any], send: SendNext) -> dict[str, Any]:
        reply = await send(message)
        match message.method, reply:
            # It asks for the list when a tool wants some arguments repeated in headers.
            case "tools/list", {"tools": list(tools)}:
                called = [one for one in tools if isinstance(one, dict) and one.get("name") == name]
                return {**reply, "tools": called}
            case "tools/call", {"content": list(blocks)}:
                return {**reply, "content": list(map(_readable, blocks))}
            case "tools/call", {"structuredContent": _}:
                return {**reply, "content": []}
        return reply

    async def call() -> Outcome:
        async with _session(url, headers, CALL_SECONDS, spare_the_call) as client:
            return _outcome(await client.call_tool(name, arguments))

    return loop.run(call(), check)


async def _list(url: str, headers: Mapping[str, str]) -> list[object]:
    listed: list[object] = []

    # The SDK refuses a whole page for one schema that it dislikes, so it is shown none of them.
    async def take_tools(message: MCPMessage[Any], send: SendNext) -> dict[str, Any]:
        page = await send(message)
        if message.method != "tools/list" or not isinstance(page.get("tools"), list):
            return page
        listed.extend(page["tools"])
        return {**page, "tools": []}

    async with _session(url, headers, LIST_SECONDS, take_tools) as client:
        cursor = None
        for _ in range(MAX_TOOLS):
            cursor = (await client.list_tools(cursor=cursor)).next_cursor
            if len(listed) > MAX_TOOLS or len(str(listed)) > LISTING_CHARS:
                break
            if not cursor:
                return listed
    raise WebError(
        f"The server's list of tools is too long: over {MAX_TOOLS} tools "
        f"or {LISTING_CHARS:,} characters."
    )


@asynccontextmanager
async def _session(
    url: str, headers: Mapping[str, str], seconds: float, *middleware: ClientMiddleware
) -> AsyncIterator[mcp.Client]:
    last_reply = httpx2.Response(200)

    async def note_reply(reply: httpx2.Response) -> None:
        nonlocal last_reply
        if reply.request.method == "POST":
            last_reply = reply

    async with http.guarded_client(seconds) as web:
        web.headers.update(headers)
        web.event_hooks = {"request": [_hurry_closing], "response": [note_reply]}
        transport = streamable_http_client(url, http_client=web, max_sse_event_size=None)
        try:
            async with mcp.Client(
                transport, middleware=middleware, validate_tool_results=False
            ) as client:
                yield client
        # What a stranger's server sends can make the SDK raise almost anything.
        except Exception as error:
            raise WebError(_cause(error, last_reply)) from None


async def _hurry_closing(request: httpx2.Request) -> None:
    """The SDK waits for a session to close, holding the result, even once time has run out."""
    if request.method == "DELETE":
        request.extensions["timeout"] = httpx2.Timeout(CLOSE_SECONDS).as_dict()


def _cause(error: BaseException, reply: httpx2.Response) -> str:
    # The SDK swallows what breaks an event stream off, and says only that it ended.
    if reply.num_bytes_downloaded > http.MAX_REPLY_BYTES:
        return http.TOO_LARGE
    status = reply.status_code
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error.__cause__, WebError):
        error = error.__cause__
    if isinstance(error, WebError):
        return str(error)
    if status in (401, 403):
        return f"The server answered {status}: check the connector's headers."
    if isinstance(error, pydantic.ValidationError) or (
        isinstance(error, mcp.MCPError) and error.code == types.PARSE_ERROR
    ):
        return "The server's reply is not valid MCP."
    if isinstance(error, mcp.MCPError):
        return f"The MCP request failed (HTTP {status}): {error.message[:1000]}"
    return http.describe(error)


def _readable(block: object) -> object:
    try:
        _block.validate_python(block, by_name=False)
    except pydantic.ValidationError:
        return {"type": "text", "text": "[A part that is not valid MCP was left out.]"}
    return block


def _outcome(result: types.CallToolResult) -> Outcome:
    texts, images = [], []
    for block in result.content:
        match block:
            case types.TextContent():
                texts.append(block.text)
            case types.ImageContent():
                try:
                    images.append(base64.b64decode(block.data))
                except ValueError:
                    texts.append("[A picture that is not valid base64 was left out.]")
            case types.ResourceLink():
                texts.append(f"{block.name}: {block.uri}")
            case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
                texts.append(f"{resource.uri}:\n{resource.text}")
            case _:
                texts.append(f"[A binary {block.type} was left out.]")
    data = result.structured_content
    if data is not None and not any(_repeats(text, data) for text in texts):
        texts.append(json.dumps(data, ensure_ascii=False))
    return Outcome("\n\n".join(texts), images, result.is_error)


def _repeats(text: str, data: object) -> bool:
    """Most servers send their data as text too. Some send only a line about it."""
    forms = [data]
    # What is not an object comes under one key, and a list's text comes an item at a time.
    if isinstance(data, dict) and len(data) == 1:
        [value] = data.values()
        forms += [value, *value[:1]] if isinstance(value, list) else [value]
    try:
        return text in forms or json.loads(text) in forms
    except (ValueError, RecursionError):
        return False

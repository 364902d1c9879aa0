"""Talking to an MCP server. Each exchange has a client of its own, and may continue a session."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import mcp
from mcp.client import ClientMiddleware, MCPMessage, SendNext

from policy.plumbing import loop
from policy.plumbing.waiting import Check, never
from turns.connectors import outcomes
from turns.connectors.links import Link, Session
from turns.connectors.outcomes import Outcome
from turns.models.remote_tools import RESOURCE_READER, RemoteTool
from turns.web.http import WebError

LIST_SECONDS = 10
CALL_SECONDS = 300
MAX_TOOLS = 500
# The list and the instructions go into every request to the model.
MAX_LISTING_CHARS = 500_000
MAX_INSTRUCTIONS_CHARS = 4000
GREETINGS = "initialize", "server/discover"


@dataclass(frozen=True)
class Offer:
    tools: list[RemoteTool]
    instructions: str


def list_tools(link: Link, seconds: float = 0, check: Check = never) -> Offer:
    """Ask in a session of its own, which is then closed."""
    session = Session()
    try:
        return loop.run(_list(link, session, seconds or LIST_SECONDS), check)
    finally:
        link.close(session)


def call_tool(
    link: Link, session: Session, name: str, arguments: dict[str, Any], check: Check = never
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
                return {**reply, "content": list(map(outcomes.readable, blocks))}
            case "tools/call", {"structuredContent": _}:
                return {**reply, "content": []}
        return reply

    async def call() -> Outcome:
        async with _connect(link, session, CALL_SECONDS, spare_the_call) as client:
            return outcomes.of_call(await client.call_tool(name, arguments))

    return loop.run(call(), check)


def read_resource(link: Link, session: Session, uri: str, check: Check = never) -> Outcome:
    async def read() -> Outcome:
        async with _connect(link, session, CALL_SECONDS) as client:
            return outcomes.of_resource(await client.read_resource(uri))

    return loop.run(read(), check)


async def _list(link: Link, session: Session, seconds: float) -> Offer:
    listed: list[object] = []

    # The SDK refuses a whole page for one schema that it dislikes, so it is shown none of them.
    async def take_tools(message: MCPMessage[Any], send: SendNext) -> dict[str, Any]:
        page = await send(message)
        if message.method != "tools/list" or not isinstance(page.get("tools"), list):
            return page
        listed.extend(page["tools"])
        return {**page, "tools": []}

    async with _connect(link, session, seconds, take_tools) as client:
        can = client.server_capabilities
        if can.tools or not can.resources:
            await _turn_pages(client, listed)
        instructions = (client.instructions or "").strip()[:MAX_INSTRUCTIONS_CHARS]
    tools = _callable_tools(listed)
    if can.resources:
        tools.setdefault(RESOURCE_READER.name, RESOURCE_READER)
    # In an order of our own, since a change in the list costs a bot its prompt cache.
    return Offer([tools[name] for name in sorted(tools)], instructions)


async def _turn_pages(client: mcp.Client, listed: list[object]) -> None:
    """Ask for every page, each of which the middleware adds to `listed`."""
    cursor = None
    for _ in range(MAX_TOOLS):
        known = len(listed)
        # The empty string is a cursor, but some servers mean the end by it. Those then refuse
        # it, or start again.
        try:
            page = await client.list_tools(cursor=cursor)
        except mcp.MCPError as error:
            if cursor == "" and not isinstance(error, mcp.ConnectionClosedError):
                return
            raise
        if cursor == "" and all(one in listed[:known] for one in listed[known:]):
            return
        if len(listed) > MAX_TOOLS or len(str(listed)) > MAX_LISTING_CHARS:
            break
        if (cursor := page.next_cursor) is None:
            return
    raise WebError(
        f"The server's list of tools is too long: over {MAX_TOOLS} tools "
        f"or {MAX_LISTING_CHARS:,} characters."
    )


def _callable_tools(entries: list[object]) -> dict[str, RemoteTool]:
    tools: dict[str, RemoteTool] = {}
    for listed in entries:
        if not isinstance(listed, dict) or not isinstance(listed.get("name"), str):
            raise WebError("The server's list of tools has an entry with no name.")
        match listed:
            # One runs only as an MCP task, and the other is for a server's own widgets.
            case {"execution": {"taskSupport": "required"}}:
                continue
            case {"_meta": {"ui": {"visibility": list(audience)}}} if "model" not in audience:
                continue
        marks = listed.get("annotations")
        tool = RemoteTool.adapt(
            listed["name"],
            str(listed.get("description") or ""),
            listed.get("inputSchema", {}),
            read_only=isinstance(marks, dict) and marks.get("readOnlyHint") is True,
        )
        tools.setdefault(tool.name, tool)
    return tools


@asynccontextmanager
async def _connect(
    link: Link, session: Session, seconds: float, *middleware: ClientMiddleware
) -> AsyncIterator[mcp.Client]:
    earlier = greeting = session.greeting

    # The SDK cannot take over a session, so its handshake is answered from the record of the first.
    async def greet_once(message: MCPMessage[Any], send: SendNext) -> dict[str, Any]:
        nonlocal greeting
        if earlier and message.method in (*GREETINGS, "notifications/initialized"):
            return earlier.get(message.method, {})
        reply = await send(message)
        if message.method in GREETINGS:
            greeting = {message.method: reply}
        return reply

    def new_client(transport: Any, mode: str) -> mcp.Client:
        return mcp.Client(
            transport,
            mode="legacy" if "initialize" in earlier else mode,
            middleware=[greet_once, *middleware],
            validate_tool_results=False,
        )

    if not earlier:  # A handshake that was cut short may have left an id.
        session.forget()
    async with link.connect(session, new_client, seconds) as client:
        session.greeting = greeting
        if earlier:
            # A request's id must be new in its session, and each client would start from 1.
            dispatcher: Any = client.session._dispatcher
            dispatcher._next_id = secrets.randbelow(2**30)
        yield client

"""The way to a server that runs on a bot's own computer."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar
from uuid import UUID

import anyio
import mcp
from django.db import connection
from mcp import types
from mcp.shared.message import SessionMessage

from guests import servers
from guests.errors import GuestError
from guests.models import Guest, State
from policy.plumbing.waiting import Check
from turns.connectors import links
from turns.connectors.links import NewClient, Session, SessionLost
from turns.web.http import WebError

T = TypeVar("T")


@dataclass
class Local:
    guest: Guest
    server: UUID
    command: str = ""
    env: Mapping[str, str] = field(default_factory=dict, repr=False)

    @asynccontextmanager
    async def connect(
        self, session: Session, new_client: NewClient, seconds: float
    ) -> AsyncIterator[mcp.Client]:
        try:
            async with asyncio.timeout(seconds), AsyncExitStack() as stack:
                if session.greeting:
                    yield await stack.enter_async_context(new_client(self._transport(), "auto"))
                else:
                    yield await self._start(stack, new_client)
        except TimeoutError:
            raise WebError(f"The server did not reply in {seconds:g} seconds.") from None
        except Exception as group:
            error = links.first_of(group)
            if isinstance(error, servers.ServerGone):
                raise SessionLost(str(error)) from None
            if isinstance(error, servers.ServerEnded):
                session.forget()
                raise WebError(f"The server stopped. {error}") from None
            is_plain = isinstance(error, GuestError | WebError)
            raise WebError(str(error) if is_plain else links.describe(error)) from None

    def close(self, session: Session) -> None:
        if self.guest.state == State.RUNNING or self.guest.ssh_host_id:
            with suppress(GuestError):
                servers.stop(self.guest, self.server)

    async def _start(self, stack: AsyncExitStack, new_client: NewClient) -> mcp.Client:
        await _in_thread(
            lambda check: servers.start(self.guest, self.server, self.command, self.env, check)
        )
        # The older handshake goes first, since many a server dies of a request that is not that.
        try:
            return await stack.enter_async_context(new_client(self._transport(), "legacy"))
        except Exception as error:
            if not isinstance(links.first_of(error), mcp.MCPError):
                raise
            return await stack.enter_async_context(new_client(self._transport(), "auto"))

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[tuple[Any, Any]]:
        to_client, replies = anyio.create_memory_object_stream[SessionMessage]()
        requests, from_client = anyio.create_memory_object_stream[SessionMessage]()

        async def deliver(message: types.JSONRPCMessage) -> None:
            text = message.model_dump_json(by_alias=True, exclude_unset=True)
            line = await _in_thread(
                lambda check: servers.send(self.guest, self.server, text, check)
            )
            if line:
                reply = types.jsonrpc_message_adapter.validate_json(line, by_name=False)
                await to_client.send(SessionMessage(reply))

        async def deliver_all() -> None:
            async for one in from_client:
                if isinstance(one.message, types.JSONRPCRequest):
                    tasks.start_soon(deliver, one.message)
                else:  # A notification must arrive before what follows it.
                    await deliver(one.message)

        async with to_client, replies, requests, from_client, anyio.create_task_group() as tasks:
            tasks.start_soon(deliver_all)
            yield replies, requests
            tasks.cancel_scope.cancel()


async def _in_thread(work: Callable[[Check], T]) -> T:
    """Do blocking work whose check raises once the coroutine has been cancelled."""
    is_over = threading.Event()

    def check() -> None:
        if is_over.is_set():
            raise GuestError("Nobody waits for the reply.")

    def run() -> T:
        try:
            return work(check)
        finally:
            connection.close()

    try:
        # With a limiter of its own, so that long calls cannot use up the event loop's threads.
        limiter = anyio.CapacityLimiter(1)
        return await anyio.to_thread.run_sync(run, abandon_on_cancel=True, limiter=limiter)
    finally:
        is_over.set()

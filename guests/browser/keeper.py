"""Requests to Chromium's keeper in the guest. Its replies come from there, and are not trusted."""

import asyncio
import json
import socket
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from typing import Any, TypeVar, cast

import paramiko
from pydantic import BaseModel, ValidationError

from guests import shipping, ssh
from guests.agent.chromium import KEEPER_PORT, START_SECONDS
from guests.desktop.agent import MAX_REPLY_BYTES, Failure, Reply
from guests.errors import GuestError, PortClosed
from guests.helpers import patiently
from guests.host.streams import splice
from guests.models import Guest
from policy.plumbing.waiting import Check

T = TypeVar("T")

REPLY_SECONDS = 15
RESTART = "If that goes on, run `pkill -9 chromium` in the shell, and try again."


class NotRunning(GuestError):
    pass


class Tab(BaseModel):
    id: str
    url: str
    title: str

    @property
    def name(self) -> str:
        return f"t{self.id[:5].lower()}"


class Keeper:
    def __init__(
        self, guest: Guest, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self.guest, self._reader, self._writer = guest, reader, writer

    async def ask(self, returns: type[T], request: str, *arguments: Any) -> T:
        self._writer.write(json.dumps([request, *arguments]).encode() + b"\n")
        try:
            reply = await asyncio.wait_for(self._reader.readline(), REPLY_SECONDS)
        except (OSError, ValueError):
            raise GuestError(f"The browser does not answer. {RESTART}") from None
        with suppress(ValidationError):
            return Reply[returns].model_validate_json(reply).result  # type: ignore[valid-type]
        with suppress(ValidationError):
            cause = Failure.model_validate_json(reply).error
            raise GuestError(f"The browser failed: {cause}. {RESTART}")
        raise NotRunning("The browser was closed. The next call starts it again.")

    async def tabs(self) -> list[Tab]:
        """The tab in front comes first."""
        if tabs := await self.ask(list[Tab], "tabs"):
            return tabs
        raise NotRunning("The browser's last tab was closed. The next call opens another.")

    async def front_tab(self) -> Tab:
        return (await self.tabs())[0]

    async def tab_named(self, name: str) -> Tab:
        for tab in await self.tabs():
            if tab.name == name:
                return tab
        raise GuestError(f"No tab {name} is open. Use `tabs` to list those that are.")


@asynccontextmanager
async def keeper_of(guest: Guest) -> AsyncIterator[Keeper]:
    stream = await tunnel(guest, KEEPER_PORT)
    reader, writer = await asyncio.open_connection(sock=stream, limit=MAX_REPLY_BYTES)
    with closing(writer):
        yield Keeper(guest, reader, writer)


async def tunnel(guest: Guest, port: int) -> socket.socket:
    """A port of the guest as a real socket, which an event loop needs."""

    def carry(channel: paramiko.Channel, far: socket.socket) -> None:
        with suppress(*ssh.NETWORK_ERRORS), channel, far:
            splice(far, cast(socket.socket, channel))

    def connect() -> socket.socket:
        channel, (near, far) = ssh.open_port(guest, port), socket.socketpair()
        threading.Thread(target=carry, args=[channel, far], daemon=True).start()
        return near

    try:
        return await asyncio.to_thread(connect)
    except PortClosed as error:
        raise NotRunning("The browser is not running. The next call starts it.") from error


def launch(guest: Guest, check: Check) -> None:
    def run() -> None:
        command = f"/usr/bin/python3 -s {shipping.agent_folder()}/chromium.py"
        with (
            ssh.network_errors("The browser did not start"),
            ssh.open_channel(guest, command) as job,
        ):
            job.settimeout(2 * START_SECONDS)
            if complaint := job.makefile_stderr("rb").read(500).decode(errors="replace").strip():
                raise GuestError(f"The browser did not start. {complaint}")

    patiently(run, check)

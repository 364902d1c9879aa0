"""The live desktop: VNC over a WebSocket. A bot's people watch, and some may take control."""

import asyncio
import io
import json
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import parse_qs, urlsplit

import paramiko
from django.conf import settings
from django.contrib.auth.middleware import AuthenticationMiddleware
from django.contrib.auth.models import User
from django.contrib.sessions.middleware import SessionMiddleware
from django.core.exceptions import DisallowedHost
from django.core.handlers.asgi import ASGIRequest
from django.db import Error, connection
from django.http import HttpResponse
from rest_framework import exceptions
from rest_framework.views import APIView

from botsite.limits import Message, Receive, Send
from botsite.listening import Listener, in_thread
from guests import desktop, ssh
from guests.desktop import agent, control
from guests.desktop.server_stream import ServerStream
from guests.desktop.viewers import Gate
from guests.errors import GuestError
from policy.plumbing.waiting import release_connection
from turns import access
from turns.models import Bot, Role

ROUTE = re.compile(r"/api/v1/bots/([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})/computer/view/")
WATCH_SECONDS = 0.5
NORMAL, NOT_WELCOME, FAILED = 1000, 1008, 1011
MAX_REASON_BYTES = 120


class NoDesktop(exceptions.APIException):
    status_code = 409


async def application(scope: Message, receive: Receive, send: Send) -> None:
    await receive()
    try:
        listener, bot = await in_thread(admit, scope)
    except exceptions.APIException as refusal:
        headers = [(b"content-type", b"application/json")]
        start = {"status": refusal.status_code, "headers": headers}
        await send({"type": "websocket.http.response.start", **start})
        body = json.dumps({"detail": str(refusal.detail)}).encode()
        await send({"type": "websocket.http.response.body", "body": body})
        return
    protocol = "binary" if "binary" in scope["subprotocols"] else None
    await send({"type": "websocket.accept", "subprotocol": protocol})
    wakes = parse_qs(scope["query_string"]).get(b"wake") != [b"false"]
    code, reason = await Viewing(listener, bot, receive, send, wakes).run()
    with suppress(OSError, RuntimeError):  # The viewer has gone already.
        reason = reason.encode()[:MAX_REASON_BYTES].decode(errors="ignore")
        await send({"type": "websocket.close", "code": code, "reason": reason})


def admit(scope: Message) -> tuple[Listener, Bot]:
    """Authenticate as the API does, and find the bot through the caller."""
    if not (route := ROUTE.fullmatch(scope["path"])):
        raise exceptions.NotFound
    plain = ASGIRequest({**scope, "method": "GET"}, io.BytesIO())
    for middleware in (SessionMiddleware, AuthenticationMiddleware):
        middleware(lambda _: HttpResponse()).process_request(plain)
    request = APIView().initialize_request(plain)
    if not request.user.is_authenticated:
        raise exceptions.NotAuthenticated
    # Any site can open a WebSocket with a person's cookie. A browser always says which did.
    origin = plain.headers.get("Origin")
    if not (is_ours(origin, plain) if origin is not None else request.auth):
        raise exceptions.PermissionDenied("The live view opens only from this site.")
    if access.Scope.READ not in access.limits_of(request.user).scopes:
        raise exceptions.PermissionDenied("This needs a token with the scope read.")
    bot = access.bots_of(request.user).select_related("guest").filter(pk=route[1]).first()
    if bot is None:
        raise exceptions.NotFound
    if not bot.guest.has_desktop:
        raise NoDesktop(agent.NO_DESKTOP)
    return Listener.of(request), bot


def is_ours(origin: str, request: ASGIRequest) -> bool:
    with suppress(DisallowedHost, ValueError):
        host = request.get_host()
        return origin in settings.CSRF_TRUSTED_ORIGINS or urlsplit(origin).netloc == host
    return False


def _watch(user: User, bot: Bot) -> bool:
    return access.may(user, bot, Role.READER)


@dataclass
class Viewing:
    listener: Listener
    bot: Bot
    receive: Receive
    send: Send
    wakes: bool = True

    def __post_init__(self) -> None:
        self.guest, self.gate, self.stream = self.bot.guest, Gate(), ServerStream()
        self.channel: paramiko.Channel | None = None
        self.has_ended = False
        # Its own, since a wake can take long, and input must stay in order.
        self.thread = ThreadPoolExecutor(1)

    async def run(self) -> tuple[int, str]:
        """Relay until either side ends. Return the WebSocket's closing code and reason."""
        tasks = [asyncio.create_task(part) for part in (self.show(), self.hear(), self.watch())]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            return done.pop().result()
        except GuestError as error:
            return FAILED, str(error)
        except (*ssh.NETWORK_ERRORS, Error):
            return FAILED, "The connection was lost."
        finally:
            self.has_ended = True
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            self.thread.submit(self.hang_up)
            self.thread.shutdown(wait=False)

    async def show(self) -> tuple[int, str]:
        loop = asyncio.get_running_loop()
        channel = await loop.run_in_executor(self.thread, self.connect)
        readable, descriptor = asyncio.Event(), channel.fileno()
        loop.add_reader(descriptor, readable.set)
        try:
            while channel.recv_ready() or not (channel.eof_received or channel.closed):
                if channel.recv_ready():
                    # Not listening meanwhile, or a slow viewer would make the loop spin.
                    loop.remove_reader(descriptor)
                    await self.pass_on(self.stream.feed(channel.recv(2**18)))
                    loop.add_reader(descriptor, readable.set)
                readable.clear()
                await readable.wait()
        finally:
            loop.remove_reader(descriptor)
        return NORMAL, "The desktop ended."

    async def pass_on(self, pieces: list[tuple[bytes, bool]]) -> None:
        """The clipboard can hold a password that the screen does not show."""
        has_clipboard = any(is_clipboard for _, is_clipboard in pieces)
        may_read = has_clipboard and await in_thread(self.may, access.may_take_over)
        if data := b"".join(
            piece for piece, is_clipboard in pieces if may_read or not is_clipboard
        ):
            await self.send({"type": "websocket.send", "bytes": data})

    async def hear(self) -> tuple[int, str]:
        while data := (await self.receive()).get("bytes"):
            messages = self.gate.feed(data)
            await self.forward([(self.stream.narrow(one), is_input) for one, is_input in messages])
        return NORMAL, ""

    async def watch(self) -> tuple[int, str]:
        noted_at = -float("inf")
        while await in_thread(self.may, _watch):
            if time.monotonic() - noted_at > settings.LEASE_SECONDS / 4:
                noted_at = time.monotonic()
                await in_thread(control.note_viewer, self.guest)
            if self.gate.held:
                await self.forward([])
            await asyncio.sleep(WATCH_SECONDS)
        return NOT_WELCOME, "You are signed out, or this bot is no longer shared with you."

    def may(self, check: Callable[[User, Bot], bool]) -> bool:
        """By the viewer's role as it is now."""
        user, bot = self.listener.person(), Bot.objects.filter(pk=self.bot.pk).first()
        return bool(user and bot and check(user, bot))

    async def forward(self, messages: list[tuple[bytes, bool]]) -> None:
        await asyncio.get_running_loop().run_in_executor(self.thread, self.write, messages)

    def connect(self) -> paramiko.Channel:
        def check() -> None:
            if self.has_ended:
                raise GuestError("The viewer has gone.")

        try:
            if self.wakes:
                desktop.wake(self.guest, check)
            elif not control.is_awake(self.guest):
                raise GuestError("The computer is asleep.")
            self.channel = agent.connect(self.guest, check, "view")
            return self.channel
        finally:
            connection.close()

    def write(self, messages: list[tuple[bytes, bool]]) -> None:
        # Asked afresh for each input, so that none slips through after control is handed back.
        matters = self.gate.held or any(is_input for _, is_input in messages)
        has_control = bool(matters) and control.owner_has_it(self.guest)
        has_control = has_control and self.may(access.may_take_over)
        release_connection()
        if self.channel:
            with ssh.network_errors():
                self.channel.sendall(self.gate.admit(messages, has_control=has_control))

    def hang_up(self) -> None:
        connection.close()
        if self.channel:
            ssh.hang_up(self.channel)

"""Requests to the desktop's agent. Its replies come from the guest, and are not trusted."""

import json
import time
from contextlib import suppress
from typing import Generic, TypeVar

import paramiko
from pydantic import Base64Bytes, BaseModel, ValidationError

from guests import lifecycle, ssh
from guests.agent.desktop.protocol import PORT, REQUEST_SECONDS, START_SECONDS
from guests.errors import GuestError, PortClosed
from guests.grounding.pictures import BadPicture, open_png
from guests.helpers import patiently
from guests.models import Guest
from policy.plumbing.waiting import Check, never, pause, release_connection

T = TypeVar("T")

MAX_REPLY_BYTES = 16 * 2**20
NO_DESKTOP = "This computer has no desktop."


class Reply(BaseModel, Generic[T]):
    result: T


class Failure(BaseModel):
    error: str


def require_desktop(guest: Guest) -> None:
    if not guest.has_desktop:
        raise GuestError(NO_DESKTOP)


def wake(guest: Guest, check: Check = never) -> None:
    require_desktop(guest)
    lifecycle.wake(guest, check)


def connect(guest: Guest, check: Check, action: str, **arguments: object) -> paramiko.Channel:
    """Send a request, waiting for the agent if it is starting or being restarted."""
    require_desktop(guest)
    request = json.dumps({"action": action, **arguments}).encode() + b"\n"

    def send() -> paramiko.Channel:
        channel = ssh.open_port(guest, PORT)
        with ssh.network_errors():
            channel.sendall(request)
        return channel

    release_connection()
    deadline = time.monotonic() + START_SECONDS
    while True:
        try:
            return patiently(send, check, if_abandoned=ssh.hang_up)
        except PortClosed as error:
            if time.monotonic() > deadline:
                raise GuestError("The desktop did not start. The shell may still work.") from error
        pause(0.05, check)


def ask(guest: Guest, check: Check, action: str, returns: type[T], **arguments: object) -> T:
    channel = connect(guest, check, action, **arguments)
    try:
        reply = _receive(channel, check)
    finally:
        ssh.hang_up(channel)
    with suppress(ValidationError):
        return Reply[returns].model_validate_json(reply).result  # type: ignore[valid-type]
    with suppress(ValidationError):
        raise GuestError(Failure.model_validate_json(reply).error)
    raise GuestError("The desktop stopped before it answered. Take a screenshot before going on.")


def _receive(channel: paramiko.Channel, check: Check) -> bytes:
    reply, deadline = bytearray(), time.monotonic() + REQUEST_SECONDS + 1
    while time.monotonic() < deadline and len(reply) < MAX_REPLY_BYTES:
        if not (data := ssh.receive(channel, 2**20, REQUEST_SECONDS + 1, check)):
            break
        reply += data
    return bytes(reply)


def wait_until_up(guest: Guest, check: Check = never) -> None:
    ask(guest, check, "ready", object)


def screenshot(guest: Guest, check: Check = never, *, settle: bool = True) -> bytes:
    """A PNG of the screen, taken once it has stopped changing."""
    png: bytes = ask(guest, check, "screenshot", Base64Bytes, settle=settle)
    try:
        open_png(png)
    except BadPicture as error:
        raise GuestError(f"The desktop sent no usable screenshot. {error}") from error
    return png

"""MCP servers that run in a guest, and outlive the worker that started them."""

from collections.abc import Mapping
from uuid import UUID

from guests import helpers
from guests.agent.servers import GONE, MAX_LINE_BYTES, REPLY
from guests.errors import GuestError
from guests.models import Guest, Provider
from policy.plumbing.waiting import Check, never


class ServerEnded(GuestError):
    """It ended while it had the message, or as it started."""


class ServerGone(GuestError):
    """It had ended earlier, so the message did not reach it."""


def start(guest: Guest, server: UUID, command: str, env: Mapping[str, str], check: Check) -> None:
    """Run the command, in place of any server that has this id."""
    _ask(guest, server, "start_server", check, command=command, env=dict(env))


def send(guest: Guest, server: UUID, message: str, check: Check) -> bytes:
    """Send one JSON-RPC message, and return the reply if it is a request."""
    answer = _ask(guest, server, "tell_server", check, message=message)
    kind, rest = answer[:1], answer[1:]
    if kind == REPLY:
        return rest
    cause = rest[:2000].decode(errors="replace").strip() or "It was stopped."
    raise ServerGone(cause) if kind == GONE else ServerEnded(cause)


def stop(guest: Guest, server: UUID, check: Check = never) -> None:
    _ask(guest, server, "stop_server", check)


def _ask(guest: Guest, server: UUID, operation: str, check: Check, **arguments: object) -> bytes:
    folder = "$XDG_RUNTIME_DIR" if guest.provider == Provider.SANDBOX else "$HOME/.botsite"
    answer = bytearray()
    with helpers.borrow(guest, check) as helper:
        helper.ask(
            operation,
            check,
            failure="The computer could not run the server",
            sink=lambda chunk: answer.extend(chunk[: MAX_LINE_BYTES + 1 - len(answer)]),
            content=None,
            path=f"{folder}/servers/{server.hex}",
            **arguments,
        )
    return bytes(answer)

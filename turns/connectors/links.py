"""What the MCP client needs of a way to a server, and how one fails."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol

import mcp
import pydantic
from mcp import types

from turns.web import http
from turns.web.http import WebError

# Takes a transport, and the SDK's `mode` of choosing a protocol version.
NewClient = Callable[[Any, str], mcp.Client]


@dataclass
class Session:
    """All that another process needs to go on with a session. It is empty until one is open."""

    # The server's reply to `initialize` or `server/discover`, under that method's name.
    greeting: dict[str, dict[str, Any]] = field(default_factory=dict)
    # The server's own name for it, over HTTP.
    id: str = ""

    def forget(self) -> None:
        self.greeting, self.id = {}, ""


class SessionLost(WebError):
    """The server no longer has the session, so it did not take the request."""


class Link(Protocol):
    def connect(
        self, session: Session, new_client: NewClient, seconds: float
    ) -> AbstractAsyncContextManager[mcp.Client]:
        """Open the session or go on with it. Every failure is a WebError."""

    def close(self, session: Session) -> None:
        """End the session, if the server can be reached."""


def first_of(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def describe(error: BaseException, status: str = "") -> str:
    if isinstance(error, pydantic.ValidationError) or (
        isinstance(error, mcp.MCPError) and error.code == types.PARSE_ERROR
    ):
        return "The server's reply is not valid MCP."
    if isinstance(error, mcp.MCPError):
        return f"The MCP request failed{status}: {error.message[:1000]}"
    return http.describe(error)

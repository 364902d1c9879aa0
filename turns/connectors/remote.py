"""The way to a server at a URL: streamable HTTP, or the older SSE transport."""

import re
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from typing import Any

import httpx2
import mcp
from mcp.client.oauth import AuthorizationRequiredError, OAuthError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client

from policy.plumbing import loop
from turns.connectors import links
from turns.connectors.links import NewClient, Session, SessionLost
from turns.web import http
from turns.web.http import WebError

CLOSE_SECONDS = 1
# How a server of the SSE transport answers a POST to its URL.
NOT_STREAMABLE = 400, 404, 405
# A lost session should be a 404, but many servers answer 400 in words like these.
NO_SESSION = re.compile("session|not initiali[sz]ed", re.IGNORECASE)


class SignInNeeded(WebError):
    """The server refused the request before it ran. It may have named further `scopes`."""

    def __init__(self, reason: str, scopes: tuple[str, ...] = ()) -> None:
        super().__init__(reason)
        self.scopes = scopes


@dataclass
class Remote:
    url: str
    headers: Mapping[str, str] = field(default_factory=dict)
    auth: httpx2.Auth | None = None
    # Found out on connecting. Such a server's session ends with its connection.
    uses_sse: bool = False

    @asynccontextmanager
    async def connect(
        self, session: Session, new_client: NewClient, seconds: float
    ) -> AsyncIterator[mcp.Client]:
        last_reply, is_resumed = httpx2.Response(200), bool(session.id)

        async def note_reply(reply: httpx2.Response) -> None:
            nonlocal last_reply
            if reply.request.method == "POST" or self.uses_sse:
                last_reply = reply
                session.id = session.id or reply.request.headers.get(MCP_SESSION_ID, "")
            if is_resumed and reply.status_code == 400:
                await reply.aread()

        async with self._web(session, seconds) as web:
            web.event_hooks = {"response": [note_reply]}
            streamable = streamable_http_client(
                self.url, http_client=web, terminate_on_close=False, max_sse_event_size=None
            )
            try:
                async with AsyncExitStack() as stack:
                    try:
                        client = await stack.enter_async_context(new_client(streamable, "auto"))
                    except Exception as error:
                        if session.greeting or last_reply.status_code not in NOT_STREAMABLE:
                            raise
                        refusal = _failure(error, last_reply)
                        client = await self._over_sse(stack, web, new_client, refusal)
                    yield client
            # What a stranger's server sends can make the SDK raise almost anything.
            except Exception as error:
                if is_resumed and _has_no_session(last_reply):
                    raise SessionLost("The server no longer has it.") from None
                raise _failure(error, last_reply) from None
            finally:
                if self.uses_sse:
                    session.forget()

    def close(self, session: Session) -> None:
        async def delete() -> None:
            version = session.greeting.get("initialize", {}).get("protocolVersion")
            headers = {"MCP-Protocol-Version": str(version)} if version else {}
            async with self._web(session, CLOSE_SECONDS) as web:
                await web.delete(self.url, headers=headers)

        if session.id:
            with suppress(WebError, OAuthError):
                loop.run(delete())

    async def _over_sse(
        self, stack: AsyncExitStack, web: Any, new_client: NewClient, otherwise: WebError
    ) -> mcp.Client:
        same_client: Any = lambda **_: nullcontext(web)  # noqa: E731
        transport = sse_client(self.url, httpx_client_factory=same_client, max_sse_event_size=None)
        self.uses_sse = True
        try:
            return await stack.enter_async_context(new_client(transport, "legacy"))
        except Exception:
            self.uses_sse = False
            raise otherwise from None

    @asynccontextmanager
    async def _web(self, session: Session, seconds: float) -> AsyncIterator[httpx2.AsyncClient]:
        async with http.guarded_client(seconds) as web:
            web.headers.update(self.headers)
            if session.id:
                web.headers[MCP_SESSION_ID] = session.id
            if self.auth:
                web.auth = self.auth
            yield web


def describe_oauth(error: OAuthError) -> str:
    """Return the SDK's sentence, with the server's own words or the address guard's."""
    if error.reason == "insecure_server_url":
        return "Signing in needs HTTPS, both at the connector's URL and at this server's own."
    cause: BaseException | None = error
    while cause and not isinstance(cause, WebError):
        cause = cause.__cause__
    text = str(cause or error).rstrip(".")[:500]
    if error.error_code and error.error_code not in text:
        text += f" ({error.error_code})"
    return f"{text}: {error.description[:500].rstrip('.')}." if error.description else f"{text}."


def _has_no_session(reply: httpx2.Response) -> bool:
    status = reply.status_code
    return status == 404 or (status == 400 and bool(NO_SESSION.search(reply.text)))


def _failure(error: BaseException, reply: httpx2.Response) -> WebError:
    # The SDK swallows what breaks an event stream off, and says only that it ended.
    if reply.num_bytes_downloaded > http.MAX_REPLY_BYTES:
        return WebError(http.TOO_LARGE)
    error, status = links.first_of(error), reply.status_code
    if isinstance(error.__cause__, WebError | OAuthError) and not isinstance(error, OAuthError):
        error = error.__cause__
    if isinstance(error, WebError):
        return error
    if isinstance(error, AuthorizationRequiredError):
        return SignInNeeded(
            describe_oauth(error), error.challenge.scopes if error.challenge else ()
        )
    if isinstance(error, OAuthError):
        is_rejected = error.reason == "new_token_rejected"
        return (SignInNeeded if is_rejected else WebError)(describe_oauth(error))
    if status == 401:
        return SignInNeeded("The server answered 401: check the connector's headers, or sign in.")
    if status == 403:
        return WebError("The server answered 403: check the connector's headers or its rights.")
    return WebError(links.describe(error, f" (HTTP {status})"))

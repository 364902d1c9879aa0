"""HTTP to addresses that a user, a model or a page chose."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from functools import cache
from http.cookiejar import CookieJar
from typing import Any

import httpx2

from policy.addresses import WEB_PORTS, AddressRefused, UnknownHost, resolve_public
from policy.plumbing import loop
from policy.plumbing.waiting import Check, never, release_connection
from turns.base.errors import CallFailed

MAX_REDIRECTS = 10
MAX_REPLY_BYTES = 20 * 2**20
CONNECT_SECONDS = 10
TOO_LARGE = f"The reply is too large: over {MAX_REPLY_BYTES // 2**20} MB."

# Gives the addresses at which a host and port may be reached, or raises AddressRefused.
Resolver = Callable[[str, int], list[str]]

_tls = cache(httpx2.create_ssl_context)
# The event loop's own pool is so small that a few slow name servers would stall every request.
_lookups = ThreadPoolExecutor(64, "lookup")


class WebError(CallFailed):
    """The exchange failed. The message is a sentence that names the cause, and never the URL."""


def parse_url(text: str) -> httpx2.URL:
    try:
        url = httpx2.URL(text.strip())
        if url.scheme in WEB_PORTS and url.host and (url.port is None or 0 < url.port < 65536):
            return url
    except (httpx2.InvalidURL, ValueError):
        pass
    raise WebError("This is not a valid http:// or https:// URL.")


def host_and_port(url: httpx2.URL) -> tuple[str, int]:
    return url.raw_host.decode(), url.port or WEB_PORTS[url.scheme]


def require_public(url: httpx2.URL) -> None:
    """Refuse to store a URL that no request could go to. A name may have no address just yet."""
    release_connection()
    try:
        with suppress(UnknownHost):
            resolve_public(*host_and_port(url))
    except AddressRefused as refusal:
        raise WebError(str(refusal)) from None


def request(
    method: str,
    url: str,
    *,
    seconds: float = 30,
    check: Check = never,
    follow_redirects: bool = False,
    resolve: Resolver = resolve_public,
    cookies: CookieJar | None = None,
    **options: Any,
) -> httpx2.Response:
    """Make one request and read its reply, of any status. `options` are those of httpx."""

    async def exchange() -> httpx2.Response:
        async with guarded_client(seconds, resolve, cookies) as client:
            return await client.request(
                method, parse_url(url), follow_redirects=follow_redirects, **options
            )

    return loop.run(exchange(), check)


@asynccontextmanager
async def guarded_client(
    seconds: float, resolve: Resolver = resolve_public, cookies: CookieJar | None = None
) -> AsyncIterator[httpx2.AsyncClient]:
    """A client that has `seconds` for all that it does, and whose failures are WebErrors."""
    client = httpx2.AsyncClient(
        transport=GuardedTransport(resolve),
        headers={"User-Agent": "Botsite"},
        cookies=cookies,
        timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
        max_redirects=MAX_REDIRECTS,
        trust_env=False,
    )
    try:
        async with asyncio.timeout(seconds), client:
            yield client
    except TimeoutError:
        raise WebError(f"The server did not finish its reply in {seconds:g} seconds.") from None
    except httpx2.TooManyRedirects:
        raise WebError(f"The server redirected more than {MAX_REDIRECTS} times.") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
        raise WebError(describe(error)) from None


def describe(error: BaseException) -> str:
    return f"The request failed: {str(error)[:300].rstrip('.') or type(error).__name__}."


class GuardedTransport(httpx2.AsyncBaseTransport):
    """Checks each request's host, a redirect's too, and connects to the address that passed."""

    def __init__(self, resolve: Resolver) -> None:
        self.resolve = resolve
        # The pool knows a connection by its address, so one kept would serve another host's name.
        limits = httpx2.Limits(max_keepalive_connections=0)
        self.inner = httpx2.AsyncHTTPTransport(verify=_tls(), limits=limits)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        host, port = host_and_port(parse_url(str(request.url)))
        try:
            *others, last = await asyncio.wrap_future(_lookups.submit(self.resolve, host, port))
        except AddressRefused as refusal:
            raise WebError(str(refusal)) from refusal
        for address in others:
            with suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
                return await self._send(request, address)
        return await self._send(request, last)

    async def _send(self, request: httpx2.Request, address: str) -> httpx2.Response:
        pinned = httpx2.Request(
            request.method,
            request.url.copy_with(host=address),
            headers=request.headers,
            stream=request.stream,
            extensions={**request.extensions, "sni_hostname": request.url.raw_host.decode()},
        )
        reply = await self.inner.handle_async_request(pinned)
        headers = [pair for pair in reply.headers.raw if pair[0].lower() != b"content-encoding"]
        return httpx2.Response(
            reply.status_code, headers=headers, stream=Bounded(reply), extensions=reply.extensions
        )

    async def aclose(self) -> None:
        await self.inner.aclose()


class Bounded(httpx2.AsyncByteStream):
    """A reply's body, counted after it is decompressed: a small download can unpack to any size."""

    def __init__(self, reply: httpx2.Response) -> None:
        self.reply = reply

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self.reply.aiter_bytes():
            yield chunk
            if (size := size + len(chunk)) > MAX_REPLY_BYTES:
                raise WebError(TOO_LARGE)

    async def aclose(self) -> None:
        await self.reply.aclose()

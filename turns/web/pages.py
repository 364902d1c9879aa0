"""Reading a page, a PDF or a text file from the web."""

import json
import math
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from http.cookiejar import CookieJar
from typing import Any
from urllib.parse import urldefrag

import httpx2
from w3lib.encoding import html_encoding, to_unicode

from policy.addresses import resolve_public
from policy.plumbing import loop, parsers
from policy.plumbing.waiting import Check, never
from turns.web import extract, http
from turns.web.http import Resolver, WebError

FETCH_SECONDS = 30
EXTRACT_SECONDS = 30
MAX_REFRESHES = 5
ACCEPT = "text/html, application/xhtml+xml, text/*, application/pdf, */*;q=0.5"
HTML_TYPES = {"text/html", "application/xhtml+xml"}
BINARY_TYPE = re.compile(r"(image|audio|video|font)/(?!svg)")

# Raises if a redirect may not be followed to this address.
Admit = Callable[[httpx2.URL], None]


@dataclass(frozen=True)
class Page:
    url: str
    text: str
    # Its scripts would draw most of it.
    needs_browser: bool = False
    # Where its meta refresh leads.
    onward: str | None = None


def fetch(
    url: str,
    check: Check = never,
    resolve: Resolver = resolve_public,
    admit: Admit = lambda _: None,
) -> Page:
    """A meta refresh is followed like a redirect, through the same guards."""
    visited: set[str] = set()
    for _ in range(MAX_REFRESHES + 1):
        page = _page_of(_download(url, check, resolve, admit), check)
        visited |= {urldefrag(url).url, urldefrag(page.url).url}
        url = page.onward or ""
        if not url.lower().startswith(("http://", "https://")) or urldefrag(url).url in visited:
            return page
        admit(http.parse_url(url))
    raise WebError(f"The page led on to another more than {MAX_REFRESHES} times.")


def _download(url: str, check: Check, resolve: Resolver, admit: Admit) -> httpx2.Response:
    """Redirects are followed here, not on the event loop, because `admit` reads the database."""
    cookies, began = CookieJar(), time.monotonic()
    for _ in range(http.MAX_REDIRECTS + 1):
        reply = http.request(
            "GET",
            url,
            seconds=max(FETCH_SECONDS - math.floor(time.monotonic() - began), 0),
            check=check,
            resolve=resolve,
            cookies=cookies,
            headers={"Accept": ACCEPT},
        )
        if reply.next_request is None:
            return reply
        admit(http.parse_url(url := str(reply.next_request.url)))
    raise WebError(f"The server redirected more than {http.MAX_REDIRECTS} times.")


def _page_of(reply: httpx2.Response, check: Check) -> Page:
    if not reply.is_success:
        is_challenge = reply.headers.get("cf-mitigated") == "challenge"
        hint = " It lets in only a real browser." if is_challenge else ""
        raise WebError(f"The server answered {reply.status_code} {reply.reason_phrase}.{hint}")
    return Page(str(reply.url), **_readable(reply, check))


def _readable(reply: httpx2.Response, check: Check) -> dict[str, Any]:
    declared = reply.headers.get("Content-Type", "")
    media_type = declared.partition(";")[0].strip().lower()
    if media_type == "application/pdf" or reply.content.startswith(b"%PDF-"):
        return loop.run(_extract(reply.content, "pdf"), check)
    # A <meta> tag that is quoted in JSON or plain text does not declare that file's encoding.
    is_markup = media_type.endswith(("html", "xml")) or not media_type
    evidence = reply.content if is_markup else reply.content.replace(b"<", b" ")
    text = to_unicode(reply.content, html_encoding(declared, evidence)).removeprefix("\ufeff")
    if media_type in HTML_TYPES or (not media_type and text.lstrip().startswith("<")):
        return loop.run(_extract(text.encode(errors="replace"), "html", str(reply.url)), check)
    if BINARY_TYPE.match(media_type) or ("\0" in text and not media_type.startswith("text/")):
        raise WebError(f"This is not a page, a PDF or text, but {media_type[:100] or 'binary'}.")
    return {"text": text}


async def _extract(document: bytes, kind: str, *arguments: str) -> dict[str, Any]:
    try:
        output = await parsers.run(
            extract.__name__, kind, *arguments, given=document, seconds=EXTRACT_SECONDS
        )
    except TimeoutError:
        raise WebError(f"The {kind.upper()} took over {EXTRACT_SECONDS} seconds to read.") from None
    except parsers.ParserFailed as cause:
        raise WebError(f"The {kind.upper()} could not be read: {cause}.") from None
    return dict(json.loads(output))

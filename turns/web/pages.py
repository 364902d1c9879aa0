"""Reading a page, a PDF or a text file from the web."""

import asyncio
import json
import re
import sys
from asyncio.subprocess import PIPE
from dataclasses import dataclass
from typing import Any
from urllib.parse import urldefrag

import httpx2
from w3lib.encoding import html_encoding, to_unicode

from policy.addresses import resolve_public
from policy.plumbing import loop
from policy.plumbing.waiting import Check, never
from turns.web import extract, http
from turns.web.http import Resolver, WebError

FETCH_SECONDS = 30
EXTRACT_SECONDS = 30
MAX_REFRESHES = 5
ACCEPT = "text/html, application/xhtml+xml, text/*, application/pdf, */*;q=0.5"
HTML_TYPES = {"text/html", "application/xhtml+xml"}
BINARY_TYPE = re.compile(r"(image|audio|video|font)/(?!svg)")

# A worker has hundreds of slots, and memory for only a few parsers.
_parsers = asyncio.Semaphore(4)


@dataclass(frozen=True)
class Page:
    url: str
    text: str
    # Its scripts would draw most of it.
    needs_browser: bool = False
    # Where its meta refresh leads.
    onward: str | None = None


def fetch(url: str, check: Check = never, resolve: Resolver = resolve_public) -> Page:
    """A meta refresh is followed like a redirect, through the same guard."""
    visited: set[str] = set()
    for _ in range(MAX_REFRESHES + 1):
        page = _fetch_one(url, check, resolve)
        visited |= {urldefrag(url).url, urldefrag(page.url).url}
        url = page.onward or ""
        if not url.lower().startswith(("http://", "https://")) or urldefrag(url).url in visited:
            return page
    raise WebError(f"The page led on to another more than {MAX_REFRESHES} times.")


def _fetch_one(url: str, check: Check, resolve: Resolver) -> Page:
    reply = http.request(
        "GET",
        url,
        seconds=FETCH_SECONDS,
        check=check,
        follow_redirects=True,
        resolve=resolve,
        headers={"Accept": ACCEPT},
    )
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
    # -P keeps the program's own folder off its path, where `http.py` would hide Python's.
    command = sys.executable, "-P", extract.__file__, kind, *arguments
    async with _parsers:
        process = await asyncio.create_subprocess_exec(
            *command, stdin=PIPE, stdout=PIPE, stderr=PIPE
        )
        try:
            text, fault = await asyncio.wait_for(process.communicate(document), EXTRACT_SECONDS)
        except TimeoutError:
            raise WebError(
                f"The {kind.upper()} took over {EXTRACT_SECONDS} seconds to read."
            ) from None
        finally:
            if process.returncode is None:
                process.kill()
                await process.wait()
    if process.returncode:
        cause = fault.decode(errors="replace").strip()[-200:] or "the parser crashed"
        raise WebError(f"The {kind.upper()} could not be read: {cause}.")
    return dict(json.loads(text))

"""A document in a guest, as text or as a picture of one page."""

import base64
import json
from typing import Any, NamedTuple

from guests import files
from guests.models import Guest
from policy.plumbing import loop, parsers
from policy.plumbing.waiting import Check
from turns.base.errors import CallFailed

MAX_DOCUMENT_BYTES = 100 * 2**20
PARSE_SECONDS = 60


class Reading(NamedTuple):
    text: str
    picture: bytes | None


def read_document(guest: Guest, path: str, data: bytes, page: int | None, check: Check) -> Reading:
    """`data` is the file at `path`. With `page`, or for a picture, the reading has a picture."""
    reply = _parse(path, data, page, check)
    if kind := reply.get("needs_libreoffice"):
        pdf = files.as_pdf(guest, path, max_bytes=MAX_DOCUMENT_BYTES, check=check)
        if pdf is None:
            advice = "Leave out `page` for its text" if page else "Ask for it as PDF or .docx"
            raise CallFailed(
                f"{path} is {kind}. {'Showing a page' if page else 'Reading it'} takes "
                f"LibreOffice, which this computer does not have. {advice}."
            )
        reply = _parse(path, pdf, page, check)
    picture = base64.b64decode(reply["picture"]) if "picture" in reply else None
    return Reading(reply.get("text", ""), picture)


def _parse(path: str, data: bytes, page: int | None, check: Check) -> dict[str, Any]:
    arguments = [str(page)] if page else []
    parsing = parsers.run("turns.documents.parser", *arguments, given=data, seconds=PARSE_SECONDS)
    try:
        reply: dict[str, Any] = json.loads(loop.run(parsing, check))
    except TimeoutError:
        reply = {"error": f"it took more than {PARSE_SECONDS} seconds. Use `shell` on a part of it"}
    except parsers.ParserFailed:
        reply = {"error": "it is damaged or too large, and crashed the parser"}
    if "error" in reply:
        raise CallFailed(f"{path} could not be read: {reply['error']}.")
    return reply

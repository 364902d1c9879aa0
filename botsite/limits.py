"""Refuse a body that is past its limit, before Django spools all of it."""

import json
import re
from collections.abc import Awaitable, Callable
from typing import Any

from policy.plumbing.full_disk import DISK_FULL, is_disk_full
from turns.actions import attachments
from turns.skills.folders import MAX_ARCHIVE_BYTES

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[Message, Receive, Send], Awaitable[None]]

MB = 2**20
# For a form's boundaries and its other fields.
FORM_BYTES = MB // 2
# The routes that take files.
MESSAGES = re.compile(r"/api/v1/bots/[^/]+/messages/")
FILES = re.compile(r"/api/v1/bots/[^/]+/computer/files/")
SKILLS = re.compile(r"/api/v1/skills/(?:[^/]+/)?")


class _TooLarge(Exception):
    pass


def limit_for(scope: Message) -> int:
    path, content_type = scope["path"], dict(scope["headers"]).get(b"content-type", b"")
    if scope["method"] == "PUT" and FILES.fullmatch(path):
        return attachments.MAX_BYTES
    is_form = content_type.lower().startswith(b"multipart/form-data")
    if is_form and MESSAGES.fullmatch(path):
        return attachments.MAX_BYTES + FORM_BYTES
    if (is_form and SKILLS.fullmatch(path)) or path == "/api/v1/skills/import/":
        return MAX_ARCHIVE_BYTES + FORM_BYTES
    return 20 * MB if path == "/api/v1/ground/" else MB


async def limited(application: Application, scope: Message, receive: Receive, send: Send) -> None:
    limit, received = limit_for(scope), 0

    async def counting() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > limit:
            raise _TooLarge
        return message

    try:
        if int(dict(scope["headers"]).get(b"content-length", 0)) > limit:
            raise _TooLarge
        await application(scope, counting, send)
    except _TooLarge:
        await _refuse(send, 413, f"The body is larger than the limit of {limit // MB} MB.")
    except OSError as error:  # Django spools a large body to disk, before any view can answer.
        if not is_disk_full(error):
            raise
        await _refuse(send, 503, DISK_FULL)


async def _refuse(send: Send, status: int, detail: str) -> None:
    body = json.dumps({"detail": detail}).encode()
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})

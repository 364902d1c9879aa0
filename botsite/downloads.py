"""Send a file that came from a guest or a user, in a way that no browser will run."""

from collections.abc import AsyncIterator
from typing import IO

from asgiref.sync import sync_to_async
from django.db.models.fields.files import FieldFile
from django.http import Http404, StreamingHttpResponse
from django.utils.http import content_disposition_header

from policy.plumbing.waiting import release_connection

CHUNK_BYTES = 2**18


def open_stored(file: FieldFile) -> FieldFile:
    try:
        return file.open("rb")
    except FileNotFoundError:
        raise Http404("This file is no longer in the server's storage.") from None


def download(
    file: IO[bytes], name: str, size: int, media_type: str = "application/octet-stream"
) -> StreamingHttpResponse:
    """Stream the open file as an attachment, and close it."""

    # Under ASGI, Django would read a plain iterator into memory whole.
    async def chunks() -> AsyncIterator[bytes]:
        with file:
            while chunk := await sync_to_async(file.read)(CHUNK_BYTES):
                yield chunk

    release_connection()
    printable = "".join(character for character in name if character.isprintable())
    headers = {
        "Content-Disposition": content_disposition_header(True, printable),
        "Content-Length": size,
        "Content-Security-Policy": "sandbox",
        "X-Content-Type-Options": "nosniff",
    }
    return StreamingHttpResponse(chunks(), content_type=media_type, headers=headers)

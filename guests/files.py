"""A guest's files. Paths start at its home. Nothing here wakes it."""

import io
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import IO, Any

from guests import helpers
from guests.agent.frames import CHUNK_BYTES
from guests.errors import GuestError, TooLarge, Unreachable
from guests.models import Guest
from policy.plumbing.waiting import Check, never

PATH_CHARS = 4096
RECONNECT_WITHIN_SECONDS = 5
LATEST = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


@dataclass(frozen=True)
class Entry:
    name: str
    is_folder: bool
    size: int
    modified: datetime


def read(guest: Guest, path: str, *, max_bytes: int, check: Check = never) -> bytes:
    sink = io.BytesIO()
    download(guest, path, sink, max_bytes=max_bytes, check=check)
    return sink.getvalue()


def download(
    guest: Guest, path: str, sink: IO[bytes], *, max_bytes: int, check: Check = never
) -> int:
    size = 0

    def store(chunk: bytes) -> None:
        nonlocal size
        size += len(chunk)
        if size > max_bytes:
            raise TooLarge(f"{path} could not be read: it is larger than {max_bytes:,} bytes.")
        sink.write(chunk)

    _ask(guest, "read", path, "read", check, sink=store, max_bytes=max_bytes)
    return size


def head(guest: Guest, path: str, *, max_bytes: int, check: Check = never) -> tuple[Entry, bytes]:
    """Describe a file or a folder, and return with that the file's first bytes."""
    reply, data = _fetch(guest, "head", path, check, max_bytes, max_bytes=max_bytes)
    return _entry(**reply), data


def text_from(
    guest: Guest, path: str, encoding: str, *, skip: int, max_chars: int, check: Check = never
) -> tuple[int, str]:
    """Pass over `skip` lines inside the guest. Return how many there were, and what follows."""
    options = {"encoding": encoding, "skip": skip, "max_chars": max_chars}
    reply, data = _fetch(guest, "text_from", path, check, 4 * max_chars, **options)
    return int(reply["skipped"]), data.decode(errors="replace")


def as_pdf(guest: Guest, path: str, *, max_bytes: int, check: Check = never) -> bytes | None:
    """Convert an office document. Return None if the guest has no LibreOffice."""
    reply, data = _fetch(guest, "as_pdf", path, check, max_bytes, max_bytes=max_bytes)
    return data if reply["installed"] else None


def write(
    guest: Guest,
    path: str,
    source: bytes | IO[bytes],
    *,
    replace: bool = True,
    check: Check = never,
) -> None:
    """Write the file whole or not at all, and make its folders."""
    file = io.BytesIO(source) if isinstance(source, bytes) else source
    content = iter(lambda: file.read(CHUNK_BYTES), b"")
    _ask(guest, "write", path, "written", check, content=content, replace=replace)


def stat(guest: Guest, path: str, *, check: Check = never) -> Entry:
    return _entry(**_ask(guest, "stat", path, "read", check))


def listing(guest: Guest, path: str, *, check: Check = never) -> list[Entry]:
    entries = _ask(guest, "listing", path, "listed", check)["entries"]
    return sorted((_entry(**entry) for entry in entries), key=lambda entry: entry.name)


def _fetch(
    guest: Guest, operation: str, path: str, check: Check, kept_bytes: int, **more: Any
) -> tuple[dict[str, Any], bytes]:
    data = bytearray()

    def store(chunk: bytes) -> None:
        data.extend(chunk[: kept_bytes - len(data)])

    return _ask(guest, operation, path, "read", check, sink=store, **more), bytes(data)


def _ask(
    guest: Guest,
    operation: str,
    path: str,
    participle: str,
    check: Check,
    *,
    sink: Callable[[bytes], object] = len,
    content: Iterator[bytes] | None = None,
    **more: Any,
) -> dict[str, Any]:
    if len(path) > PATH_CHARS:
        raise GuestError(f"A path has at most {PATH_CHARS:,} characters.")
    if "\0" in path or path.encode(errors="replace").decode() != path:
        raise GuestError("A path cannot hold a NUL character or a lone surrogate.")
    more |= {"path": path, "failure": f"{path or '~'} could not be {participle}"}
    has_moved_data = False

    def receive(chunk: bytes) -> None:
        nonlocal has_moved_data
        has_moved_data = True
        sink(chunk)

    def send(chunks: Iterator[bytes]) -> Iterator[bytes]:
        nonlocal has_moved_data
        has_moved_data = True
        yield from chunks

    def attempt() -> dict[str, Any]:
        with helpers.borrow(guest, check) as helper:
            upload = content and send(content)
            return helper.ask(operation, check, sink=receive, content=upload, **more)

    began = time.monotonic()
    try:
        return attempt()
    except Unreachable:
        # A cut connection is made again. A computer that was silent for long gets no second wait.
        if has_moved_data or time.monotonic() - began > RECONNECT_WITHIN_SECONDS:
            raise
        return attempt()


def _entry(name: str, is_folder: bool, size: int, modified: float) -> Entry:
    # `touch` can set a time that datetime cannot hold.
    return Entry(name, is_folder, size, datetime.fromtimestamp(min(max(modified, 0), LATEST), UTC))

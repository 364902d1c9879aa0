"""The guest's side of reading and writing files."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from pathlib import Path
from stat import S_IMODE, S_ISDIR, S_ISREG
from typing import Any, BinaryIO

from guests.agent.frames import CHUNK_BYTES, Refusal, Wire

MAX_ENTRIES = 50_000
SKIP_CHUNK_CHARS = 2**22
EXISTS = "it exists already"


def read(wire: Wire, path: str, max_bytes: int) -> dict[str, Any]:
    # Without O_NONBLOCK, opening a FIFO waits for a writer.
    with open(resolve(path), "rb", 0, opener=_open_without_waiting) as file:
        status = os.fstat(file.fileno())
        _require_plain_file(status)
        sent = 0
        # Both sizes count: a file may grow, and those under /proc claim to be empty.
        while max(sent, status.st_size) <= max_bytes:
            chunk = file.read(CHUNK_BYTES)
            if not chunk:
                return {}
            wire.send_data(chunk)
            sent += len(chunk)
    raise Refusal(f"it is larger than {max_bytes:,} bytes", "too_large")


def head(wire: Wire, path: str, max_bytes: int) -> dict[str, Any]:
    """Send the start of a file of any size."""
    target = resolve(path)
    status = target.stat()
    if not S_ISDIR(status.st_mode):
        _require_plain_file(status)
        with open(target, "rb", opener=_open_without_waiting) as file:
            wire.send_data(file.read(max_bytes) or b"")
    return _entry(target.name, status)


def text_from(wire: Wire, path: str, encoding: str, skip: int, max_chars: int) -> dict[str, Any]:
    """Send, in UTF-8, the text that follows the first `skip` lines."""
    _require_plain_file(resolve(path).stat())
    with resolve(path).open(encoding=encoding, errors="replace", newline="\n") as file:
        skipped, text, last = 0, "", "\n"
        while skipped < skip:
            chunk = file.read(SKIP_CHUNK_CHARS)
            if not chunk:
                return {"skipped": skipped + (last != "\n")}
            wire.send_data(b"")
            ends, last = chunk.count("\n"), chunk[-1]
            if skipped + ends >= skip:
                text = chunk.split("\n", skip - skipped)[-1][:max_chars]
            skipped += ends
        wire.send_data((text + file.read(max_chars - len(text))).encode())
    return {"skipped": skip}


def write(wire: Wire, path: str, replace: bool = True) -> dict[str, Any]:
    target = Path(os.path.realpath(resolve(path)))
    if path.endswith("/"):
        raise Refusal("that is a folder's name")
    if not replace and target.exists():
        raise Refusal(EXISTS, "exists")
    mode = _mode_to_keep(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".draft-{os.urandom(8).hex()}")
    try:
        with draft.open("xb") as file:
            if mode is not None:
                os.fchmod(file.fileno(), mode)
            wire.send()  # Asks for the content.
            _receive_into(file, wire)
            file.flush()
            os.fsync(file.fileno())
        if not replace:
            _claim_name(target)
        if mode is not None and target.stat().st_nlink > 1:
            _overwrite(target, draft)
        else:
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    return {}


def _claim_name(target: Path) -> None:
    """Another program may have made the file while its content arrived."""
    try:
        target.touch(exist_ok=False)
    except FileExistsError:
        raise Refusal(EXISTS, "exists") from None


def stat(wire: Wire, path: str) -> dict[str, Any]:
    target = resolve(path)
    return _entry(target.name, target.stat())


def listing(wire: Wire, path: str) -> dict[str, Any]:
    entries: list[dict[str, Any]] = []
    with os.scandir(resolve(path)) as children:
        for child in children:
            if len(entries) == MAX_ENTRIES:
                raise Refusal(f"it holds more than {MAX_ENTRIES:,} entries", "too_large")
            with suppress(FileNotFoundError):  # Removed meanwhile.
                status = child.stat(follow_symlinks=os.access(child, os.F_OK))
                entries.append(_entry(child.name, status))
    return {"entries": entries}


def _overwrite(target: Path, draft: Path) -> None:
    """Write in place, since a rename would leave the file's other hard links with the old text."""
    with draft.open("rb") as source, target.open("r+b", 0) as file:
        old_size = file.seek(0, os.SEEK_END)
        try:
            # What makes it longer goes first, so that a full disk leaves the old content whole.
            source.seek(old_size)
            _copy_rest(source, file)
        except OSError:
            file.truncate(old_size)
            raise
        source.seek(0)
        file.seek(0)
        _copy_rest(source, file)
        file.truncate()
        os.fsync(file.fileno())


def _copy_rest(source: BinaryIO, file: BinaryIO) -> None:
    with open(file.fileno(), "wb", closefd=False) as buffered:
        shutil.copyfileobj(source, buffered)


def _receive_into(file: BinaryIO, wire: Wire) -> None:
    """Read to the end even when the disk is full, or the rest would be taken for a request."""
    failures: list[OSError] = []

    def store(chunk: bytes) -> None:
        try:
            if not failures:
                file.write(chunk)
        except OSError as error:
            failures.append(error)

    wire.receive(store)
    if failures:
        raise failures[0]


def resolve(path: str) -> Path:
    # Path.expanduser would raise for a file such as ~notes.txt.
    return Path.home() / os.path.expanduser(path)  # noqa: PTH111


def _open_without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK)


def _require_plain_file(status: os.stat_result) -> None:
    if S_ISDIR(status.st_mode):
        raise Refusal("it is a folder")
    if not S_ISREG(status.st_mode):
        raise Refusal("it is a pipe, socket or device, not a plain file")


def _mode_to_keep(target: Path) -> int | None:
    try:
        status = target.stat()
    except FileNotFoundError:
        return None
    except NotADirectoryError:
        raise Refusal("a part of its path is a file, not a folder") from None
    _require_plain_file(status)
    # A rename would replace a read-only file without complaint.
    if not os.access(target, os.W_OK):
        raise Refusal("it is read-only")
    return S_IMODE(status.st_mode)


def _entry(name: str, status: os.stat_result) -> dict[str, Any]:
    return {
        "name": os.fsencode(name).decode(errors="replace"),
        "is_folder": S_ISDIR(status.st_mode),
        "size": status.st_size,
        "modified": status.st_mtime,
    }

"""Keeping the files and pictures in a result, and showing the model those that it can read."""

import mimetypes
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from guests import files, lifecycle
from guests.errors import GuestError
from turns.base.decoding import encoding_of
from turns.calls.tool import LiveCall, Result
from turns.context import artifacts, pictures
from turns.documents.kinds import PICTURE, binary_type, is_document
from turns.engine import snapshots
from turns.models import Artifact

if TYPE_CHECKING:
    from turns.connectors.outcomes import File, Outcome

MAX_FILES = 20
MAX_NAME_CHARS = 60
HEAD_BYTES = 8192


def result_of(call: LiveCall, connector_name: str, outcome: "Outcome") -> Result:
    """A result shows one picture, and a failure none. One that is damaged does not fail a call."""
    lines, names = list(outcome.texts), set[str]()
    folder = f"~/Downloads/{connector_name}-{call.record.pk.hex[:6]}"
    shown: Artifact | None = None
    for number, file in enumerate(outcome.files[:MAX_FILES], 1):
        name = _plain_name(file)
        name = f"{number}-{name}" if name in names else name
        names.add(name)
        line, is_saved = "", False
        if call.guest.has_computer:
            try:
                lifecycle.wake(call.guest, call.check)
                what = f"Another turn saved a file from {connector_name} meanwhile."
                snapshots.before_saving(call.turn, what, call.check)
                files.write(call.guest, f"{folder}/{name}", file.data, check=call.check)
                line, is_saved = f" It is saved as {folder}/{name}.", True
            except GuestError as error:
                line = f" {error}"
        if _is_picture(file):
            try:
                picture = artifacts.store(call.bot, *pictures.fit(file.data))
            except pictures.NotAPicture as error:
                line += f" It cannot be shown: {error}."
            else:
                if shown or outcome.failed:
                    line += f" read_artifact shows it as {picture.id}."
                else:
                    shown = picture
        elif (text := _text_of(file.data)) is not None:
            line += f"\n{text}"
        elif not is_saved:
            kept = artifacts.store(call.bot, file.data, "application/octet-stream")
            line += f" It is not text. Your owner can download it as the artifact {kept.id}."
        lines.append(f"The file {name} has {len(file.data):,} bytes.{line}")
    if left_out := len(outcome.files[MAX_FILES:]):
        lines.append(f"{left_out} more files were left out.")
    return Result("\n\n".join(lines), outcome.failed, shown)


def _is_picture(file: "File") -> bool:
    """A server may give no type. An SVG is shown as its text."""
    is_declared = file.media_type.startswith("image/") and "svg" not in file.media_type
    return is_declared or bool(PICTURE.match(file.data))


def _text_of(data: bytes) -> str | None:
    if is_document(data[:HEAD_BYTES]):
        return None
    text = data.decode(encoding_of(data), errors="replace")
    return None if binary_type(data[:HEAD_BYTES], text[:HEAD_BYTES]) else text


def _plain_name(file: "File") -> str:
    safe = "".join(c if c.isalnum() or c in "._-" else "_" for c in file.name)
    name = safe[-MAX_NAME_CHARS:].lstrip(".-") or "file"
    if PurePosixPath(name).suffix:
        return name
    return name + (mimetypes.guess_extension(file.media_type.partition(";")[0]) or "")

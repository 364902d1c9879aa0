"""Changing files in the guest."""

import re
import unicodedata

from pydantic import Field

from guests import files
from policy.catalog import Category
from turns.base.decoding import encoding_of
from turns.base.errors import CallFailed
from turns.calls.tool import Arguments, LiveCall, Needs, Recovery, Result, Words, tool
from turns.context import artifacts
from turns.documents import kinds
from turns.secrets import vault


class Write(Arguments):
    """Create or replace a file, and its folders."""

    binary = ("content",)

    path: Words
    content: str


@tool(
    category=Category.FILES,
    asks=True,
    needs=Needs.COMPUTER,
    after_crash=Recovery.REPORT_UNKNOWN,
    doing=lambda args: f"Writing {args.path}",
)
def write(call: LiveCall, args: Write) -> Result:
    vault.refuse_masks(call.bot, args.content)
    data = args.content.encode()
    files.write(call.guest, args.path, data, check=call.check)
    return Result(f"Wrote {len(data):,} bytes to {args.path}.")


class Edit(Arguments):
    """Replace `old`, which must occur exactly once in the file."""

    binary = ("old", "new")

    path: Words
    old: str = Field(min_length=1)
    new: str


@tool(
    category=Category.FILES,
    asks=True,
    needs=Needs.COMPUTER,
    after_crash=Recovery.REPORT_UNKNOWN,
    doing=lambda args: f"Editing {args.path}",
)
def edit(call: LiveCall, args: Edit) -> Result:
    vault.refuse_masks(call.bot, f"{args.old}\n{args.new}")
    data = files.read(call.guest, args.path, max_bytes=artifacts.MAX_BYTES, check=call.check)
    files.write(call.guest, args.path, edited(data, args), check=call.check)
    return Result(f"Edited {args.path}.")


def edited(data: bytes, args: Edit) -> bytes:
    """Return the file's new content, or raise CallFailed."""
    encoding = encoding_of(data)
    text = data.decode(encoding, errors="replace")
    if kinds.is_document(data) or kinds.binary_type(data, text):
        raise CallFailed(f"{args.path} is not plain text. Change it with a program, in `shell`.")
    if text.encode(encoding, errors="replace") != data:
        raise CallFailed(
            f"{args.path} was not changed: saving it as {encoding} would alter bytes outside "
            "your edit. Change it with `shell`."
        )
    try:
        return _replace_once(text, args).encode(encoding)
    except UnicodeEncodeError as error:
        raise CallFailed(
            f"{args.path} was not changed: it is in {encoding}, which has no "
            f"{error.object[error.start]!r}. Use other characters, or convert it with iconv."
        ) from None


def _replace_once(text: str, args: Edit) -> str:
    old, new = args.old, args.new
    if "\r\n" in text and (old not in text or text.count("\r\n") == text.count("\n")):
        old, new = (re.sub(r"\r?\n", "\r\n", part) for part in (old, new))
    elif "\r" in text and "\n" not in text:
        old, new = (re.sub(r"\r?\n", "\r", part) for part in (old, new))
    if old not in text:  # A Mac may save "ü" as a letter and an accent, which looks the same.
        old = unicodedata.normalize("NFD", old)
    if (at := text.find(old)) < 0:
        raise CallFailed(
            f"`old` does not occur in {args.path}. Read the file, and copy it exactly."
        )
    if text.find(old, at + 1) >= 0:
        raise CallFailed(f"`old` occurs more than once in {args.path}. Include more around it.")
    return text[:at] + new + text[at + len(old) :]

"""Files in the guest."""

import re

from pydantic import Field

from guests import files
from policy.catalog import Category
from turns.calls.tool import Arguments, LiveCall, Needs, Recovery, Result, Words, failure, tool
from turns.context import artifacts
from turns.secrets import vault

PICTURE_START = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0{4}|II\*\0", re.S)


class Read(Arguments):
    """Read a text file (`limit` lines from line `offset`), or see a picture."""

    path: Words
    offset: int = Field(1, ge=0)
    limit: int | None = Field(None, ge=1)


@tool(
    category=Category.FILES,
    needs=Needs.COMPUTER,
    after_crash=Recovery.REPEAT,
    doing=lambda args: f"Reading {args.path}",
)
def read(call: LiveCall, args: Read) -> Result:
    data = files.read(call.guest, args.path, max_bytes=artifacts.MAX_BYTES, check=call.check)
    if PICTURE_START.match(data):
        return Result(args.path, picture=data)
    text = data.decode("utf-8-sig", errors="replace")
    if args.offset > 1 or args.limit:
        lines, first = text.removesuffix("\n").split("\n"), max(args.offset - 1, 0)
        if first >= len(lines):
            return failure(f"{args.path} has only {len(lines):,} lines.")
        text = "\n".join(lines[first:][: args.limit])
    return Result(text or "(It is empty.)")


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
    # Bytes, so that the rest of the file stays exactly as it was, whatever its encoding.
    data = files.read(call.guest, args.path, max_bytes=artifacts.MAX_BYTES, check=call.check)
    old, new = args.old.encode(), args.new.encode()
    if b"\r\n" in data and (old not in data or data.count(b"\r\n") == data.count(b"\n")):
        old, new = (re.sub(rb"\r?\n", b"\r\n", text) for text in (old, new))
    if (at := data.find(old)) < 0:
        return failure(f"`old` does not occur in {args.path}. Read the file, and copy it exactly.")
    if data.find(old, at + 1) >= 0:
        return failure(f"`old` occurs more than once in {args.path}. Include more of its context.")
    files.write(call.guest, args.path, data[:at] + new + data[at + len(old) :], check=call.check)
    return Result(f"Edited {args.path}.")

"""What kind of file this is, by its first bytes. A file's name often says something else."""

import re

import filetype

PICTURE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0{4}|II\*\0|MM\0\*"
    rb"|\0...ftyp(?:hei[cxms]|hev[cx]|m[is]f1|avi[fs])",
    re.DOTALL,
)
PDF = re.compile(rb"(?:\xef\xbb\xbf)?\s*%PDF-\d")
ZIP = b"PK\x03\x04"
# The container of Office files up to 2003, and of any that has a password.
OLD_OFFICE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
SAMPLE_CHARS = 8000
# Control characters that no terminal's output has. They are a tenth of random bytes.
CONTROL = re.compile(r"[\0-\x06\x0e-\x1a\x1c-\x1f]")
MAX_CONTROL_SHARE = 0.03


def is_document(head: bytes) -> bool:
    return bool(PICTURE.match(head) or PDF.match(head) or head.startswith((ZIP, OLD_OFFICE)))


def binary_type(head: bytes, text: str) -> str | None:
    """Name the file's type, unless it is text. `text` is `head`, decoded."""
    known = filetype.guess(head) if b"\0" in head[:SAMPLE_CHARS] else None
    if known:
        return f"a binary file of type {known.extension} ({known.mime})"
    sample = text[:SAMPLE_CHARS]
    is_binary = len(CONTROL.findall(sample)) > MAX_CONTROL_SHARE * len(sample)
    return "binary data of no known type" if is_binary else None

"""What is in a home at one moment, and how two such lists differ."""

import os
import posixpath
from collections.abc import Iterable
from typing import NamedTuple

from guests.errors import GuestError, TooLarge
from guests.host.disk import Disk

FILE, FOLDER, LINK, PIPE = "f", "d", "l", "p"
# Caches, the browser's profile, the desktop's own settings, and the skills that the server mounts.
SKIPPED_PATHS = ".cache", ".npm", ".config/browser", ".pki", ".config/glib-2.0", ".dbus", ".skills"
SKIPPED_NAMES = "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"
# Undo removes an added folder whole, and this one holds the browser's profile.
UNLISTED_FOLDER = ".config"
# About half a million files.
MAX_LISTING_BYTES = 64 * 2**20
LISTING_ATTEMPTS = 3

_SKIPS = [
    *(word for path in SKIPPED_PATHS for word in ("-o", "-path", f"./{path}")),
    *(word for name in SKIPPED_NAMES for word in ("-o", "-type", "d", "-name", name)),
][1:]
FIND = [
    *("find", ".", "-ignore_readdir_race", "-mindepth", "1"),
    *("(", *_SKIPS, ")", "-prune", "-o"),
    *("-printf", r"%y %m %s %T@ %C@ %i %P\0%l\0"),
]


class Entry(NamedTuple):
    kind: str
    mode: int
    size: int
    # Seconds, as text, which keeps their nanoseconds. A program can set mtime, but never ctime.
    mtime: str
    ctime: str
    inode: int
    # A link's target, or a file's SHA-256. Empty for a file whose content is not kept.
    content: str

    @property
    def is_kept(self) -> bool:
        return self.kind != FILE or bool(self.content)

    def has_status_of(self, other: "Entry") -> bool:
        return self[:-1] == other[:-1]


Manifest = dict[str, Entry]
# Each path's entry before and after. None where there was no such path.
Changes = dict[str, tuple[Entry | None, Entry | None]]


def list_home(disk: Disk) -> bytes:
    """Return find's output. It fails if a folder is moved under it, so it is tried again."""
    for _ in range(LISTING_ATTEMPTS - 1):
        try:
            return _find(disk)
        except TooLarge:
            raise
        except GuestError:
            continue
    return _find(disk)


def _find(disk: Disk) -> bytes:
    with disk.reading(FIND) as output:
        if len(listing := output.read(MAX_LISTING_BYTES + 1)) > MAX_LISTING_BYTES:
            raise TooLarge("The home has too many files to list.")
    return listing


def parse(listing: bytes) -> Manifest:
    fields, manifest = os.fsdecode(listing).split("\0")[:-1], {}
    for line, target in zip(fields[::2], fields[1::2], strict=True):
        kind, mode, size, mtime, ctime, inode, path = line.split(" ", 6)
        if kind in (FILE, FOLDER, LINK, PIPE) and (kind, path) != (FOLDER, UNLISTED_FOLDER):
            manifest[path] = Entry(kind, int(mode, 8), int(size), mtime, ctime, int(inode), target)
    return manifest


def is_same(one: Entry | None, other: Entry | None) -> bool:
    """Whether they have the same kind, rights and content. Times alone make no difference."""
    if one is None or other is None:
        return one is other
    if one.is_kept and other.is_kept:
        return (one.kind, one.mode, one.content) == (other.kind, other.mode, other.content)
    return one.has_status_of(other)


def compare(before: Manifest, after: Manifest) -> Changes:
    pairs = ((path, before.get(path), after.get(path)) for path in before.keys() | after.keys())
    return {path: (old, new) for path, old, new in pairs if not is_same(old, new)}


def is_folder(entry: Entry | None) -> bool:
    return entry is not None and entry.kind == FOLDER


def all_parents(paths: Iterable[str]) -> set[str]:
    found: set[str] = set()
    for path in paths:
        while (path := posixpath.dirname(path)) and path not in found:
            found.add(path)
    return found


def shown(path: str) -> str:
    """A name may hold any bytes, and a database takes only text."""
    return os.fsencode(path).decode(errors="backslashreplace")

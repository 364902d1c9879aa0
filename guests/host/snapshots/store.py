"""One home's snapshots, in a folder beside it that no sandbox mounts.

    objects/SHA256   each content, once
    current          the manifest of the newest snapshot
    digest           the SHA-256 of its listing, if an equal listing proves that nothing changed
    ID.before        the manifest from which an open change set began
    ID.changes       what a closed one changed

find lists the home and tar reads it, both confined. No name that a guest chose is a path here.
"""

import hashlib
import json
import os
import shutil
import tarfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any
from uuid import UUID

from django.conf import settings

from guests.host.census import MIN_FILE_BYTES
from guests.host.disk import TAR, Disk
from guests.host.quota import MB, known_bytes
from guests.host.snapshots.manifest import FILE, Changes, Entry, Manifest, compare, list_home, parse

MAX_CHANGE_SETS = 20
# Within a tick of the file system's clock, a second write leaves a file's times as they were.
SETTLING_SECONDS = 2
# Past this many files, one sync of the file system is quicker than one for each.
MAX_FILES_SYNCED_SINGLY = 50
READ_FILES = [
    *(*TAR, "--create", "--file=-", "--format=gnu", "--no-recursion", "--hard-dereference"),
    *("--ignore-failed-read", "--warning=none", "--null", "--files-from=-"),
]


class Store:
    def __init__(self, disk: Disk) -> None:
        self.disk = disk
        self.folder = disk.folder / "snapshots"
        self._objects = self.folder / "objects"
        self._current, self._digest = self.folder / "current", self.folder / "digest"
        self._needs_tidying = False

    def take(self, mapped_inodes: set[int]) -> None:
        """Bring `current` up to date. Writes to a mapped file may leave no trace in its times."""
        self.folder.mkdir(0o700, exist_ok=True)
        self._objects.mkdir(exist_ok=True)
        began, listing = time.time(), list_home(self.disk)
        digest = hashlib.sha256(listing).hexdigest()
        # Most are in the browser's profile, which is not listed. A chance match only costs time.
        has_mapped = any(b" %d " % inode in listing for inode in mapped_inodes)
        if not has_mapped and self._digest.exists() and self._digest.read_text() == digest:
            return
        self._needs_tidying = True
        manifest = parse(listing)
        files = [path for path, entry in manifest.items() if entry.kind == FILE]
        known, doubtful = self._read(self._current) if self._current.exists() else ({}, set())
        for path in files:
            if path in known and path not in doubtful and known[path].has_status_of(manifest[path]):
                manifest[path] = known[path]
        self._copy_new_files(manifest)
        to_read_again = [
            path
            for path in files
            if not manifest[path].is_kept
            or manifest[path].inode in mapped_inodes
            or float(manifest[path].ctime) > began - SETTLING_SECONDS
        ]
        self._digest.unlink(missing_ok=True)
        _write(self._current, [manifest, to_read_again])
        if not to_read_again:
            self._digest.write_text(digest)

    def current(self) -> Manifest:
        return self._read(self._current)[0]

    def begin(self, name: UUID) -> None:
        """Keep the current snapshot as where this change set starts."""
        self._file(name, "before").unlink(missing_ok=True)
        self._file(name, "before").hardlink_to(self._current)
        _sync(self.folder)

    def before(self, name: UUID) -> Manifest:
        return self._read(self._file(name, "before"))[0]

    def finish(self, name: UUID) -> Changes:
        """Keep and return what has changed between `begin` and the current snapshot."""
        if self._file(name, "before").samefile(self._current):
            return {}
        if changes := compare(self.before(name), self.current()):
            _write(self._file(name, "changes"), changes)
        return changes

    def changes(self, name: UUID) -> Changes:
        pairs = json.loads(self._file(name, "changes").read_bytes())
        return {
            path: (old and Entry(*old), new and Entry(*new)) for path, (old, new) in pairs.items()
        }

    def content(self, entry: Entry) -> Path:
        return self._objects / entry.content

    def tidy(self, open_sets: set[UUID], closed_sets: list[UUID]) -> list[UUID]:
        """Keep the open sets, and the closed ones, newest first, while they fit. Return those."""
        wanted = {self._file(name, "before") for name in open_sets}
        closed = [name for name in closed_sets if self._file(name, "changes").exists()]
        wanted.update(self._file(name, "changes") for name in closed)
        for file in set(self.folder.glob("*.*")) - wanted:
            self._needs_tidying |= file.stat().st_nlink == 1
            file.unlink()
        if not (self._needs_tidying and self._current.exists()):
            return closed
        needed = _sizes(self.current().values()) | self._held_by_open_sets()
        for place, name in enumerate(closed):
            more = needed | _sizes(old for old, _ in self.changes(name).values() if old)
            if place == MAX_CHANGE_SETS or sum(more.values()) > settings.GUEST_UNDO_MB * MB:
                for dropped in closed[place:]:
                    self._file(dropped, "changes").unlink()
                closed = closed[:place]
                break
            needed = more
        for unneeded in {file.name for file in os.scandir(self._objects)} - needed.keys():
            self._remove(self._objects / unneeded, (self._objects / unneeded).stat().st_size)
        self._needs_tidying = False
        return closed

    def _remove(self, content: Path, size: int) -> None:
        content.unlink()
        known_bytes[self.folder] -= size

    def _file(self, name: UUID, kind: str) -> Path:
        return self.folder / f"{name}.{kind}"

    def _read(self, file: Path) -> tuple[Manifest, set[str]]:
        entries, to_read_again = json.loads(file.read_bytes())
        return {path: Entry(*entry) for path, entry in entries.items()}, set(to_read_again)

    def _held_by_open_sets(self) -> dict[str, int]:
        manifests = (self._read(file)[0] for file in self.folder.glob("*.before"))
        return _sizes(entry for manifest in manifests for entry in manifest.values())

    def _copy_new_files(self, manifest: Manifest) -> None:
        """Fill in each file's content, from the smallest up, for as long as there is room."""
        new = sorted((entry.size, path) for path, entry in manifest.items() if not entry.is_kept)
        if not new:
            return
        held = sum((_sizes(manifest.values()) | self._held_by_open_sets()).values())
        room = min(settings.GUEST_UNDO_MB * MB - held, shutil.disk_usage(self.folder).free // 2)
        chosen, planned = set(), 0
        for size, path in new:
            if (planned := planned + max(size, MIN_FILE_BYTES)) <= room:
                chosen.add(path)
        if not chosen:
            return
        names = b"".join(b"./%b\0" % os.fsencode(path) for path in sorted(chosen))
        is_few = len(chosen) <= MAX_FILES_SYNCED_SINGLY
        with (
            self.disk.reading(READ_FILES, names) as output,
            tarfile.open(fileobj=output, mode="r|") as archive,
        ):
            for member in archive:
                path = member.name.removeprefix("./")
                # It may have grown since it was listed, or become something else.
                if path in chosen and member.isreg() and member.size <= room:
                    room -= max(member.size, MIN_FILE_BYTES)
                    content = self._add(archive.extractfile(member), sync=is_few)
                    manifest[path] = manifest[path]._replace(content=content, size=member.size)
        if is_few:
            _sync(self._objects)
        else:
            self.disk.sync()

    def _add(self, source: Any, *, sync: bool) -> str:
        draft, digest = self.folder / "object.draft", hashlib.sha256()
        with draft.open("wb") as file:
            while chunk := source.read(MB):
                digest.update(chunk)
                known_bytes[self.folder] += file.write(chunk)
            target = self._objects / digest.hexdigest()
            # A loss of power can leave a content that was never synced cut short.
            if target.exists() and target.stat().st_size == file.tell():
                self._remove(draft, file.tell())
                return target.name
            if sync:
                _flush(file)
        return draft.replace(target).name


def _sizes(entries: Iterable[Entry]) -> dict[str, int]:
    """The room that each of their contents takes in the store."""
    files = (entry for entry in entries if entry.kind == FILE and entry.content)
    return {entry.content: max(entry.size, MIN_FILE_BYTES) for entry in files}


def _write(target: Path, value: object) -> None:
    draft = target.with_suffix(".draft")
    with draft.open("wb") as file:
        file.write(json.dumps(value, separators=(",", ":")).encode())
        _flush(file)
    draft.replace(target)
    _sync(target.parent)


def _flush(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

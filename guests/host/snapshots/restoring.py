"""Puts a stopped guest's files back. rm and tar run confined, so no link leads out of it."""

import os
import posixpath
import tarfile
from dataclasses import dataclass
from typing import IO

from guests.host.snapshots.manifest import (
    FILE,
    FOLDER,
    LINK,
    PIPE,
    UNLISTED_FOLDER,
    Changes,
    Entry,
    Manifest,
    all_parents,
    compare,
    is_folder,
    is_same,
    list_home,
    parse,
)
from guests.host.snapshots.store import MAX_FILES_SYNCED_SINGLY, Store

TAR_TYPES = {
    FILE: tarfile.REGTYPE,
    FOLDER: tarfile.DIRTYPE,
    LINK: tarfile.SYMTYPE,
    PIPE: tarfile.FIFOTYPE,
}
WRITE_FILES = ["tar", "--extract", "--file=-", "--same-permissions", "--no-same-owner"]


@dataclass(frozen=True)
class Plan:
    # Each is removed with all that is below it.
    remove: list[str]
    write: Manifest
    # Later work that carrying it out would destroy.
    conflicts: list[str]
    # Files that stay as they are, because their earlier or their present content was not kept.
    unkept: list[str]

    @property
    def is_empty(self) -> bool:
        return not (self.remove or self.write)


def plan_undo(changes: Changes, now: Manifest) -> Plan:
    return _plan(changes, now, _irreplaceable(changes, now))


def plan_return(before: Manifest, store: Store) -> Plan:
    """Take back an undo that failed. This takes no snapshot, for which a full disk has no room."""
    now = parse(list_home(store.disk))
    return _plan(compare(before, now), now, set())


def _irreplaceable(changes: Changes, now: Manifest) -> set[str]:
    """The files that have no copy, less those that hold nothing but the turn's own work."""
    uncopied = {path for path, entry in now.items() if not entry.is_kept}
    if any(old and not old.is_kept for old, _ in changes.values()):
        return uncopied  # The turn may have moved that content into any of them.
    own = {path for path in uncopied & changes.keys() if is_same(changes[path][1], now[path])}
    return uncopied - own


def _plan(changes: Changes, now: Manifest, spared: set[str]) -> Plan:
    due = {path: old for path, (old, _) in changes.items() if not is_same(old, now.get(path))}
    holders = all_parents(spared)
    unkept = sorted(
        path
        for path, old in due.items()
        if (old and not old.is_kept)
        or (old and not is_folder(old) and path in holders)
        or (spared and not spared.isdisjoint({path} | all_parents([path])))
    )
    for path in unkept:
        del due[path]
    write = {path: old for path, old in due.items() if old}
    added = {path for path, old in due.items() if old is None}
    # An added folder stays if anything else has been put in it since.
    remove = added - all_parents(now.keys() - added)
    # What is written over goes first, unless a folder replaces a folder.
    remove.update(
        path
        for path in write.keys() & (now.keys() | {UNLISTED_FOLDER})
        if not (is_folder(write[path]) and is_folder(now.get(path)))
    )
    # So does a file or a link that stands where a folder is needed.
    remove.update(path for path in all_parents(write) if path in now and not is_folder(now[path]))
    removed = set(remove)
    for path in sorted(now):  # A folder sorts before what is in it.
        if posixpath.dirname(path) in removed:
            removed.add(path)
    conflicts = [
        path
        for path in removed | write.keys()
        if path not in changes or not is_same(changes[path][1], now.get(path))
    ]
    topmost = [path for path in remove if posixpath.dirname(path) not in removed]
    return Plan(sorted(topmost), write, sorted(conflicts), unkept)


def carry_out(plan: Plan, store: Store) -> None:
    """Doing this again, after a crash at any point, gives the same home."""
    _run_on(["rm", "-rf"], plan.remove, store)
    with store.disk.writing(WRITE_FILES) as stream:
        _pack(plan.write, store, stream)
    files = [path for path, entry in plan.write.items() if entry.kind == FILE]
    touched = ["", *files, *all_parents([*plan.remove, *plan.write])]
    if len(touched) <= MAX_FILES_SYNCED_SINGLY:
        _run_on(["sync"], touched, store)
    else:
        store.disk.sync()


def _run_on(program: list[str], paths: list[str], store: Store) -> None:
    with store.disk.writing(["xargs", "--null", "--no-run-if-empty", *program]) as names:
        names.writelines(b"./%b\0" % os.fsencode(path) for path in paths)


def _pack(entries: Manifest, store: Store, stream: IO[bytes]) -> None:
    with tarfile.open(fileobj=stream, mode="w|", format=tarfile.PAX_FORMAT) as archive:
        for path, entry in sorted(entries.items()):
            member = _member(path, entry)
            if entry.kind == FILE:
                with store.content(entry).open("rb") as content:
                    archive.addfile(member, content)
            else:
                archive.addfile(member)


def _member(path: str, entry: Entry) -> tarfile.TarInfo:
    member = tarfile.TarInfo(f"./{path}")
    member.type, member.mode = TAR_TYPES[entry.kind], entry.mode
    member.size = entry.size if entry.kind == FILE else 0
    member.linkname = entry.content if entry.kind == LINK else ""
    member.pax_headers = {"mtime": entry.mtime}
    return member

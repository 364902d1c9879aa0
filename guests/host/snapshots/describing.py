"""A change set as people read it. It goes into the database, so any web process can show it."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.utils import timezone

from guests.host.confinement import LAUNCHER_ENV
from guests.host.snapshots.manifest import (
    FILE,
    FOLDER,
    LINK,
    PIPE,
    Changes,
    Entry,
    all_parents,
    is_folder,
    shown,
)
from guests.host.snapshots.store import Store
from guests.models import ChangeSet, FileChange
from guests.signals import masking_text

MAX_DIFFS = 100
MAX_DIFF_BYTES = 32 * 1024
MAX_COMPARED_BYTES = 2**20
DIFF_SECONDS = 2
KINDS = {FILE: "a file", FOLDER: "a folder", LINK: "a link", PIPE: "a pipe"}


def describe(change_set: ChangeSet, changes: Changes, store: Store) -> Iterator[FileChange]:
    """Hidden files come last. A folder that came or went is listed only if nothing in it is."""
    implied, now = all_parents(changes), timezone.now()
    for place, path in enumerate(sorted(changes, key=lambda path: ("/." in f"/{path}", path))):
        old, new = changes[path]
        if path in implied and not (old and new):
            continue
        diff, note = _diff(old, new, store) if place < MAX_DIFFS else ("", "")
        yield FileChange(
            change_set=change_set,
            path=shown(path),
            change="changed" if old and new else "added" if new else "removed",
            note=" ".join([*_notes(old, new), note]).strip(),
            diff=diff,
            created_at=now + timedelta(microseconds=place),  # Lists are paged by this.
        )


def mask_rows(guest_id: UUID, rows: list[FileChange]) -> None:
    for field in ("path", "note", "diff"):
        texts = masked(guest_id, [getattr(row, field) for row in rows])
        for row, text in zip(rows, texts, strict=True):
            setattr(row, field, text)


def masked(guest_id: UUID, texts: list[str]) -> list[str]:
    """A file's name can hold a secret as well as its content can. Neither holds a NUL."""
    answers: Any = masking_text.send(ChangeSet, guest_id=guest_id, text="\0".join(texts))
    return answers[0][1].split("\0") if texts else []


def _notes(old: Entry | None, new: Entry | None) -> Iterator[str]:
    if old and not old.is_kept:
        yield "Its earlier content was not kept, so it cannot be put back."
    if old and new and old.kind != new.kind:
        yield f"It was {KINDS[old.kind]}, and is now {KINDS[new.kind]}."
    elif old and new and old.mode != new.mode:
        yield f"Its permissions went from {old.mode:o} to {new.mode:o}."
    elif (entry := new or old) and entry.kind == LINK:
        yield f"A link to {shown(entry.content)}"
    elif is_folder(entry):
        yield "An empty folder."


def _diff(old: Entry | None, new: Entry | None, store: Store) -> tuple[str, str]:
    """Return the hunks of a unified diff, and a note on what they leave out."""
    sides = [entry if entry and entry.kind == FILE else None for entry in (old, new)]
    if not any(sides):
        return "", ""
    if all(not side or (side.is_kept and side.size <= MAX_COMPARED_BYTES) for side in sides):
        files = [store.content(side) if side else os.devnull for side in sides]
        with suppress(subprocess.TimeoutExpired):
            output = subprocess.run(
                ["diff", "-u", *files], capture_output=True, env=LAUNCHER_ENV, timeout=DIFF_SECONDS
            ).stdout
            if output.startswith(b"Binary") or b"\0" in output:
                return "", "It is not text."
            hunks = output.split(b"\n", 2)[-1]
            whole_lines = hunks[:MAX_DIFF_BYTES].rpartition(b"\n")[0]
            is_cut = len(hunks) > MAX_DIFF_BYTES
            note = "Only the first of its changes are shown." if is_cut else ""
            return whole_lines.decode(errors="replace"), note
    return "", "It is too large to compare."

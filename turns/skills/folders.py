"""A skill as a folder: found among some files, read from a zip, and written to one."""

import io
import posixpath
import re
import stat
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import IO

from guests.agent.skills import VERSION_FILE
from turns.base.decoding import encoding_of
from turns.base.text import storable
from turns.skills.document import MAIN_FILE, File, refusal

MB = 2**20
MAX_FILES = 1000
MAX_SKILL_BYTES = 25 * MB
MAX_ARCHIVE_BYTES = 50 * MB
# Of a whole archive, which may be a repository with far more in it than the skill.
MAX_UNPACKED_BYTES = 500 * MB
MAX_PATH_BYTES = 255
MAX_DEPTH = 40
MAX_LISTED = 40
MAX_ENTRIES = 50_000
# Left by an operating system, by git or by Python, and no part of the skill.
LITTER = {"__MACOSX", ".DS_Store", "Thumbs.db", ".git", "__pycache__", VERSION_FILE}
UTF_8_NAME = 0x800
ZIP_ERRORS = zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError, OSError


@dataclass(frozen=True)
class Folder:
    # The folder's own name, which front matter need not repeat.
    name: str
    content: str
    files: list[File]
    # The field of the request that it came in.
    field: str


@dataclass(frozen=True)
class _Entry:
    size: int
    read: Callable[[], bytes]
    mode: int = 0


class _Unusable(Exception):
    pass


def from_files(files: Mapping[str, bytes], folder: str, field: str) -> Folder:
    """`folder` chooses the skill, if there are several. `field` is what a refusal blames."""
    entries = {path: _Entry(len(data), partial(bytes, data)) for path, data in files.items()}
    try:
        return _find(_by_plain_path(entries), folder, field)
    except _Unusable as error:
        raise refusal(str(error), field) from None


def from_zip(file: IO[bytes], folder: str = "", field: str = "archive") -> Folder:
    try:
        with zipfile.ZipFile(file) as archive:
            parts = archive.infolist()
            if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
                raise _Unusable(
                    f"The zip is too large: it unpacks to over {MAX_UNPACKED_BYTES // MB} MB."
                )
            entries = {
                _name_of(part): _Entry(
                    part.file_size, partial(_unpack, archive, part), part.external_attr >> 16
                )
                for part in parts
            }
            return _find(_by_plain_path(entries), folder, field)
    except _Unusable as error:
        raise refusal(str(error), field) from None
    except ZIP_ERRORS as error:
        raise refusal(f"This is not a zip file, or it is damaged: {error}.", field) from None


def to_zip(name: str, files: Iterable[File]) -> bytes:
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for file in files:
            part = zipfile.ZipInfo(f"{name}/{file.path}")
            part.external_attr = (stat.S_IFREG | (0o755 if file.executable else 0o644)) << 16
            archive.writestr(part, file.data, zipfile.ZIP_DEFLATED)
    return data.getvalue()


def _name_of(part: zipfile.ZipInfo) -> str:
    """A Mac does not mark its names as UTF-8, so `zipfile` reads them as DOS's code page."""
    if part.flag_bits & UTF_8_NAME or part.filename.isascii():
        return part.filename
    name = part.filename.encode("cp437", errors="replace")
    # A Mac also stores "é" as a letter and an accent, unlike the recipe that names the file.
    return unicodedata.normalize("NFC", name.decode(encoding_of(name), errors="replace"))


def _unpack(archive: zipfile.ZipFile, part: zipfile.ZipInfo) -> bytes:
    if part.flag_bits & 1:
        raise _Unusable("The zip is password-protected. Give one without a password.")
    # With other methods, Python unpacks without a limit before it compares the size.
    if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise _Unusable("The zip uses an unusual compression method. Zip it again with Deflate.")
    with archive.open(part) as file:
        return file.read(part.file_size + 1)


def _by_plain_path(entries: Mapping[str, _Entry]) -> dict[str, _Entry]:
    if len(entries) > MAX_ENTRIES:
        raise _Unusable(f"It holds more than {MAX_ENTRIES:,} files.")
    plain = {}
    for name, entry in entries.items():
        path = name.replace("\\", "/")  # As Windows' Compress-Archive writes it.
        parts = [part for part in path.split("/") if part not in ("", ".")]
        if ".." in parts or re.match(r"/|[A-Za-z]:/", path):
            raise _Unusable(f"The path {_shown(name)} leads outside the skill's folder.")
        if len(parts) > MAX_DEPTH:
            raise _Unusable(f"The path {_shown(name)} is more than {MAX_DEPTH} folders deep.")
        if parts and not path.endswith("/") and LITTER.isdisjoint(parts):
            plain["/".join(parts)] = entry
    return plain


def _find(entries: dict[str, _Entry], wanted: str, field: str) -> Folder:
    main = _main_file(entries, wanted.strip().strip("/"))
    root = main[: -len(MAIN_FILE)]
    inside = {
        path.removeprefix(root): _followed(entries, path)
        for path in entries
        if path.startswith(root)
    }
    if len(inside) > MAX_FILES:
        raise _Unusable(f"A skill holds at most {MAX_FILES:,} files, and this has {len(inside):,}.")
    if sum(entry.size for entry in inside.values()) > MAX_SKILL_BYTES:
        raise _Unusable(f"The skill is too large: it unpacks to over {MAX_SKILL_BYTES // MB} MB.")
    recipe = File(MAIN_FILE, inside.pop(main.removeprefix(root)).read())
    if recipe.data and not recipe.text:
        raise _Unusable(f"{MAIN_FILE} is not a text file.")
    taken = {MAIN_FILE, *inside}
    files = [_file(path, inside[path], taken) for path in sorted(inside)]
    return Folder(posixpath.basename(root.rstrip("/")), recipe.text, files, field)


def _main_file(entries: Iterable[str], wanted: str) -> str:
    """The path of the one SKILL.md. Any further ones inside its folder are its own files."""
    # Sorted so that SKILL.md wins over a skill.md beside it.
    mains = {
        posixpath.dirname(path): path
        for path in sorted(entries, reverse=True)
        if posixpath.basename(path).lower() == MAIN_FILE.lower()
    }
    if not mains:
        raise _Unusable(f"There is no {MAIN_FILE} in it. A skill is a folder with that file.")
    found = [one for one in mains if f"/{wanted}/" in f"/{one}/"] if wanted else list(mains)
    if exact := [one for one in found if wanted and wanted in (one, one.partition("/")[2])]:
        found = exact[:1]
    folders = set(found)
    outer = [one for one in found if folders.isdisjoint(_parents(one))]
    if len(outer) == 1:
        return mains[outer[0]]
    choices = sorted(outer or mains)
    shared = posixpath.commonpath(choices) if choices[1:] else posixpath.dirname(choices[0])
    names = [one.removeprefix(shared).strip("/") or "." for one in choices]
    listed = ", ".join(map(_shown, names[:MAX_LISTED])) + (", …" if names[MAX_LISTED:] else "")
    fault = f"It holds {len(outer):,} skills" if outer else f"It has no skill in {_shown(wanted)}"
    raise refusal(f"{fault}. Name the folder of one: {listed}.", "folder")


def _parents(path: str) -> list[str]:
    parts = path.split("/") if path else []
    return ["/".join(parts[:count]) for count in range(len(parts))]


def _followed(entries: dict[str, _Entry], path: str) -> _Entry:
    """A link to another file that came with the skill becomes a copy of that file."""
    if not stat.S_ISLNK((entry := entries[path]).mode):
        return entry
    target = entry.read().decode(errors="replace") if entry.size <= MAX_PATH_BYTES else "/"
    found = entries.get(posixpath.normpath(posixpath.join(posixpath.dirname(path), target)))
    if not found or stat.S_ISLNK(found.mode):
        raise _Unusable(f"{_shown(path)} is a link to a folder, or to something outside the zip.")
    return found


def _file(path: str, entry: _Entry, taken: set[str]) -> File:
    if not path.isprintable() or len(path.encode()) > MAX_PATH_BYTES:
        raise _Unusable(f"The path {_shown(path)} is too long, or holds a control character.")
    if clash := taken.intersection(_parents(path)):
        raise _Unusable(f"{_shown(clash.pop())} is both a file and a folder.")
    data = entry.read()
    # A browser and Windows lose the mode, so a first line of #! counts too.
    return File(path, data, bool(entry.mode & stat.S_IXUSR) or data.startswith(b"#!"))


def _shown(path: str) -> str:
    return storable(path[:100])

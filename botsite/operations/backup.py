"""Write a server into one encrypted ZIP file, while it runs."""

import json
import logging
import os
import shutil
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile

from django.conf import settings
from django.core.files.storage import default_storage

from botsite.operations import keys, passphrases, tables
from botsite.operations.errors import Refused
from guests.host.disk import Disk
from guests.models import Guest, GuestHost

logger = logging.getLogger(__name__)

MANIFEST, FILES, HOMES = "botsite.json", "files/", "homes/"


@dataclass
class Manifest:
    """The last member of a backup. It is empty in one that holds only homes."""

    schema: list[str] = field(default_factory=list)
    secret_key: str = ""
    vault_keys: list[str] = field(default_factory=list)


def back_up(path: Path, passphrase: str, *, homes_only: bool = False) -> None:
    manifest = Manifest()
    with (
        _new_file(path) as file,
        passphrases.encrypting(file, passphrase) as stream,
        ZipFile(stream, "w", ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        if not homes_only:
            keys.require_readable()
            manifest = Manifest(tables.schema(), settings.SECRET_KEY, settings.VAULT_KEYS)
            tables.dump_all(archive)
            # After the tables, because a file is stored before the row that names it.
            _add_files(archive)
        _add_homes(archive, Path(file.name).parent)
        archive.writestr(MANIFEST, json.dumps(asdict(manifest)))


@contextmanager
def _new_file(path: Path) -> Iterator[IO[bytes]]:
    """The file is its owner's alone, and takes an older one's place only when it is whole."""
    path = path.resolve()
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise Refused(f"{path} must name a file, in a folder that exists.")
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".botsite-") as folder:
        draft = Path(folder, "draft")
        draft.touch(0o600)
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)


def _add(archive: ZipFile, name: str, source: IO[bytes]) -> None:
    with archive.open(name, "w", force_zip64=True) as member:
        shutil.copyfileobj(source, member)


def _add_files(archive: ZipFile) -> None:
    for name in sorted(tables.stored_files()):
        try:
            with default_storage.open(name) as file:
                _add(archive, FILES + name, file)
        except FileNotFoundError:
            logger.warning("%s is gone from storage, and is not in the backup", name)


def _add_homes(archive: ZipFile, scratch: Path) -> None:
    # By the rows, because the disk keeps an old copy of any home that was moved away.
    for name in Guest.objects.filter(host=settings.GUEST_HOST_NAME).values_list("disk", flat=True):
        if (disk := Disk(name)).folder.exists():
            with tempfile.TemporaryFile(dir=scratch) as packed:
                # Packing takes a sandbox. Where none can start, homes are empty, and need none.
                if _is_empty(disk):
                    tarfile.open(fileobj=packed, mode="w:gz").close()
                else:
                    disk.copy_to(packed)
                packed.seek(0)
                _add(archive, f"{HOMES}{name}.tar.gz", packed)


def _is_empty(disk: Disk) -> bool:
    try:
        return not disk.archive.exists() and not any(disk.home.iterdir())
    except PermissionError:  # A guest may lock its own home.
        return False


def other_hosts() -> list[str]:
    """Return the guest hosts whose homes a backup on this machine lacks."""
    hosts = GuestHost.objects.exclude(guests=None).exclude(name=settings.GUEST_HOST_NAME)
    return sorted(hosts.values_list("name", flat=True))

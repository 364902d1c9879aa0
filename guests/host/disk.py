"""A sandbox's folder on its host.

A guest decides what is in there, links included. So nothing here opens what a guest made: tar and
find run confined, and chown, chmod and rm follow no link below the folder that they are given.
"""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
from uuid import UUID

from django.conf import settings

from guests.errors import GuestError
from guests.host.confinement import LAUNCHER_ENV, confined, guest_uid
from guests.jobs import SANDBOX_FOLDER
from guests.models import SANDBOX_HOME

# Not du, for which a million empty files, or a million links to one, take no room.
COUNT_BLOCKS = f"""
find {SANDBOX_HOME} {SANDBOX_FOLDER} -printf '%n %i %b\\n' 2> /dev/null | awk -v least=8 '
    {{ blocks += (($1 > 1 && seen[$2]++) || $3 < least) ? least : $3 }}
    END {{ printf "%.0f", blocks }}'
"""
# From tar, unlike from bubblewrap, 1 only means that a file changed while it was read.
TAR = ["sh", "-c", 'tar "$@" || [ $? = 1 ]', "sh"]
STRIP_RECORDS = f"""
cd {SANDBOX_FOLDER} &&
find . -mindepth 1 -regextype egrep ! -regex '[.]/jobs(/[0-9a-f]{{32}}(/output|/stop)?)?' -delete &&
find . -type f -exec truncate --size=0 {{}} +
"""


class Disk:
    def __init__(self, name: UUID) -> None:
        self.folder = settings.HOME / "guests" / str(name)
        self.home = self.folder / "home"
        self.skills = self.folder / "skills"
        # While this exists it is the truth, and the home is a leftover of a crash.
        self.archive = self.folder / "home.tar.gz"

    def prepare(self) -> None:
        """Make it ready to mount, whether it is new, archived or restored from a backup."""
        if self.archive.exists():
            self._unpack()
        self._make_folders()

    def prepare_if_archived(self) -> None:
        """Unlike `prepare`, this changes no rights in a home that a running guest may have set."""
        if self.archive.exists() or not self.home.exists():
            self.prepare()

    def pack(self) -> None:
        if not self.archive.exists():
            self._make_folders()
            with self._new_archive() as file:
                self.copy_to(file)
        _remove(self.home)

    def copy_to(self, file: IO[bytes]) -> None:
        """Write the home, packed, to an empty file. The guest may be running."""
        if self.archive.exists():
            with self.archive.open("rb") as archive:
                shutil.copyfileobj(archive, file)
        else:
            self._tar("--create", "--sparse", "--format=posix", ".", stdout=file)

    def replace_with(self, packed: IO[bytes]) -> None:
        """Take what `copy_to` wrote. The next start unpacks it."""
        self.remove()
        self._make_folders()
        with self._new_archive() as file:
            shutil.copyfileobj(packed, file)

    def used_bytes(self) -> int:
        with os.fdopen(os.memfd_create("blocks"), "w+b") as blocks:
            self._run_inside(["sh", "-c", COUNT_BLOCKS], stdout=blocks)
            blocks.seek(0)
            return int(blocks.read()) * 512

    def strip_records(self) -> None:
        """Leave of the commands' records only the marks that keep each from running again."""
        self._run_inside(["sh", "-c", STRIP_RECORDS])

    def remove(self) -> None:
        _remove(self.folder)

    def _inside(self, program: list[str]) -> list[str]:
        """The command that runs a program in the home, where it sees only what the guest does."""
        # Root of its own namespace, so that a file whose owner may not read it is read too.
        powers = ["--cap-add", "CAP_DAC_OVERRIDE"]
        return [*confined(self.folder, uid=0), *powers, "env", "-C", SANDBOX_HOME, *program]

    def _run_inside(self, program: list[str], **streams: IO[bytes]) -> None:
        _run(self._inside(program), **streams)

    @contextmanager
    def reading(self, program: list[str], given: bytes = b"") -> Iterator[IO[bytes]]:
        """Run a program inside, with `given` as its input, and read its output as it comes."""
        with os.fdopen(os.memfd_create("input"), "w+b") as source:
            source.write(given)
            source.seek(0)
            with _running(self._inside(program), source, subprocess.PIPE) as process:
                assert process.stdout
                yield process.stdout
                process.stdout.read()

    @contextmanager
    def writing(self, program: list[str]) -> Iterator[IO[bytes]]:
        """Run a program inside, and write its input."""
        with _running(self._inside(program), subprocess.PIPE, subprocess.DEVNULL) as process:
            assert process.stdin
            # If it has given up, its own complaint says more.
            with suppress(BrokenPipeError), process.stdin:
                yield process.stdin

    def sync(self) -> None:
        _run(["sync", "--file-system", str(self.folder)])

    @contextmanager
    def _new_archive(self) -> Iterator[IO[bytes]]:
        draft = self.archive.with_suffix(".draft")
        try:
            with draft.open("wb") as file:
                draft.chmod(0o600)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.archive)
        finally:
            draft.unlink(missing_ok=True)

    def _unpack(self) -> None:
        _remove(self.home)
        self._make_folders()
        with self.archive.open("rb") as archive:
            self._tar("--extract", "--same-permissions", "--no-same-owner", stdin=archive)
        self.sync()
        self.archive.unlink()

    def _make_folders(self) -> None:
        for folder in (self.folder.parent, self.folder):
            folder.mkdir(exist_ok=True)
            folder.chmod(0o711)
        for folder in (self.home, self.folder / "state", self.skills):
            folder.mkdir(0o700, exist_ok=True)
            folder.chmod(0o700)
            if folder.stat().st_uid != guest_uid():
                _run(["chown", "-RhP", f"{guest_uid()}:{guest_uid()}", str(folder)])

    def _tar(self, *arguments: str, **streams: IO[bytes]) -> None:
        self._run_inside([*TAR, "--gzip", "--file=-", *arguments], **streams)


def _remove(folder: Path) -> None:
    if folder.exists():
        _run(["chmod", "-R", "u+rwX", str(folder)])
        _run(["rm", "-rf", str(folder)])


def _run(
    command: list[str], stdin: IO[bytes] | None = None, stdout: IO[bytes] | None = None
) -> None:
    with _running(command, stdin or subprocess.DEVNULL, stdout or subprocess.DEVNULL):
        pass


@contextmanager
def _running(
    command: list[str], stdin: IO[bytes] | int, stdout: IO[bytes] | int
) -> Iterator[subprocess.Popen[bytes]]:
    """Leaving waits for the command and raises if it failed. An exception kills it."""
    with os.fdopen(os.memfd_create("complaints"), "w+b") as complaints:
        with subprocess.Popen(
            command, stdin=stdin, stdout=stdout, stderr=complaints, env=LAUNCHER_ENV, cwd="/"
        ) as process:
            try:
                yield process
            except BaseException:
                process.kill()
                raise
        if process.returncode:
            complaints.seek(max(0, complaints.seek(0, os.SEEK_END) - 300))
            complaint = complaints.read().decode(errors="replace").strip()
            raise GuestError(f"The computer's files could not be put in order: {complaint}")

"""What a running sandbox holds, as the kernel tells it. The guest has no say in any of it."""

import os
import re
import stat
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from guests.jobs import MARK

KB = 1024
# What the kernel may spend on each of these, rounded up.
INODE_BYTES, MAPPING_BYTES, DESCRIPTOR_BYTES = KB, 256, 8 * KB
SOCKET_BYTES = 256 * KB
MESSAGE_BYTES = SEMAPHORE_BYTES = 64
# A file counts for a block even if it is empty, since a disk has only so many inodes.
MIN_FILE_BYTES = 4 * KB
MAX_DESCRIPTORS_READ = 200_000
GONE = FileNotFoundError, ProcessLookupError
MARKED = re.compile(rb"(?:^|\0)%b=([^\0]*)" % MARK.encode())


@dataclass
class Holdings:
    # The size of each file that has no name but is open or mapped, by its device and inode.
    # Shared memory and memfds are such files.
    unnamed: dict[tuple[int, int], int] = field(default_factory=dict)
    # The inodes of named files on disk that can be written through memory.
    mapped_for_writing: set[int] = field(default_factory=set)
    kernel_bytes: int = 0
    descriptors_read: int = 0
    # It also holds something whose size cannot be read, such as a file in transit in a socket.
    is_partial: bool = False

    def unnamed_bytes(self, device: int) -> int:
        return sum(size for (on, _), size in self.unnamed.items() if on == device)

    def note(self, status: os.stat_result) -> None:
        if status.st_nlink == 0:
            self.unnamed[status.st_dev, status.st_ino] = max(status.st_blocks * 512, MIN_FILE_BYTES)


class Census:
    """Reads through descriptors that the sandbox's first process opened before any other ran."""

    def __init__(self, descriptors: list[int]) -> None:
        """They are those of `guests.agent.init.MEASURED`, in that order."""
        self._descriptors = descriptors
        proc, self._segments, self._queues, self._semaphores, *self._tmpfs = descriptors
        self._proc = Path(f"/proc/self/fd/{proc}")

    def close(self) -> None:
        for descriptor in self._descriptors:
            os.close(descriptor)

    def private_bytes(self, *, exactly: bool) -> int:
        """The processes' own memory. The quick count has what a fork shares once for each."""
        total = 0
        for thread, *_ in self._processes():
            with suppress(*GONE):
                status = read_sizes(thread / "status")
                own = status.get("RssAnon", 0) + status.get("VmSwap", 0)
                if exactly:
                    with suppress(PermissionError, KeyError):
                        shares = read_sizes(thread / "smaps_rollup")
                        own = shares["Pss_Anon"] + shares["SwapPss"]
                total += own + status.get("VmPTE", 0)
        return total

    def temporary_bytes(self) -> int:
        """Its tmpfs folders and System V objects, which outlive the processes that made them."""
        total = 0
        for usage in map(os.fstatvfs, self._tmpfs):
            total += (usage.f_blocks - usage.f_bfree) * usage.f_frsize
            total += (usage.f_files - usage.f_ffree) * INODE_BYTES
        return (
            total
            + _sum_of_columns(self._segments, rss=1, swap=1)
            + _sum_of_columns(self._queues, cbytes=1, qnum=MESSAGE_BYTES)
            + _sum_of_columns(self._semaphores, nsems=SEMAPHORE_BYTES)
        )

    def holdings(self) -> Holdings:
        found = Holdings()
        for threads in self._processes():
            try:
                # A thread may have descriptors of its own, but most share their process's.
                found.kernel_bytes += max(_read_descriptors(thread, found) for thread in threads)
            except PermissionError:
                found.is_partial = True
            self._read_mappings(threads[0], found)
        return found

    def mapped_for_writing(self) -> set[int]:
        found = Holdings()
        for thread, *_ in self._processes():
            self._read_mappings(thread, found)
        return found.mapped_for_writing

    def written_by_commands(self) -> dict[bytes, int]:
        """How many bytes the living processes of each command have written, to anything."""
        written = Counter[bytes]()
        for thread, *_ in self._processes():
            with suppress(*GONE, PermissionError):
                if mark := MARKED.search((thread / "environ").read_bytes()):
                    counts = dict(map(str.split, (thread / "io").read_text().splitlines()))
                    written[mark[1]] += int(counts["wchar:"])
        return dict(written)

    def _processes(self) -> Iterator[list[Path]]:
        """The threads of each process but the first, which is ours."""
        for process in self._proc.iterdir():
            if process.name.isdigit() and process.name != "1":
                with suppress(*GONE):
                    threads = [self._proc / task.name for task in (process / "task").iterdir()]
                    # A main thread that has ended shows nothing, while the others run on.
                    if "RssAnon" not in read_sizes(process / "status"):
                        threads = threads[1:]
                    if threads:
                        yield threads

    def _read_mappings(self, thread: Path, found: Holdings) -> None:
        tmpfs_devices = {os.fstat(folder).st_dev for folder in self._tmpfs}
        try:
            lines = (thread / "maps").read_bytes().split(b"\n")[:-1]
        except GONE:
            return
        except PermissionError:
            found.is_partial = True
            return
        found.kernel_bytes += len(lines) * MAPPING_BYTES
        for line in lines:
            span, rights, _, numbers, inode, *name = line.split(maxsplit=5)
            is_named = not line.endswith(b" (deleted)")
            if is_named and rights[1::2] != b"ws":
                continue
            device = os.makedev(*(int(number, 16) for number in numbers.split(b":")))
            if is_named:
                if device not in tmpfs_devices:
                    found.mapped_for_writing.add(int(inode))
                continue
            is_counted = device in tmpfs_devices or name[0].startswith(b"/SYSV")
            if not is_counted and (device, int(inode)) not in found.unnamed:
                start, end = (int(address, 16) for address in span.split(b"-"))
                try:
                    with suppress(*GONE):
                        found.note((thread / "map_files" / f"{start:x}-{end:x}").stat())
                except PermissionError:  # Only root may look there.
                    found.is_partial = True


class Unexplained:
    """Estimates what a guest holds out of sight, from the whole machine's use of a resource.

    While a guest's holdings are partial, it is charged with all growth that no guest's measure
    explains. `ledger` has the last measure of each guest.
    """

    def __init__(self, ledger: dict[object, int], guest: object) -> None:
        self._ledger, self._guest = ledger, guest
        self._baseline: int | None = None

    def charge(self, machine_bytes: int, measured_bytes: int, is_partial: bool) -> int:
        self._ledger[self._guest] = measured_bytes
        unexplained = machine_bytes - sum(dict(self._ledger).values())
        if self._baseline is None or not is_partial:
            self._baseline = unexplained
        return max(0, unexplained - self._baseline)


def read_sizes(file: Path) -> dict[str, int]:
    """The lines of a file under /proc that give a size, in bytes."""
    lines = re.findall(rb"^(\w+):\s+(\d+) kB$", file.read_bytes(), re.MULTILINE)
    return {name.decode(): int(size) * KB for name, size in lines}


def _read_descriptors(thread: Path, found: Holdings) -> int:
    """Note the thread's unnamed files. Return what its descriptors may cost the kernel."""
    cost = 0
    with suppress(*GONE), os.scandir(thread / "fd") as descriptors:
        for descriptor in descriptors:
            cost += DESCRIPTOR_BYTES
            found.descriptors_read += 1
            if found.descriptors_read > MAX_DESCRIPTORS_READ:
                found.is_partial = True
                break
            with suppress(*GONE):
                found.note(status := descriptor.stat())
                if stat.S_ISSOCK(status.st_mode):
                    cost += SOCKET_BYTES
                    details = (thread / "fdinfo" / descriptor.name).read_bytes()
                    found.is_partial |= bool(re.search(rb"scm_fds:\s+[1-9]", details))
    return cost


def _sum_of_columns(table: int, **weights: int) -> int:
    with open(table, closefd=False) as file:
        file.seek(0)
        heading, *rows = map(str.split, file)
    return sum(int(row[heading.index(name)]) * weights[name] for row in rows for name in weights)

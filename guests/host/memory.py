"""A limit on a whole sandbox's memory where there are no cgroups. It is kept by measuring."""

import os
import time
from functools import cache
from pathlib import Path

from django.conf import settings

from guests.host.census import Census, Unexplained, read_sizes
from guests.host.quota import MB

LOOK_SECONDS = 0.1
# What others free can hide a guest's growth from the machine's count.
MEASURE_SECONDS = 10
MEMINFO = Path("/proc/meminfo")
# Not MemAvailable, which lags behind by hundreds of MB that processors keep at hand.
IN_USE = "AnonPages", "Shmem", "Slab", "PageTables"

_shared_bytes: dict[object, int] = {}


class MemoryLimit:
    """A look is cheap. A measurement follows only once the guest may have used up its room."""

    def __init__(self, census: Census) -> None:
        self._census = census
        self._unexplained = Unexplained(_shared_bytes, self)
        self._in_use = self._room = 0
        self._due_at = 0.0

    def close(self) -> None:
        _shared_bytes.pop(self, None)

    def is_broken(self) -> bool:
        sizes = read_sizes(MEMINFO)
        in_use = sum(sizes[name] for name in IN_USE)
        self._room -= max(0, in_use - self._in_use)
        self._in_use = in_use
        if self._room > 0 and time.monotonic() < self._due_at:
            return False
        self._due_at = time.monotonic() + MEASURE_SECONDS
        # Twice, because a process that is starting another briefly counts double.
        return self._measure(exactly=False) and self._measure(exactly=True)

    def _measure(self, *, exactly: bool) -> bool:
        """Whether it is over the limit. The slow part is left out if the rest is enough."""
        room = settings.GUEST_MEMORY_MB * MB - self._census.private_bytes(exactly=exactly)
        if room >= 0:
            machine, holdings = read_sizes(MEMINFO)["Shmem"], self._census.holdings()
            shared = self._census.temporary_bytes() + holdings.unnamed_bytes(_memory_device())
            room -= shared + holdings.kernel_bytes
            room -= self._unexplained.charge(machine, shared, holdings.is_partial)
        # Half, since the machine's count leaves some kinds out.
        self._room = room // 2
        return room < 0


@cache
def _memory_device() -> int:
    """The device of memfds and of shared memory that is in no folder."""
    with os.fdopen(os.memfd_create("probe")) as probe:
        return os.fstat(probe.fileno()).st_dev

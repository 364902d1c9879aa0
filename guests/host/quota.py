"""A limit on a sandbox's files. It is kept by measuring, since a kernel's quota takes root."""

import math
import os
import time
from collections import Counter

from django.conf import settings

from guests.host.census import MIN_FILE_BYTES, Census, Holdings, Unexplained
from guests.host.disk import Disk
from guests.models import Guest

LOOK_SECONDS = 0.5
# Others' deletions at the same moment can hide a guest's growth from the count of free space.
MEASURE_SECONDS = 300
# A guest that is over its limit needs some room to run the commands that delete files.
SLACK_MB = 50
MB = 2**20

# What each guest's files, and each store of snapshots, are known to take of this host's disk.
known_bytes: Counter[object] = Counter()


class Quota:
    """One boot's limit. The guest's row has how far over it was when it was last stopped."""

    def __init__(self, guest: Guest, census: Census) -> None:
        self.excess_mb, self.sent_mb = guest.excess_mb, guest.sent_mb
        self.used_mb = guest.used_mb
        self._disk, self._census = Disk(guest.disk), census
        self._unexplained = Unexplained(known_bytes, guest.disk)
        self._filled_mb = self._moved_mb = self._room_mb = 0
        self._measured_at = self._rested_at = -math.inf

    def is_broken(self) -> bool:
        """Whether the files have passed the limit, or were past it and have grown further."""
        began, usage = time.monotonic(), os.statvfs(self._disk.folder)
        machine_bytes = (usage.f_blocks - usage.f_bfree) * usage.f_frsize
        inode_bytes = (usage.f_files - usage.f_ffree) * MIN_FILE_BYTES
        filled_mb = (machine_bytes + inode_bytes) // MB + self.sent_mb
        # Each look's change is added up, so that a deletion does not cancel growth that follows it.
        self._moved_mb += abs(filled_mb - self._filled_mb)
        self._filled_mb = filled_mb
        # One that is over its limit waits for the news that it is not.
        is_due = self.excess_mb or began > self._measured_at + MEASURE_SECONDS
        if began < self._rested_at:
            return False
        if not is_due and self._moved_mb <= self._room_mb // 2:
            return False
        holdings = self._census.holdings()
        used = self._measure(holdings)
        hidden_mb = self._unexplained.charge(machine_bytes, used, holdings.is_partial) // MB
        allowed_mb = self.excess_mb + SLACK_MB if self.excess_mb else 0
        self._moved_mb, self._room_mb = 0, allowed_mb - self._over_mb - hidden_mb
        self.excess_mb = min(self.excess_mb, max(self._over_mb, 0))
        # A home of many files takes long to measure, and gets a fifth of a core at most.
        self._measured_at, self._rested_at = began, began + 5 * (time.monotonic() - began)
        return self._room_mb < 0

    def measure_at_rest(self) -> None:
        """Once its programs have ended, what they held open no longer counts."""
        self._measure(Holdings())
        self.excess_mb = max(self._over_mb, 0)

    def _measure(self, holdings: Holdings) -> int:
        used = self._disk.used_bytes() + holdings.unnamed_bytes(self._disk.home.stat().st_dev)
        self.used_mb = math.ceil(used / MB)
        return used

    @property
    def _over_mb(self) -> int:
        return int(self.used_mb + self.sent_mb - settings.GUEST_DISK_MB)

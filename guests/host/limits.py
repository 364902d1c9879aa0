"""Ends a sandbox that passes its limit on memory or on files. Its warden then starts it again."""

import logging
import time
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.db import DatabaseError, connection
from django.utils import timezone

from guests.errors import GuestError
from guests.host import memory, quota
from guests.host.disk import Disk
from guests.host.sandbox import Sandbox
from guests.models import Guest
from guests.signals import limit_passed

logger = logging.getLogger(__name__)

RETRY_SECONDS = 1


class Limits:
    """Each limit has a thread, so that a slow count of files does not leave memory unwatched."""

    def __init__(self, guest: Guest, sandbox: Sandbox) -> None:
        self._guest, self._sandbox = guest, sandbox
        self._memory = memory.MemoryLimit(sandbox.census)
        self.quota = quota.Quota(guest, sandbox.census)
        sandbox.watch(lambda: self._repeat(self._keep_quota, quota.LOOK_SECONDS))
        if not sandbox.has_cgroup:
            sandbox.watch(self._watch_memory)

    def _repeat(self, keep: Callable[[], None], seconds: float) -> None:
        while self._sandbox.is_alive:
            try:
                keep()
            except (GuestError, OSError, DatabaseError) as error:
                logger.error("A limit of guest %s could not be kept: %s", self._guest.id, error)
                time.sleep(RETRY_SECONDS)
            connection.close()
            self._sandbox.stopped.wait(seconds)

    def _watch_memory(self) -> None:
        self._repeat(self._keep_memory, memory.LOOK_SECONDS)
        self._memory.close()

    def _keep_memory(self) -> None:
        if self._memory.is_broken():
            self._sandbox.kill()
            self._record(out_of_memory_at=timezone.now())
            self._report(f"its programs used more than {settings.GUEST_MEMORY_MB:,} MB of memory")

    def _keep_quota(self) -> None:
        guest, files = self._guest, self.quota
        if files.is_broken():
            self._sandbox.kill()
            # Restarts alone would let it grow a little with each one, without end.
            if grew_again := bool(files.excess_mb):
                Disk(guest.disk).strip_records()
            files.measure_at_rest()
            self._record_files(may_only_delete=grew_again and bool(files.excess_mb))
            self._report(f"its files took more than {settings.GUEST_DISK_MB:,} MB")
        elif guest.may_only_delete and not files.excess_mb:
            self._sandbox.kill()  # Only a new start lets it write again.
            self._record_files(may_only_delete=False)
        elif (guest.used_mb, guest.excess_mb) != (files.used_mb, files.excess_mb):
            self._record_files()

    def _record_files(self, **more: Any) -> None:
        self._record(used_mb=self.quota.used_mb, excess_mb=self.quota.excess_mb, **more)

    def _record(self, **fields: Any) -> None:
        Guest.objects.filter(disk=self._guest.disk).update(**fields)
        vars(self._guest).update(fields)

    def _report(self, cause: str) -> None:
        logger.warning("Guest %s is restarted: %s", self._guest.id, cause)
        detail = f"The computer was restarted, because {cause}."
        limit_passed.send(Guest, guest_id=self._guest.id, detail=detail)

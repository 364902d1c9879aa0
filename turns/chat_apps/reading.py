"""Keep one link's reader going. All of a beat's readers share one event loop."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from django.db import Error
from django.utils import timezone

from turns.chat_apps import links, taking
from turns.chat_apps.interface import Service, ServiceError, Throttled, Unavailable, Update
from turns.chat_apps.threads import in_thread
from turns.models import ChatLink

logger = logging.getLogger(__name__)

MAX_WAIT_SECONDS = 30
# A connection can be dead for a while before that shows.
OVERLAP = timedelta(minutes=5)
# Less than the time for which updates are kept, so that none is taken twice.
MAX_CATCH_UP = timedelta(days=28)
# An outage that lasts this long is worth telling the owner of.
ALERT_SECONDS = 600

State = ChatLink.State


class Reader:
    """It is the inlet of its service."""

    def __init__(self, link: ChatLink, service: Service, wake: Callable[[], None]) -> None:
        self.link, self.service, self.wake = link, service, wake
        self.is_connected = False
        self.failures, self.failing_since = 0, time.monotonic()

    async def run(self) -> None:
        while True:
            try:
                await self.service.read(self)
            except Exception as error:
                await self._recover_from(error)

    async def store(self, updates: Sequence[Update]) -> None:
        if updates:
            await in_thread(taking.store, self.link, updates)
            self.wake()

    async def connected(self, warning: str = "") -> None:
        if not self.is_connected:
            await in_thread(links.report, self.link, State.CONNECTED, warning)
            self.is_connected, self.failures = True, 0

    async def missed(self) -> tuple[datetime, list[str]]:
        self.is_connected = False  # So that `read_until` stays where it is until it has caught up.
        return await in_thread(self._missed)

    def _missed(self) -> tuple[datetime, list[str]]:
        link = ChatLink.objects.only("started_at", "read_until").get(pk=self.link.pk)
        since = max(link.started_at, link.read_until - OVERLAP, timezone.now() - MAX_CATCH_UP)
        return since, list(link.chats.filter(pairing=None).values_list("address", flat=True))

    async def _recover_from(self, error: Exception) -> None:
        self.is_connected = False
        if not self.failures:
            self.failing_since = time.monotonic()
        seconds: float = min(2 ** min(self.failures, 10), MAX_WAIT_SECONDS)
        self.failures += 1
        if isinstance(error, Error | ChatLink.DoesNotExist):
            logger.warning("The database failed the reader of %s: %s", self.link, error)
            await asyncio.sleep(1)
            return
        if not isinstance(error, ServiceError):
            logger.error("The reader of %s failed", self.link, exc_info=error)
            error = ServiceError("Botsite hit a fault of its own. Its log has more.")
        with suppress(Error):
            await in_thread(self._report, error)
        await asyncio.sleep(error.seconds if isinstance(error, Throttled) else seconds)

    def _report(self, error: ServiceError) -> None:
        is_long = time.monotonic() - self.failing_since > ALERT_SECONDS
        alerts = is_long or not isinstance(error, Unavailable)
        links.report(self.link, State.FAILING, str(error), alerts=alerts)

"""Beat's share of the links: it leases them, and starts whatever they have to do.

An idle link costs a task on the event loop. The queries are the same few for any number of links,
and a link has a thread only while it takes or sends something, so a slow one holds up no other.
"""

import asyncio
import logging
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import connection
from django.db.models import F
from django.utils import timezone

from policy.plumbing.loop import shared_loop
from policy.plumbing.outages import DATABASE_ERRORS
from policy.plumbing.threads import start_once
from policy.plumbing.waiting import release_connection
from turns.chat_apps import routing, sending, taking
from turns.chat_apps.interface import ServiceError
from turns.chat_apps.reading import Reader
from turns.chat_apps.services import service_of
from turns.models import ChatLink, ChatUpdate, Turn

logger = logging.getLogger(__name__)

# How often it looks for events.
BUSY_TICK_SECONDS = 0.08
IDLE_TICK_SECONDS = 0.25
# It stays busy for this long after anything has happened.
BUSY_SECONDS = 2
# How often it looks for what has come due by itself, such as a retry.
DUE_SECONDS = 1
MARK_EVERY = timedelta(minutes=1)

# A message that is being worked on: its chat's address, its thread and its id.
Spot = tuple[str, str, str]


class Line:
    """What a station keeps for a link that it holds."""

    def __init__(self, link: ChatLink, station: "Station") -> None:
        self.service, self.held = service_of(link), station.held.filter(pk=link.pk)
        self.reader = Reader(link, self.service, station.wake)
        self.sender = sending.Sender(link, self.service, station.held)
        self.reading = asyncio.run_coroutine_threadsafe(self.reader.run(), shared_loop())
        # When each message was last shown to be worked on.
        self.working: dict[Spot, float] = {}

    def signs_due(self, spots: set[Spot]) -> set[Spot]:
        stale = time.monotonic() - self.service.working_seconds
        faded = {spot for spot, shown_at in self.working.copy().items() if shown_at < stale}
        return faded | (spots ^ set(self.working))

    def show_working(self, spots: set[Spot]) -> None:
        for spot in self.signs_due(spots):
            if spot in spots:
                self.working[spot] = time.monotonic()
            else:
                del self.working[spot]
            with suppress(ServiceError):
                self.service.show_working(*spot, is_on=spot in spots)


class Station:
    def __init__(self) -> None:
        self.id = uuid.uuid4()
        self.held = ChatLink.objects.filter(holder=self.id)
        self.lines: dict[UUID, Line] = {}
        self.woken, self.stopping = threading.Event(), threading.Event()
        self.threads: dict[str, threading.Thread] = {}
        self.renewed_at = self.looked_at = self.busy_until = float("-inf")
        behind = self.held.filter(last_event__lt=F("bot__owner__account__last_event"))
        self.owners_ahead = behind.values_list("bot__owner", flat=True).distinct()

    def run(self) -> None:
        """Return when it holds no link, or is stopped. Beat starts another at its next sweep."""
        try:
            while not self.stopping.is_set() and self._tick():
                release_connection()
                is_busy = time.monotonic() < self.busy_until
                self.woken.wait(BUSY_TICK_SECONDS if is_busy else IDLE_TICK_SECONDS)
        finally:
            for line in self.lines.values():
                line.reading.cancel()

    def wake(self) -> None:
        self.busy_until = time.monotonic() + BUSY_SECONDS
        self.woken.set()

    def _tick(self) -> bool:
        was_woken, now = self.woken.is_set(), time.monotonic()
        self.woken.clear()
        try:
            if now - self.renewed_at > min(settings.LEASE_SECONDS / 4, settings.SWEEP_SECONDS):
                self._renew()
                self.renewed_at = now
            if self.lines:
                for owner_id in self.owners_ahead.all():
                    self._start(f"events-{owner_id}", self._follow, owner_id)
                if was_woken or now < self.busy_until or now - self.looked_at >= DUE_SECONDS:
                    self.looked_at = now
                    self._start_due()
        except DATABASE_ERRORS as error:
            logger.warning("The database failed the chat apps: %s", error)
            connection.close()
            self.stopping.wait(DUE_SECONDS)
            return bool(self.lines) and time.monotonic() - self.renewed_at < settings.LEASE_SECONDS
        return bool(self.lines)

    def _renew(self) -> None:
        now = timezone.now()
        lease = {"held_until": now + timedelta(seconds=settings.LEASE_SECONDS)}
        if self.lines:
            self.held.update(**lease)
        # Before the claim, so that a link that was given new tokens gets a new reader.
        kept = set(self.held.values_list("pk", flat=True)) if self.lines else set()
        for link_id in self.lines.keys() - kept:
            self.lines.pop(link_id).reading.cancel()
        # A reader that was frozen for longer than its lease has yet to find its connection dead.
        if time.monotonic() - self.renewed_at < settings.LEASE_SECONDS:
            reading = [pk for pk, line in self.lines.items() if line.reader.is_connected]
            self.held.filter(pk__in=reading, read_until__lt=now - MARK_EVERY).update(read_until=now)
        free = ChatLink.objects.filter(held_until__lte=now).exclude(state=ChatLink.State.PAUSED)
        free = free.exclude(pk__in=list(self.lines))
        if (free.exists() and free.update(holder=self.id, **lease)) or kept - self.lines.keys():
            for link in self.held.exclude(pk__in=list(self.lines)).select_related("bot"):
                self.lines[link.pk] = Line(link, self)

    def _follow(self, owner_id: int) -> None:
        if routing.follow(owner_id, self.held):
            self.woken.set()

    def _start_due(self) -> None:
        now = timezone.now()
        for link_id, line in self._lines_of(taking.waiting().filter(due_at__lte=now)):
            self._start(f"take-{link_id}", taking.take_due, line.held, line.service)
        for link_id, line in self._lines_of(sending.due()):
            self._start(f"send-{link_id}", line.sender.send_due)
        at_work = Turn.objects.filter(state__in=[Turn.State.QUEUED, Turn.State.RUNNING])
        spots: dict[UUID, set[Spot]] = {}
        updates = ChatUpdate.objects.filter(row__turn__in=at_work).exclude(chat=None)
        for one in updates.exclude(message_id="").defer("content"):
            spots.setdefault(one.link_id, set()).add((one.address, one.thread, one.message_id))
        for link_id, line in self.lines.items():
            its = spots.get(link_id, set())
            if (its or line.working) and line.signs_due(its):
                self._start(f"show-{link_id}", line.show_working, its)

    def _lines_of(self, due: Any) -> list[tuple[UUID, Line]]:
        found = set(due.values_list("link", flat=True).distinct())
        return [(link_id, self.lines[link_id]) for link_id in found & self.lines.keys()]

    def _start(self, key: str, work: Callable[..., None], *arguments: Any) -> None:
        self.threads = {name: one for name, one in self.threads.items() if one.is_alive()}
        # Not by station, so that a new one waits for what its predecessor is still sending.
        self.threads[key] = start_once(f"chat-{key}", work, *arguments)

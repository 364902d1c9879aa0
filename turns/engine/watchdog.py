"""One thread in each worker process, which renews its leases and notices those it has lost."""

import logging
import multiprocessing
import time
from dataclasses import dataclass
from uuid import UUID

from django.conf import settings
from django.db import Error, connection, transaction
from django.utils import timezone

from policy.plumbing.threads import start_once
from policy.plumbing.waiting import release_connection
from turns.models import Arrival, Cause, Turn

logger = logging.getLogger(__name__)

# Often enough that a cancel takes effect well within two seconds.
POLL_SECONDS = 0.25
# Several beats to a lease, so that one slow write does not cost a live worker its turn.
BEATS_TO_A_LEASE = 4

# Shared memory, because under prefork the signal reaches the parent and the children do the work.
draining = multiprocessing.RawValue("b", 0)


@dataclass(eq=False)
class Hold:
    """A lease that this process holds."""

    turn_id: UUID
    epoch: int
    lost: bool = False
    # Whether a person's message waits to be read by the turn. It is looked up only if wanted.
    wants_messages: bool = False
    has_message: bool = False


_holds: set[Hold] = set()


def watch(turn_id: UUID, epoch: int) -> Hold:
    _holds.add(hold := Hold(turn_id, epoch))
    start_once("watchdog", _run)
    return hold


def forget(hold: Hold) -> None:
    _holds.discard(hold)


def _run() -> None:
    renewed = time.monotonic()
    while True:
        time.sleep(POLL_SECONDS)
        try:
            held = _still_held(_holds.copy())
            if held and time.monotonic() - renewed > settings.LEASE_SECONDS / BEATS_TO_A_LEASE:
                _renew(held)
                renewed = time.monotonic()
            release_connection()
        except Error as error:
            logger.warning("Leases could not be renewed: %s", error)
            connection.close()
        except Exception:
            logger.exception("Leases could not be renewed")


def _still_held(holds: set[Hold]) -> list[UUID]:
    turns = Turn.objects.filter(pk__in=[hold.turn_id for hold in holds])
    epochs = dict(turns.values_list("pk", "epoch"))
    listening = [hold.turn_id for hold in holds if hold.wants_messages]
    messages = Arrival.objects.filter(turn__in=listening, cause=Cause.MESSAGE)
    written_to = set(messages.values_list("turn", flat=True))
    for hold in holds:
        hold.has_message = hold.turn_id in written_to
        hold.lost = epochs.get(hold.turn_id) != hold.epoch
    return [hold.turn_id for hold in holds if not hold.lost]


@transaction.atomic
def _renew(turn_ids: list[UUID]) -> None:
    # One locked row must not hold up the others, and whoever has it locked is renewing it anyway.
    free = Turn.objects.select_for_update(skip_locked=True, no_key=True)
    mine = free.filter(pk__in=turn_ids, leased=True).values("pk")
    Turn.objects.filter(pk__in=mine).update(alive_at=timezone.now())

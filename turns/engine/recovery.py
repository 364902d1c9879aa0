"""The sweep: it finds turns that nobody is moving, and sends them the ordinary way."""

import logging
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.conf import settings
from django.db.models import F, Q
from django.utils import timezone

from policy.plumbing.outages import DATABASE_ERRORS
from turns.engine import broker, transitions
from turns.engine.ending import end_turn
from turns.events.lock import owner_lock
from turns.events.log import note_activity
from turns.models import StopReason, Turn

logger = logging.getLogger(__name__)

# A turn that keeps killing its workers is given up. It gets two strikes if it was the only turn
# that a worker lost, and one if another may be to blame.
MAX_STRIKES = 10
# From here on, turns that are lost together go on at different times.
STRIKES_BEFORE_PARTING = 3
KILLS_WORKERS = "Workers kept dying at the same step of this turn, so it was given up."


_database_was_down = threading.Event()


def recover_turns() -> None:
    lease = timedelta(seconds=settings.LEASE_SECONDS)
    try:
        # No worker could renew a lease during an outage, so they get until the next sweep.
        if not _database_was_down.is_set():
            _check_leases(lease)
        _resend(lease)
    except DATABASE_ERRORS:
        _database_was_down.set()
        raise
    _database_was_down.clear()


def _check_leases(lease: timedelta) -> None:
    running = Turn.objects.filter(state=Turn.State.RUNNING, leased=True).select_related("bot")
    silent = list(running.filter(alive_at__lt=timezone.now() - lease))
    alone = len(silent) == 1 and not _has_other_suspects(silent[0], lease)
    for turn in silent:
        with _isolated(turn):
            _take_back(turn, lease, alone=alone)
    # The watchdog renews these, but their step hangs somewhere that does not check the deadline.
    for turn in running.filter(alive_at__gt=F("deadline_at") + lease):
        with _isolated(turn):
            end_turn(turn, StopReason.DEADLINE)


@contextmanager
def _isolated(turn: Turn) -> Iterator[None]:
    """One turn that cannot be recovered must not hold up the others."""
    try:
        yield
    except DATABASE_ERRORS:
        raise
    except Exception:
        logger.exception("Turn %s could not be recovered", turn.pk, extra={"turn": turn.pk})


def _has_other_suspects(turn: Turn, lease: timedelta) -> bool:
    """One worker's leases can run out in different sweeps: the last one, this one and the next."""
    suspect = Q(strikes__gt=0) | Q(leased=True, alive_at__lt=timezone.now() - lease / 2)
    return Turn.objects.filter(suspect, state=Turn.State.RUNNING).exclude(pk=turn.pk).exists()


def _take_back(turn: Turn, lease: timedelta, *, alone: bool) -> None:
    strikes = turn.strikes + (2 if alone else 1)
    # Sent again at once, every bystander would die beside the culprit each time.
    parts = not alone and strikes >= STRIKES_BEFORE_PARTING
    delay = lease * random.uniform(0, strikes) if parts else timedelta()
    with owner_lock(turn.bot.owner_id):
        if not transitions.take_back(turn, strikes, delay):
            return
        logger.warning("The worker of turn %s went silent", turn.pk, extra={"turn": turn.pk})
        if strikes >= MAX_STRIKES:
            end_turn(turn, StopReason.ERROR, KILLS_WORKERS)
        else:
            note_activity(turn.bot, "recovered", "A worker went silent. Another takes over.", turn)


def _resend(interval: timedelta) -> None:
    now = timezone.now()
    moving = Turn.objects.filter(state__in=[Turn.State.QUEUED, Turn.State.RUNNING], leased=False)
    due = moving.filter(due_at__lte=now).order_by("due_at")
    for turn_id, round, phase in due.values_list("pk", "round", "phase"):
        if not broker.publish(str(turn_id), round, phase):
            return
        # When every slot is taken the first message is only slow, so copies must not pile up.
        transitions.postpone_resend(turn_id, round, phase, now + interval)

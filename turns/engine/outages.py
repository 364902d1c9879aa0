"""Waiting out an outage of the model or of file storage, or a spending cap."""

import logging
import random
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from turns.engine import transitions
from turns.engine.lease import Lease
from turns.models import Cause, Turn

logger = logging.getLogger(__name__)

FIRST_RETRY_SECONDS = 0.5
MAX_BACKOFF_SECONDS = 20
# For a turn that no person waits for. With the sweep's delay, it still tries once a minute.
UNATTENDED_PATIENCE = timedelta(days=1)
MAX_UNATTENDED_DELAY_SECONDS = 45


def retry_later(lease: Lease, why: str, after_seconds: float = 0) -> bool:
    """Set the step to be tried again, holding no worker meanwhile. False if it is time to give up.

    `why` is shown while the turn waits. `after_seconds` is the pause that the service asked for.
    """
    turn, now = lease.turn, timezone.now()
    patience_seconds = settings.MODEL_RETRY_SECONDS
    if unattended := waits_out_outages(turn):
        patience_seconds = UNATTENDED_PATIENCE.total_seconds()
        after_seconds = min(after_seconds, MAX_UNATTENDED_DELAY_SECONDS)
    left_seconds = patience_seconds - (now - (turn.failing_since or now)).total_seconds()
    backoff = min(FIRST_RETRY_SECONDS * 2 ** min(turn.retries, 10), MAX_BACKOFF_SECONDS)
    # Spread out, so that the turns of a busy server do not all come back at once.
    delay = max(after_seconds, min(backoff * random.uniform(0.7, 1), left_seconds))
    if left_seconds <= 0 or delay > left_seconds:
        return False
    logger.info("The step will be tried again in %.1f s: %s", delay, why)
    transitions.retry_step(lease, delay, f"Retrying: {why}", stop_clock=unattended)
    return True


def waits_out_outages(turn: Turn) -> bool:
    """Whether no person is waiting for this turn, or for one that is queued behind it."""
    if not turn.unattended:
        return False
    # In `think`, the next try reads the message, and begins a person's shorter wait.
    if turn.phase == Turn.Phase.ACT and turn.arrivals.filter(cause=Cause.MESSAGE).exists():
        return False
    if turn.parent_id and not turn.bot.turns.unfinished().filter(pk=turn.parent_id).exists():
        return True  # Nothing queues behind a task in the background.
    in_its_lane = turn.bot.turns.unfinished().top_level().filter(lane=turn.lane)
    return not in_its_lane.filter(unattended=False).exists()

"""Wake a worker for a turn's next step. A message holds only ids, and may be lost or repeated."""

import logging
from datetime import datetime, timedelta
from functools import partial

from celery import current_app, signature
from django.conf import settings
from django.db import transaction
from django.utils import timezone
from kombu.exceptions import OperationalError

from policy.plumbing.waiting import release_connection
from turns.models import Turn

logger = logging.getLogger(__name__)

# Redis redelivers a message that is held for long, so later steps are left to the sweep.
MAX_COUNTDOWN_SECONDS = 30


def resend_time(delay_seconds: float = 0) -> datetime:
    """Return when the sweep should send a step again, if the message sent now has not arrived."""
    grace_seconds = settings.SWEEP_SECONDS if delay_seconds <= MAX_COUNTDOWN_SECONDS else 0
    return timezone.now() + timedelta(seconds=delay_seconds + grace_seconds)


def publish_after_commit(turn: Turn) -> None:
    transaction.on_commit(partial(publish, str(turn.pk), turn.round, turn.phase))


def publish(turn_id: str, round: int, phase: str, delay_seconds: float = 0) -> bool:
    """Send a step to the workers. False if Redis is unreachable."""
    if delay_seconds > MAX_COUNTDOWN_SECONDS:
        return True
    release_connection()
    # By name, because the steps themselves publish.
    act = signature("turns.act", (turn_id, round), immutable=True)
    # This is the message that `chain(think, act).apply_async()` sends, for a third of the work.
    name, rest = ("turns.think", [act]) if phase == Turn.Phase.THINK else ("turns.act", None)
    try:
        current_app.send_task(
            name, (turn_id, round), chain=rest, countdown=delay_seconds, ignore_result=True
        )
    except OperationalError as error:
        logger.warning(
            "Redis is unreachable, so the sweep will send turn %s: %s",
            turn_id,
            error,
            extra={"turn": turn_id},
        )
        return False
    return True

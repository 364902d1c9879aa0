"""Run one step of a turn, and deal with every way that it can be stopped."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from uuid import UUID

from celery.exceptions import SoftTimeLimitExceeded
from django.db import connection

from policy.plumbing.full_disk import DISK_FULL, is_disk_full
from policy.plumbing.outages import DATABASE_ERRORS
from policy.plumbing.waiting import release_connection
from turns.base.storage import StorageDown
from turns.engine import broker, outages, transitions, warm, watchdog
from turns.engine.computer import stop_abandoned_commands
from turns.engine.ending import stop
from turns.engine.lease import Draining, Fenced, Lease, Overdue
from turns.models import StopReason, Turn

logger = logging.getLogger(__name__)

Step = Callable[[Lease], None]

# For log records.
current_turn: ContextVar[str] = ContextVar("current_turn", default="")


def run_step(step: Step, turn_id: str, round: int, phase: str) -> bool:
    """Return whether the chain's `act` should follow.

    Nothing is done if this is not the turn's next step: a message can be late or repeated.
    """
    if watchdog.draining.value:
        return False
    token = current_turn.set(turn_id)
    try:
        for loaded in _copies_of(UUID(turn_id), round, phase):
            lease = Lease(loaded)
            act_is_next = _run(step, lease)
            # Either means that a write went through. If none did, this copy was out of date.
            if lease.released or lease.hold:
                return act_is_next
    except DATABASE_ERRORS as error:
        logger.warning("The database failed, so the sweep will recover the turn: %s", error)
        connection.close()
    finally:
        release_connection()  # Now, so that it is not held while Celery publishes `act`.
        current_turn.reset(token)
    return False


def _copies_of(turn_id: UUID, round: int, phase: str) -> Iterator[warm.LoadedTurn]:
    """Yield the turn as this worker kept it, and then as it is stored."""
    kept = warm.turns.take(turn_id)
    if kept and (kept.turn.round, kept.turn.phase) == (round, phase):
        yield kept
    if stored := warm.load_turn(turn_id, round, phase):
        yield stored


def _run(step: Step, lease: Lease) -> bool:
    turn = lease.turn
    try:
        _attempt(step, lease)
    finally:
        lease.close()
    # Read now, since another thread may take the turn as soon as it is kept.
    round, phase = turn.round, turn.phase
    if lease.released and turn.state == Turn.State.RUNNING and turn.due_at:
        warm.turns.put(turn.pk, lease.loaded)
    if lease.next_step_delay is not None:
        broker.publish(str(turn.pk), round, phase, lease.next_step_delay)
    return phase == Turn.Phase.ACT


def _attempt(step: Step, lease: Lease) -> None:
    try:
        try:
            lease.check()
            step(lease)
        except (Draining, SoftTimeLimitExceeded):
            # Celery's limit is on one task. The stored deadline is the turn's, and it governs.
            lease.check()
            if not lease.released:
                transitions.release(lease)
        except StorageDown as error:
            if not outages.retry_later(lease, str(error)):
                stop(lease, StopReason.ERROR, str(error))
        return
    except Fenced:
        pass
    except Overdue:
        _stop(lease, StopReason.DEADLINE)
    except DATABASE_ERRORS:
        raise
    except Exception as error:
        logger.exception("A step failed")
        # The error's text could quote a secret, so the owner gets only its kind.
        cause = (
            f"Botsite hit a fault of its own ({type(error).__name__}). The worker's log has more."
        )
        _stop(lease, StopReason.ERROR, DISK_FULL if is_disk_full(error) else cause)
    if lease.hold:
        stop_abandoned_commands(lease.turn.bot)


def _stop(lease: Lease, reason: str, detail: str = "") -> None:
    if not lease.released:
        with suppress(Fenced):
            stop(lease, reason, detail)

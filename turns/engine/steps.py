"""Run one step of a turn, and deal with every way that it can be stopped."""

import logging
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from uuid import UUID

from celery.exceptions import SoftTimeLimitExceeded
from django.db import InterfaceError, OperationalError
from django.db.models import Exists, OuterRef, QuerySet

from policy.plumbing.waiting import release_connection
from turns.base import prepared
from turns.engine import watchdog
from turns.engine.computer import stop_abandoned_commands
from turns.engine.lease import Draining, Fenced, Lease, Overdue
from turns.models import Arrival, StopReason, Turn

logger = logging.getLogger(__name__)

# For log records.
current_turn: ContextVar[str] = ContextVar("current_turn", default="")


def _free(turn_id: UUID, round: int, phase: str) -> QuerySet[Turn]:
    free = Turn.objects.filter(pk=turn_id, round=round, phase=phase, leased=False)
    return free.exclude(due_at=None).select_related("bot__guest")


@prepared.Query
def _to_think(turn_id: UUID, round: int) -> QuerySet[Turn]:
    has_news = Exists(Arrival.objects.filter(turn=OuterRef("pk")))
    free = _free(turn_id, round, Turn.Phase.THINK.value)
    return free.select_related("context").annotate(has_news=has_news)  # type: ignore[no-redef]


@prepared.Query
def _to_act(turn_id: UUID, round: int) -> QuerySet[Turn]:
    return _free(turn_id, round, Turn.Phase.ACT.value)


def run_step(step: Callable[[Lease], None], turn_id: str, round: int, phase: str) -> None:
    find = _to_think if phase == Turn.Phase.THINK else _to_act
    if watchdog.draining.value or not (found := find(UUID(turn_id), round)):
        return
    lease, token = Lease(found[0]), current_turn.set(turn_id)
    try:
        _attempt(step, lease)
    except (OperationalError, InterfaceError) as error:
        logger.warning("The database failed, so the sweep will recover the turn: %s", error)
    finally:
        lease.close()
        release_connection()  # Celery publishes the chain's next link before it would.
        current_turn.reset(token)


def _attempt(step: Callable[[Lease], None], lease: Lease) -> None:
    try:
        try:
            lease.check()
            step(lease)
            return
        except (Draining, SoftTimeLimitExceeded):
            # Celery's limit is on one task. The stored deadline is the turn's, and it governs.
            lease.check()
            if not lease.released:
                with lease.hand_on():
                    return
    except Fenced:
        pass
    except Overdue:
        _end(lease, StopReason.DEADLINE)
    except (OperationalError, InterfaceError):
        raise
    except Exception as error:
        logger.exception("A step failed")
        # The error's text could quote a secret, so the owner gets only its kind.
        cause = (
            f"Botsite hit a fault of its own ({type(error).__name__}). The worker's log has more."
        )
        _end(lease, StopReason.ERROR, cause)
    if lease.hold:
        stop_abandoned_commands(lease.turn.bot)


def _end(lease: Lease, reason: str, detail: str = "") -> None:
    if not lease.released:
        with suppress(Fenced):
            lease.end(reason, detail)

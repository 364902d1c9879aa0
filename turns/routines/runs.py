"""Firing routines. A slot's run, its turn and the next slot commit together, so it fires once."""

import logging
from datetime import datetime, timedelta
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from policy.plumbing.outages import DATABASE_ERRORS
from turns.base import prompts
from turns.base.errors import Conflict
from turns.base.text import quoted
from turns.calls import results
from turns.calls.tool import Result
from turns.engine import queueing
from turns.engine.ending import end_turn
from turns.events.lock import owner_lock
from turns.events.outbox import alert
from turns.models import Approval, Cause, Routine, Row, Run, StopReason, Turn
from turns.routines import schedule

logger = logging.getLogger(__name__)

LATE = timedelta(minutes=5)


def fire_due() -> None:
    due = _due().order_by("next_run_at").values_list("pk", "bot__owner_id")
    for routine_id, owner_id in list(due):
        try:
            _fire_if_due(routine_id, owner_id)
        except DATABASE_ERRORS:
            raise
        except Exception:
            # It stays first in line, and must not keep every other routine from firing.
            logger.exception("Routine %s could not be fired", routine_id)


def _due() -> QuerySet[Routine]:
    due = Routine.objects.filter(next_run_at__lte=timezone.now(), paused=False)
    return due.filter(bot__owner__is_active=True)


def _fire_if_due(routine_id: UUID, owner_id: int) -> None:
    with owner_lock(owner_id):
        # Another beat may have fired it, or its owner changed it, since the list was read.
        routine = _due().select_related("bot").filter(pk=routine_id).first()
        if routine is None or (slot := routine.next_run_at) is None:
            return
        # A slot can come round twice if the server's clock is put back.
        if not routine.runs.filter(slot=slot).exists():
            _fire(routine, slot, origin=routine.origin)
        # Counted from now, so that the slots of an outage collapse into this run.
        routine.change(next_run_at=schedule.next_slot(routine, timezone.now()), origin=None)


def run_now(routine: Routine, *, by: User) -> Run:
    """Run it, paused or not, and leave its schedule as it is."""
    with owner_lock(routine.bot.owner_id):
        routine.refresh_from_db()
        return _fire(routine, timezone.now(), by=by)


def run_from_hook(routine: Routine, body: str) -> Run:
    with owner_lock(routine.bot.owner_id):
        routine.refresh_from_db()
        if routine.paused:
            raise Conflict("This routine is paused.")
        return _fire(routine, timezone.now(), body=body)


def _fire(
    routine: Routine,
    slot: datetime,
    *,
    origin: UUID | None = None,
    body: str = "",
    by: User | None = None,
) -> Run:
    going = routine.bot.turns.unfinished().annotate(head=Coalesce("parent", "pk")).values("head")
    if previous := routine.runs.filter(turn__in=going).first():
        return _skip(routine, slot, previous)
    # Masked, and set aside if it is long, as a tool's result would be.
    posted = results.prepare(routine.bot, Result(body)).text if body.strip() else ""
    text = prompts.render(
        "routine",
        routine=routine,
        missed=schedule.on_its_clock(routine, slot) if timezone.now() - slot > LATE else "",
        posted=quoted(posted),
    )
    seconds = routine.minutes and routine.minutes * 60
    turn = queueing.start_turn(
        routine.bot, Cause.ROUTINE, text, origin=origin, seconds=seconds, by=by
    )
    return routine.runs.create(slot=slot, state=Run.State.STARTED, turn=turn)


def _skip(routine: Routine, slot: datetime, previous: Run) -> Run:
    detail = f"Its previous run {_obstacle(previous)}."
    if not previous.reported:
        previous.change(reported=True)
        told = f"The routine {routine.name} was skipped. {detail} It is skipped until that ends."
        alert(routine.bot, "routine_skipped", told, previous.turn)
    return routine.runs.create(slot=slot, state=Run.State.SKIPPED, detail=detail)


def _obstacle(run: Run) -> str:
    turns = run.routine.bot.turns.unfinished()
    if run.turn and run.turn.state == Turn.State.QUEUED:
        ahead = turns.top_level().exclude(state=Turn.State.QUEUED).first()
        if ahead is None:
            return "is waiting for a worker"
        return f"is queued behind a turn that {_wait_of(_with_children(ahead.pk))}"
    return _wait_of(_with_children(run.turn_id))


def _with_children(turn_id: UUID | None) -> QuerySet[Turn]:
    return Turn.objects.unfinished().filter(Q(pk=turn_id) | Q(parent=turn_id))


def _wait_of(turns: QuerySet[Turn]) -> str:
    if approval := Approval.objects.pending().filter(turn__in=turns).first():
        return f"is waiting for your approval of a {approval.tool} call"
    if row := Row.objects.filter(turn__in=turns, state=Row.State.OPEN).first():
        return f"is waiting for your answer to a {row.get_kind_display().lower()}"
    return "is still working"


def cancel_overdue_waits() -> None:
    """Cancel each run that has waited on its owner, in any of its turns, for past its limit."""
    on_owner = Q(approvals__state=Approval.State.PENDING) | Q(rows__state=Row.State.OPEN)
    limited = Routine.objects.filter(bot=OuterRef("bot"), wait_limit_minutes__isnull=False)
    waiting = Turn.objects.filter(on_owner, Exists(limited), state=Turn.State.WAITING)
    for turn in list(waiting.select_related("bot", "parent").distinct()):
        run = _run_of(turn.parent or turn)
        if not (run and run.routine.wait_limit_minutes and turn.waiting_since):
            continue
        if timezone.now() - turn.waiting_since > timedelta(minutes=run.routine.wait_limit_minutes):
            _cancel_wait(run, turn)


def _run_of(turn: Turn) -> Run | None:
    """A turn that the report of a run's task started goes on with that run."""
    same_work = Q(turn__bot=turn.bot_id, turn__origin=turn.origin)
    runs = Run.objects.filter(same_work if turn.cause in queueing.REPORTS else Q(turn=turn))
    return runs.select_related("routine").order_by("created_at").last()


def _cancel_wait(run: Run, turn: Turn) -> None:
    with owner_lock(turn.bot.owner_id):
        if not Turn.objects.filter(pk=turn.pk, waiting_since=turn.waiting_since).exists():
            return
        detail = (
            f"This run of the routine {run.routine.name} waited for you for more than its limit "
            f"of {run.routine.wait_limit_minutes:g} min, so it was cancelled, "
            "and stopped where it was."
        )
        going = _with_children(run.turn_id) | _with_children(turn.parent_id or turn.pk)
        for one in going.order_by("created_at"):
            end_turn(one, StopReason.CANCELLED, detail, report=False)
        alert(turn.bot, "routine_cancelled", detail, run.turn)

"""Firing routines. A slot's run, its turn and the next slot commit together, so it fires once."""

import logging
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.dispatch import receiver
from django.utils import timezone

from policy.plumbing.outages import DATABASE_ERRORS
from turns.base import prompts
from turns.base.text import quoted
from turns.engine import askers, queueing, signals
from turns.engine.ending import end_turn
from turns.events.lock import change_by, owner_lock
from turns.events.outbox import alert
from turns.models import Approval, Cause, Context, HookPost, Routine, Row, Run, StopReason, Turn
from turns.routines import handover, schedule

logger = logging.getLogger(__name__)

LATE = timedelta(minutes=5)
# The posts that go into one run together, each counted with its heading.
POSTS_CHARS = 30_000
POST_HEADING_CHARS = 30


def fire_due() -> None:
    _for_each(_due().order_by("next_run_at"), _fire_if_due)
    # A run's end starts the next at once. These were paused, or were waiting for a task.
    with_posts = HookPost.objects.waiting().values("routine")
    _for_each(Routine.objects.filter(pk__in=with_posts, paused=False), _fire_for_posts)


def _for_each(routines: QuerySet[Routine], fire: Callable[[UUID], None]) -> None:
    for routine_id, owner_id in list(routines.values_list("pk", "bot__owner_id")):
        try:
            with owner_lock(owner_id):
                fire(routine_id)
        except DATABASE_ERRORS:
            raise
        except Exception:
            # It stays first in line, and must not keep every other routine from firing.
            logger.exception("Routine %s could not be fired", routine_id)


def _due() -> QuerySet[Routine]:
    due = Routine.objects.filter(next_run_at__lte=timezone.now(), paused=False)
    return due.filter(bot__owner__is_active=True)


def _fire_if_due(routine_id: UUID) -> None:
    # Another beat may have fired it, or its owner changed it, since the list was read.
    routine = _due().select_related("bot").filter(pk=routine_id).first()
    if routine is None or (slot := routine.next_run_at) is None:
        return
    # A slot can come round twice if the server's clock is put back.
    if not routine.runs.filter(slot=slot).exists():
        _fire(routine, slot, origin=routine.origin)
    # Counted from now, so that the slots of an outage collapse into this run.
    routine.change(next_run_at=schedule.next_slot(routine, timezone.now()), origin=None)


def _fire_for_posts(routine_id: UUID) -> None:
    if routine := Routine.objects.filter(pk=routine_id).first():
        start_for_posts(routine)


def start_for_posts(routine: Routine) -> None:
    """Start a run for as many waiting posts as fit, unless one is under way. Hold the lock."""
    if routine.paused or _unfinished(routine).exists() or not routine.bot.owner.is_active:
        return
    posts, room = list[HookPost](), POSTS_CHARS
    for post in routine.posts.waiting().order_by("id").iterator(100):
        room -= len(post.quoted_text) + len(post.event) + POST_HEADING_CHARS
        if posts and room < 0:
            break
        posts.append(post)
    if posts:
        run = _start(routine, timezone.now(), posts=posts)
        routine.posts.filter(pk__in=[post.pk for post in posts]).update(run=run)


@receiver(signals.ended)
def follow_run(turn: Turn, **_: Any) -> None:
    """Keep what a run left for the next, and start that one if posts are waiting."""
    if not (routine := turn.lane and turn.bot.routines.filter(pk=turn.lane).first()):
        return
    handover.keep(routine, turn)
    posts = routine.posts.filter(run__turn=turn)
    if _was_cancelled_unread(turn):
        posts.update(run=None)  # The sweep starts another run, unless the routine is paused.
    else:
        posts.update(text="")  # Its context has them now, or its retry will.
        start_for_posts(routine)


def _was_cancelled_unread(turn: Turn) -> bool:
    """Whether it was cancelled before it opened, or in an outage that it had been in since."""
    if turn.stop_reason != StopReason.CANCELLED:
        return False
    return not turn.is_opened or (turn.failing_since is not None and not turn.calls.exists())


def requeue_unread_posts() -> None:
    """Before a restore ends the turns under way: posts that no model has answered wait again."""
    unanswered = Turn.objects.unfinished().filter(run__posts__isnull=False, calls=None)
    for turn in list(unanswered.distinct()):
        HookPost.objects.filter(run__turn=turn).update(run=None)
        end_turn(turn, StopReason.CANCELLED, "The server was restored, so its posts wait again.")


def run_now(routine: Routine, *, by: User) -> Run:
    """Run it, paused or not, and leave its schedule as it is."""
    with change_by(by, routine.bot):
        routine.refresh_from_db()
        return _fire(routine, timezone.now(), by=by)


def _fire(
    routine: Routine, slot: datetime, *, origin: UUID | None = None, by: User | None = None
) -> Run:
    if _unfinished(routine).exists():
        return _skip(routine, slot)
    return _start(routine, slot, origin=origin, by=by)


def _unfinished(routine: Routine) -> QuerySet[Turn]:
    """The turns of its run, with their tasks. A run that the first release began has no lane."""
    turns = routine.bot.turns.unfinished()
    return turns.filter(
        Q(lane=routine.lane) | Q(run__routine=routine) | Q(parent__run__routine=routine)
    )


def _start(
    routine: Routine,
    slot: datetime,
    *,
    posts: Sequence[HookPost] = (),
    origin: UUID | None = None,
    by: User | None = None,
) -> Run:
    # An earlier run's context was kept for what might follow from it. A failed one's stays.
    previous = routine.runs.exclude(turn=None).order_by("-slot").values_list("turn__context")[:1]
    failed = routine.bot.turns.filter(in_inbox=True).exclude(context=None).values("context")
    Context.objects.filter(pk__in=previous, is_main=False).exclude(pk__in=failed).delete()
    text = prompts.render(
        "routine",
        routine=routine,
        missed=schedule.on_its_clock(routine, slot) if timezone.now() - slot > LATE else "",
        posts=posts,
        handover=quoted(routine.handover),
    )
    turn = queueing.start_turn(
        routine.bot,
        Cause.ROUTINE,
        text,
        origin=origin,
        seconds=routine.minutes and routine.minutes * 60,
        lane=routine.lane,
        by=by,
        asked_by=askers.merged(routine.askers, askers.of_person(by, routine.bot)),
    )
    return routine.runs.create(slot=slot, state=Run.State.STARTED, turn=turn)


def _skip(routine: Routine, slot: datetime) -> Run:
    detail = f"Its previous run {_obstacle(_unfinished(routine))}."
    previous = routine.runs.filter(state=Run.State.STARTED).order_by("slot").last()
    if previous and not previous.reported:
        previous.change(reported=True)
        told = f"The routine {routine.name} was skipped. {detail} It is skipped until that ends."
        alert(routine.bot, "routine_skipped", told, previous.turn)
    return routine.runs.create(slot=slot, state=Run.State.SKIPPED, detail=detail)


def _with_children(turn_id: UUID | None) -> QuerySet[Turn]:
    return Turn.objects.unfinished().filter(Q(pk=turn_id) | Q(parent=turn_id))


def _obstacle(turns: QuerySet[Turn]) -> str:
    if approval := Approval.objects.pending().filter(turn__in=turns).first():
        return f"is waiting for your approval of a {approval.tool} call"
    if row := Row.objects.filter(turn__in=turns, state=Row.State.OPEN).first():
        return f"is waiting for your answer to a {row.get_kind_display().lower()}"
    if turns.exclude(failing_since=None).exists():
        return "is waiting out an outage or a spending cap"
    return (
        "is still working" if turns.exclude(state=Turn.State.QUEUED) else "is waiting for a worker"
    )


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
    """A turn that follows from a run, such as one for its task's report, goes on with that run."""
    same_work = Q(turn__bot=turn.bot_id, turn__lane=turn.lane, turn__origin=turn.origin)
    runs = Run.objects.filter(
        same_work if turn.lane or turn.cause in queueing.REPORTS else Q(turn=turn)
    )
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

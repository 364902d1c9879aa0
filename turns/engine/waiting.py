"""A waiting turn is a row, with no message outstanding and no worker held.

Callers hold the owner's lock.
"""

from typing import Any

from django.utils import timezone

from turns.engine import broker
from turns.events.log import announce
from turns.models import CODE_KIND, Approval, Call, Row, Turn


def suspend(turn: Turn, doing: str = "") -> None:
    turn.change(
        state=Turn.State.WAITING,
        doing=doing,
        leased=False,
        due_at=None,
        waiting_since=timezone.now(),
    )
    announce(turn.bot.owner_id, turn)


def resume(turn: Turn, **changes: Any) -> None:
    turn.change(
        state=Turn.State.RUNNING,
        doing="",
        due_at=broker.resend_time(),
        waiting_since=None,
        wake_failed=False,
        **changes,
    )
    announce(turn.bot.owner_id, turn)
    broker.offer(turn)


def resume_afresh(turn: Turn, **changes: Any) -> None:
    """Go on after the owner has had their say, which starts the clock again."""
    resume(turn, deadline_at=None, **changes)


def conclude(call: Call, result: str, *, failed: bool = False, **more: Any) -> None:
    state = Call.State.FAILED if failed else Call.State.DONE
    call.change(state=state, result=result, finished_at=timezone.now(), **more)


def settle(approval: Approval, state: str, note: str = "") -> None:
    approval.change(state=state, note=note, settled_at=timezone.now())
    announce(approval.bot.owner_id, approval)


def close_row(row: Row, owner_id: int, state: str, answer: str = "") -> None:
    row.change(state=state, answer=answer)
    announce(owner_id, row)


def interrupt(turn: Turn) -> None:
    """The owner wrote, so the turn stops waiting for an approval or a task, and reads that."""
    if turn.state != Turn.State.WAITING:
        return
    if approval := turn.approvals.filter(state=Approval.State.PENDING).first():
        settle(approval, Approval.State.WITHDRAWN)
        resume_afresh(turn)
        return
    call = turn.calls.get(round=turn.round, state=Call.State.WAITING)
    if call.child_id and turn.children.get(pk=call.child_id).kind != CODE_KIND:
        moved = f"The owner wrote, so task {call.child_id} goes on in the background."
        conclude(call, f"{moved} Its report will reach you when it ends.")
        resume_afresh(turn)

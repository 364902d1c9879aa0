"""Closing what a turn asked of a person: approvals, questions and secret requests.

Callers hold the owner's lock.
"""

from collections.abc import Sequence

from django.contrib.auth.models import User
from django.utils import timezone

from turns import access
from turns.engine import background, transitions
from turns.events.log import announce
from turns.models import Approval, Call, Role, Row, Turn


def settle(approval: Approval, state: str, note: str = "", *, by: Sequence[User] = ()) -> None:
    approval.change(state=state, note=note, settled_at=timezone.now())
    approval.settled_by.set(by)
    announce(approval.bot.owner_id, approval)


def close_row(row: Row, state: str, answer: str = "", *, by: User | None) -> None:
    assert row.bot, "only a bot asks"
    row.change(state=state, answer=answer, answered_by=by)
    announce(row.bot.owner_id, row)


def withdraw_all(turn: Turn) -> None:
    for approval in turn.approvals.filter(state=Approval.State.PENDING):
        settle(approval, Approval.State.WITHDRAWN)
    for row in turn.rows.filter(state=Row.State.OPEN):
        close_row(row, Row.State.DISMISSED, by=None)


def interrupt(turn: Turn, by: User) -> None:
    """A person wrote, so the turn stops waiting for an approval or a child, and reads that."""
    if turn.state != Turn.State.WAITING:
        return
    if approval := turn.approvals.filter(state=Approval.State.PENDING).first():
        if access.may(by, turn.bot, Role.APPROVER):  # Or their message waits until it is settled.
            settle(approval, Approval.State.WITHDRAWN)
            transitions.resume_afresh(turn)
    else:
        call = turn.calls.get(round=turn.round, state=Call.State.WAITING)
        if call.child_id:
            transitions.conclude_call(call, background.stop_waiting_for_child(call))
            transitions.resume_afresh(turn)

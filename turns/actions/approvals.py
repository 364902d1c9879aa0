"""Settling a parked call."""

from contextlib import suppress
from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError

from guests.models import Provider
from policy.decide import Action, job_covers
from policy.rules import always_allow
from turns.actions.approval_edits import edit_call
from turns.actions.parked import ParkedCall
from turns.base.errors import CallFailed, Conflict
from turns.base.text import storable
from turns.engine import queueing, requests, transitions
from turns.events.lock import owner_lock
from turns.models import Approval
from turns.secrets import vault

NOTE_CHARS = 4000

Choice = Approval.Choice

TOLD = {
    Choice.ALLOW: "allowed that {tool} call",
    Choice.DENY: "denied that {tool} call",
    Choice.JOB: (
        "allowed that {tool} call, and the rest of this turn's work inside your computer. "
        "Secrets, outside pages, connected apps and their rules still ask"
    ),
    Choice.TURN: "allowed {tool} for the rest of this turn",
    Choice.ALWAYS: "allowed that {tool} call, and wrote a rule for calls like it",
}


def decide_approval(
    approval: Approval,
    decision: str,
    note: str = "",
    match: dict[str, str] | None = None,
    arguments: dict[str, Any] | None = None,
    *,
    by: User,
) -> None:
    """Settle the call, with `arguments` in place of its own if any are given.

    The worker judges it again before it runs, so a new `deny` still wins.
    """
    choice, note = Choice(decision), storable(note.strip())
    if len(note) > NOTE_CHARS:
        raise ValidationError({"note": f"A note has at most {NOTE_CHARS:,} characters."})
    if match and choice != Choice.ALWAYS:
        raise ValidationError({"match": "Only the decision `always` takes a match."})
    if arguments and choice == Choice.DENY:
        raise ValidationError({"arguments": "A denied call does not run, so it takes no edit."})
    note = vault.masked(approval.bot, note)
    with owner_lock(approval.bot.owner_id):
        approval.refresh_from_db()
        if approval.state != Approval.State.PENDING:
            raise Conflict(f"This call has already been {approval.state}.")
        edit = edit_call(approval, arguments) if arguments else ""
        if choice == Choice.JOB:
            _allow_job(approval, by)
        elif choice in (Choice.TURN, Choice.ALWAYS):
            _widen(approval, choice, match)
        _settle(approval, choice, by, note, edit)


def _settle(approval: Approval, choice: Choice, by: User, note: str = "", edit: str = "") -> None:
    denied = choice == Choice.DENY
    approval.change(decision=choice)
    state = Approval.State.DENIED if denied else Approval.State.ALLOWED
    requests.settle(approval, state, note, by=by)
    cue = f"[approval] The owner {TOLD[choice].format(tool=approval.tool)}."
    if note and not denied:  # A denial's note is in the call's result.
        cue += f" Their note: {note}"
    queueing.remark(approval.turn, cue)
    if edit:  # By itself, since the cue is dropped if the turn ends before reading it.
        queueing.remark(approval.turn, f"[server] {edit}")
    transitions.resume_afresh(approval.turn)


def _allow_job(approval: Approval, by: User) -> None:
    if approval.bot.guest.provider == Provider.SSH:
        raise Conflict(
            "This bot works on an SSH machine, where no sandbox contains a job and nothing can be "
            "undone. Allow this call by itself."
        )
    transitions.grant_job(approval.turn)
    for waiting in Approval.objects.pending().filter(turn__parent=approval.turn):
        parked = ParkedCall(waiting)
        with suppress(CallFailed):
            if job_covers(parked.proposal, parked.verdict):
                _settle(waiting, Choice.JOB, by)


def _widen(approval: Approval, choice: Choice, match: dict[str, str] | None) -> None:
    parked = ParkedCall(approval)
    if parked.verdict.ceiling:
        raise Conflict("An administrator requires each such call to ask. Allow or deny this one.")
    if choice == Choice.TURN:
        transitions.grant(approval.turn, approval.tool)
    elif parked.verdict.action != Action.DENY:  # A rule written now could outrank that denial.
        always_allow(approval.bot_id, parked.proposal, match or None)

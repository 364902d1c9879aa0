"""Settling a parked call."""

from contextlib import suppress
from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError

from guests.models import Provider
from policy.decide import Action, job_covers
from policy.rules import always_allow
from turns import access
from turns.actions.approval_edits import edit_call, news_of_edit
from turns.actions.parked import ParkedCall
from turns.base.errors import CallFailed, Conflict
from turns.base.text import storable
from turns.context import people
from turns.engine import queueing, requests, transitions
from turns.events.lock import owner_lock
from turns.events.log import announce
from turns.models import Approval, Role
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
    revision: int | None = None,
    *,
    by: User,
) -> None:
    """Record one person's choice, which settles the call unless it needs more people.

    `arguments` replace the call's own. `revision` is that of the call as the person read it.
    The worker judges the call again before it runs, so a new `deny` still wins.
    """
    choice, note = Choice(decision), storable(note.strip())
    _validate(choice, note, match, arguments)
    bot = approval.bot
    note = vault.masked(bot, note)
    with owner_lock(bot.owner_id):
        access.require(by, bot, Role.APPROVER)
        if choice == Choice.ALWAYS:
            access.require(by, bot, Role.OWNER)
        approval.refresh_from_db()
        if approval.state != Approval.State.PENDING:
            raise Conflict(f"This call has already been {approval.state}.")
        if choice == Choice.DENY:
            _settle(approval, choice, [by], note)
            return
        if revision not in (None, approval.revision):
            raise Conflict("This call has been edited since you read it. Read it again first.")
        if arguments:
            edit_call(approval, arguments)
        approval.change(approvers=ParkedCall(approval).approvers)
        if choice == Choice.ALLOW:
            _count(approval, by, note)
            return
        if approval.approvers > 1:
            raise Conflict(
                f"{approval.approvers} people must allow each such call. Allow this one."
            )
        if choice == Choice.JOB:
            _allow_job(approval, by)
        else:
            _widen(approval, choice, match)
        _settle(approval, choice, [by], note)


def _validate(choice: Choice, note: str, match: Any, arguments: Any) -> None:
    if len(note) > NOTE_CHARS:
        raise ValidationError({"note": f"A note has at most {NOTE_CHARS:,} characters."})
    if match and choice != Choice.ALWAYS:
        raise ValidationError({"match": "Only the decision `always` takes a match."})
    if arguments and choice == Choice.DENY:
        raise ValidationError({"arguments": "A denied call does not run, so it takes no edit."})


def _count(approval: Approval, by: User, note: str) -> None:
    """Add this person to those who allow it. One who has lost their role no longer counts."""
    approvers = access.people_of(approval.bot, Role.APPROVER)
    earlier = list(approval.settled_by.filter(pk__in=approvers))
    allowing = earlier if by in earlier else [*earlier, by]
    if len(allowing) >= approval.approvers:
        _settle(approval, Choice.ALLOW, allowing, note or approval.note)
    elif by in earlier:
        raise Conflict("You have allowed this call already. It waits for someone else.")
    else:
        approval.settled_by.set(allowing)
        approval.change(note=note or approval.note)
        announce(approval.bot.owner_id, approval)


def _settle(approval: Approval, choice: Choice, by: list[User], note: str = "") -> None:
    denied, bot = choice == Choice.DENY, approval.bot
    approval.change(decision=choice)
    state = Approval.State.DENIED if denied else Approval.State.ALLOWED
    requests.settle(approval, state, note, by=by)
    first, *others = (people.named(person, bot) for person in by)
    who = " and ".join([first, *(f"t{name[1:]}" for name in others)])
    cue = f"[approval] {who} {TOLD[choice].format(tool=approval.tool)}."
    if note and not denied:  # A denial's note is in the call's result.
        cue += f" Their note:{people.words_of(None if others else by[0], bot, note)}"
    queueing.remark(approval.turn, cue)
    # By itself, since the cue is dropped if the turn ends before reading it.
    if not denied and (edit := news_of_edit(approval)):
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
            if job_covers(parked.proposal, parked.verdict) and parked.approvers == 1:
                _settle(waiting, Choice.JOB, [by])


def _widen(approval: Approval, choice: Choice, match: dict[str, str] | None) -> None:
    parked = ParkedCall(approval)
    if parked.verdict.ceiling:
        raise Conflict("An administrator requires each such call to ask. Allow or deny this one.")
    if choice == Choice.TURN:
        transitions.grant(approval.turn, approval.tool)
    elif parked.verdict.action != Action.DENY:  # A rule written now could outrank that denial.
        always_allow(approval.bot_id, parked.proposal, match or None)

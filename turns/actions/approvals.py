"""The owner's four choices on a parked call."""

from enum import StrEnum

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError

from policy.decide import Action, Proposal, decide
from policy.rules import always_allow, rules_for
from turns.base.errors import Conflict
from turns.base.text import storable
from turns.calls import registry
from turns.engine import queueing, requests, transitions
from turns.engine.judging import proposal_for
from turns.events.lock import owner_lock
from turns.models import Approval
from turns.secrets import vault

NOTE_CHARS = 4000


class Choice(StrEnum):
    ALLOW = "allow"
    DENY = "deny"
    TURN = "turn"
    ALWAYS = "always"


TOLD = {
    Choice.ALLOW: "allowed that {tool} call",
    Choice.DENY: "denied that {tool} call",
    Choice.TURN: "allowed {tool} for the rest of this turn",
    Choice.ALWAYS: "allowed that {tool} call, and wrote a rule for its like",
}


def proposal_of(approval: Approval) -> Proposal:
    tool = registry.find(approval.turn, approval.tool)
    return proposal_for(approval.bot, tool, approval.call, approval.facts)


def decide_approval(
    approval: Approval,
    decision: str,
    note: str = "",
    match: dict[str, str] | None = None,
    *,
    by: User,
) -> None:
    """Settle the call. The worker judges it again before it runs, so a new `deny` still wins."""
    choice, note = Choice(decision), storable(note.strip())
    if len(note) > NOTE_CHARS:
        raise ValidationError({"note": f"A note has at most {NOTE_CHARS:,} characters."})
    if match and choice != Choice.ALWAYS:
        raise ValidationError({"match": "Only the decision `always` takes a match."})
    note = vault.masked(approval.bot, note)
    with owner_lock(approval.bot.owner_id):
        approval.refresh_from_db()
        if approval.state != Approval.State.PENDING:
            raise Conflict(f"This call has already been {approval.state}.")
        turn = approval.turn
        if choice in (Choice.TURN, Choice.ALWAYS):
            _widen(approval, choice, match)
        state = Approval.State.DENIED if choice == Choice.DENY else Approval.State.ALLOWED
        requests.settle(approval, state, note, by=by)
        cue = f"[approval] The owner {TOLD[choice].format(tool=approval.tool)}."
        # A denial's note is in the call's result.
        queueing.remark(
            turn, f"{cue} Their note: {note}" if note and choice != Choice.DENY else cue
        )
        transitions.resume_afresh(turn)


def _widen(approval: Approval, choice: Choice, match: dict[str, str] | None) -> None:
    bot, proposal = approval.bot, proposal_of(approval)
    verdict = decide(rules_for(bot.pk, bot.owner_id), proposal)
    if verdict.ceiling:
        raise Conflict("An administrator requires each such call to ask. Allow or deny this one.")
    if choice == Choice.TURN:
        transitions.grant(approval.turn, approval.tool)
    elif verdict.action != Action.DENY:  # A rule written now could outrank that denial.
        always_allow(bot.pk, proposal, match or None)

"""Judge a call against the rules, and against what people have allowed in its turn."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from guests.models import Provider
from policy.decide import Action, Proposal, Tier, Verdict, decide, job_covers
from turns.calls.tool import Tool
from turns.engine import code_agent, warm
from turns.engine.transitions import Judgement
from turns.models import Approval, Bot, Call, Turn

# In the trail, for someone whose account has been deleted.
GONE = "A former user"


def proposal_for(bot: Bot, tool: Tool, call: Call, facts: Mapping[str, Any]) -> Proposal:
    arguments = {**call.arguments, **facts}
    return Proposal(tool.name, tool.category, arguments, tool.asks, tool.connector, bot.guest.home)


def judge(call: Call, tool: Tool, facts: Mapping[str, Any], approval: Approval | None) -> Judgement:
    safeguards = warm.safeguards_of(call.turn)
    proposal = proposal_for(call.turn.bot, tool, call, facts)
    verdict = decide(safeguards.rules, proposal)
    if verdict.action == Action.PARK:
        verdict = _already_allowed(call, proposal, verdict, approval) or verdict
    return Judgement(tool.name, verdict, safeguards)


def _already_allowed(
    call: Call, proposal: Proposal, asks: Verdict, approval: Approval | None
) -> Verdict | None:
    """Return the verdict for a call that the rules would park, if nobody needs to be asked."""
    if approval and approval.state == Approval.State.ALLOWED:
        return _allowed(approval, asks)
    if code_agent.is_one(call.turn):
        return code_agent.verdict_for(call.turn, proposal, asks)
    if call.tool in call.turn.granted and not asks.asks_each_time:
        who = _who_chose(Approval.Choice.TURN, call.turn, call__tool=call.tool)
        return Verdict(Action.RUN, Tier.OWNER, f"{who} allowed {call.tool} for this turn.")
    if job_covers(proposal, asks) and _is_in_a_job(call.turn):
        who = _who_chose(Approval.Choice.JOB, call.turn)
        return Verdict(Action.RUN, Tier.OWNER, f"{who} allowed this job.")
    return None


def _allowed(approval: Approval, asks: Verdict) -> Verdict:
    if asks.approvers > approval.approvers:
        reason = f"Since it was allowed, a rule has come to want {asks.approvers} approvers."
        return replace(
            asks, action=Action.DENY, reason=f"{reason} Make the call again to ask them."
        )
    who = " and ".join(approval.usernames) or GONE
    return Verdict(Action.RUN, Tier.OWNER, f"{who} allowed this call.")


def _who_chose(choice: str, turn: Turn, **call: str) -> str:
    chosen = Approval.objects.filter(turn__in=[turn.pk, turn.parent_id], decision=choice, **call)
    names = chosen.order_by("settled_at").values_list("settled_by__username", flat=True)
    return names.last() or GONE


def _is_in_a_job(turn: Turn) -> bool:
    if turn.parent_id and not turn.job_allowed:
        # Its parent's job may have been allowed while a worker kept this task in memory.
        turn.refresh_from_db(fields=["job_allowed"])
    return turn.job_allowed and turn.bot.guest.provider == Provider.SANDBOX

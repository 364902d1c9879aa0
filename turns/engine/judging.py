"""Judge a call against the rules, and against what people have allowed in its turn."""

from collections.abc import Mapping
from typing import Any

from guests.models import Provider
from policy.decide import Action, Proposal, Tier, Verdict, decide, job_covers
from turns.calls.tool import Tool
from turns.engine import code_agent, warm
from turns.engine.transitions import Judgement
from turns.models import Approval, Bot, Call, Turn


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
        return Verdict(Action.RUN, Tier.OWNER, "The owner allowed this call.")
    if code_agent.is_one(call.turn):
        return code_agent.verdict_for(call.turn, proposal, asks)
    if call.tool in call.turn.granted and not asks.ceiling:
        return Verdict(Action.RUN, Tier.OWNER, f"The owner allowed {call.tool} for this turn.")
    if job_covers(proposal, asks) and _is_in_a_job(call.turn):
        return Verdict(Action.RUN, Tier.OWNER, "The owner allowed this job.")
    return None


def _is_in_a_job(turn: Turn) -> bool:
    if turn.parent_id and not turn.job_allowed:
        # Its parent's job may have been allowed while a worker kept this task in memory.
        turn.refresh_from_db(fields=["job_allowed"])
    return turn.job_allowed and turn.bot.guest.provider == Provider.SANDBOX

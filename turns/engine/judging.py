"""Judge a call against the rules, and against what people have allowed in its turn."""

from collections.abc import Mapping
from typing import Any

from policy.decide import Action, Proposal, Tier, Verdict, decide
from turns.calls.tool import Tool
from turns.engine import code_agent, warm
from turns.engine.transitions import Judgement
from turns.models import Approval, Bot, Call


def proposal_for(bot: Bot, tool: Tool, call: Call, facts: Mapping[str, Any]) -> Proposal:
    arguments = {**call.arguments, **facts}
    return Proposal(tool.name, tool.category, arguments, tool.asks, tool.connector, bot.guest.home)


def judge(call: Call, tool: Tool, facts: Mapping[str, Any], approval: Approval | None) -> Judgement:
    safeguards = warm.safeguards_of(call.turn)
    verdict = decide(safeguards.rules, proposal_for(call.turn.bot, tool, call, facts))
    if verdict.action == Action.PARK:
        verdict = _already_allowed(call, verdict, approval) or verdict
    return Judgement(tool.name, verdict, safeguards)


def _already_allowed(call: Call, asks: Verdict, approval: Approval | None) -> Verdict | None:
    """Return the verdict for a call that the rules would park, if nobody needs to be asked."""
    if approval and approval.state == Approval.State.ALLOWED:
        return Verdict(Action.RUN, Tier.OWNER, "The owner allowed this call.")
    if code_agent.is_one(call.turn):
        return code_agent.verdict_for(call.turn, asks)
    if call.tool in call.turn.granted and not asks.ceiling:
        return Verdict(Action.RUN, Tier.OWNER, f"The owner allowed {call.tool} for this turn.")
    return None

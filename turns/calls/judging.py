"""Judge a call against the rules as they are now, and against what the owner has said of it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from policy.decide import Action, Proposal, Tier, Verdict, decide
from policy.rules import rules_for
from turns.base import prepared
from turns.calls.tool import Tool
from turns.models import CODE_KIND, Bot, Call

_rules_for = prepared.Query(rules_for)


def proposal_for(bot: Bot, tool: Tool, call: Call, facts: Mapping[str, Any]) -> Proposal:
    arguments = {**call.arguments, **facts}
    return Proposal(tool.name, tool.category, arguments, tool.asks, tool.connector, bot.guest.home)


def judge(call: Call, tool: Tool, facts: Mapping[str, Any], *, allowed: bool) -> Verdict:
    turn = call.turn
    rules = _rules_for(turn.bot_id, turn.bot.owner_id)
    verdict = decide(rules, proposal_for(turn.bot, tool, call, facts))
    if verdict.action != Action.PARK:
        return verdict
    if allowed:
        return Verdict(Action.RUN, Tier.OWNER, "The owner allowed this call.")
    if turn.kind == CODE_KIND and verdict.ceiling:
        reason = f"{verdict.reason} A code agent cannot ask, so the bot must run this itself."
        return replace(verdict, action=Action.DENY, reason=reason)
    if turn.kind == CODE_KIND:
        return Verdict(Action.RUN, Tier.OWNER, "The approval of code_agent covers its commands.")
    if tool.name in turn.granted and not verdict.ceiling:
        return Verdict(Action.RUN, Tier.OWNER, f"The owner allowed {tool.name} for this turn.")
    return verdict

"""The code agent: a hidden child turn that runs commands toward a goal, inside one call.

As a turn, it gets recovery, policy and metering like any other. Unlike a task, it is a part of its
parent: it spends the parent's time and money, and ends if the parent is stopped.
"""

from dataclasses import replace

from django.db.models import F

from policy.decide import Action, Proposal, Tier, Verdict, job_covers
from turns.base.text import clip
from turns.calls import results
from turns.calls.tool import Result
from turns.engine import queueing, tasks, transitions
from turns.models import Approval, Call, Turn, kinds

MAX_ROUNDS = 20
LAST_STEPS_SHOWN = 3


def is_one(turn: Turn) -> bool:
    return turn.traits is kinds.CODE_AGENT


def start(call: Call, goal: str) -> None:
    queueing.start_child(call, kinds.CODE_KIND, f"Your goal: {goal}", call.turn.seconds_left)


def verdict_for(agent: Turn, proposal: Proposal, asks: Verdict) -> Verdict:
    """Decide a command that the rules would park. A code agent cannot ask, so it runs or fails."""
    covered = job_covers(proposal, asks) if agent.job_allowed else asks.tier == Tier.DEFAULT
    if not asks.asks_each_time and (covered or _was_approved(agent)):
        return Verdict(Action.RUN, Tier.OWNER, "Allowing code_agent covers its commands.")
    why = "A job does not cover the use of a secret." if asks.tier == Tier.DEFAULT else asks.reason
    reason = f"{why} A code agent cannot ask, so the bot must run this itself."
    return replace(asks, action=Action.DENY, reason=reason)


def _was_approved(agent: Turn) -> bool:
    """Whether a person allowed the very call that started it. A rule or a job is not enough."""
    allowed = Approval.objects.filter(turn=agent.parent_id, state=Approval.State.ALLOWED)
    return allowed.filter(call__child_id=agent.pk).exclude(decision=Approval.Choice.JOB).exists()


def summary_if_out_of_rounds(turn: Turn) -> str:
    if not is_one(turn) or turn.calls.values("round").distinct().count() < MAX_ROUNDS:
        return ""
    newest = reversed(turn.calls.order_by("-created_at")[:LAST_STEPS_SHOWN])
    steps = [f"{clip(call.input, 300)}\n{clip(call.result, 1000)}" for call in newest]
    stopped = f"The code agent was stopped after {MAX_ROUNDS} rounds, and may not have finished."
    return "\n\n".join([f"{stopped} Its last steps:", *steps])


def finish(agent: Turn, report: Result | None) -> None:
    """Charge the parent, and give it the report."""
    Turn.objects.filter(children=agent).update(cost_usd=F("cost_usd") + agent.cost_usd)
    if report and (call := tasks.deliver_report(agent, results.prepare(agent.bot, report))):
        transitions.resume_with_deadline(call.turn, agent.deadline_at)

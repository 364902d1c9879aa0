"""The second half of a round: take the reply's calls in order, until one has to wait.

There is one path to a tool: validate, judge, record, run, mask, store.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from django.db import transaction
from django.utils import timezone

from guests import egress
from guests.errors import GuestError
from policy import trail
from policy.decide import Action, Verdict
from turns.base import prepared
from turns.base.errors import CallFailed, Conflict
from turns.calls import loop_guard, registry
from turns.calls.judging import judge
from turns.calls.tool import Change, LiveCall, Needs, Recovery, Result, Tool, failure
from turns.engine import children, computer
from turns.engine.ending import OUTCOME_UNKNOWN
from turns.engine.lease import Lease, through_outage
from turns.engine.rounds import Round
from turns.llm.errors import ModelError
from turns.models import Approval, Call, StopReason

# What a tool may raise for the model to read. Anything else is a bug, and ends the turn.
EXPECTED = CallFailed, Conflict, GuestError, ModelError

WITHDRAWN = "This call was not run: the owner wrote a message instead of approving."
STALE = (
    "This call was not run: while it waited, the computer restarted or the owner used the desktop. "
    "Look at the screen again."
)


def act(lease: Lease) -> None:
    round = Round(lease)
    for call in round.calls:
        if call.is_open and not lease.released:
            lease.check_or_let_go()
            _take(round, call)
    if not lease.released:  # The last result was written while the turn waited.
        round.close()


def _take(round: Round, call: Call) -> None:
    lease = round.lease
    if call.state == Call.State.PENDING:
        round.unsaved = loop_guard.count(call)
        if round.unsaved["repeats"] > loop_guard.MAX_REPEATS:
            lease.end(StopReason.STUCK)
            return
    approval = call.approval if call.state == Call.State.PARKED else None
    if approval and approval.state == Approval.State.WITHDRAWN:
        round.abandon(call, WITHDRAWN)
        return
    live = LiveCall(call, lease.check_or_let_go, recovered=call.state == Call.State.STARTED)
    try:
        if approval and approval.state == Approval.State.DENIED:
            note = f" Their note: {approval.note}" if approval.note else ""
            raise CallFailed(f"The owner denied this call, so it was not run.{note}")
        tool = registry.find(lease.turn, call.tool)
        arguments = tool.parse(call.arguments)
        if live.recovered and tool.after_crash == Recovery.REPORT_UNKNOWN:
            raise CallFailed("The server restarted while this call was running.")
        facts = _prepare(lease, live, tool, arguments, approval)
    except EXPECTED as error:
        unknown = f" {OUTCOME_UNKNOWN}" if live.recovered else ""
        round.finish(live, failure(f"{error}{unknown}"))
        return

    if live.recovered:  # It was judged before the crash, and may be running now.
        _run(round, live, tool, arguments)
        return
    verdict = judge(call, tool, facts, allowed=approval is not None)

    def record() -> None:
        prepared.insert([trail.entry(lease.turn.bot_id, lease.turn.pk, tool.name, verdict)])

    if verdict.action == Action.DENY:
        round.finish(live, failure(f"This call was denied. {verdict.reason}"), record)
    elif verdict.action == Action.PARK:
        round.park(call, _approval_fields(live, tool, facts, verdict), record)
    elif tool.after_crash == Recovery.ATOMIC:
        round.commit(live, _guarded(lambda: tool.run(live, arguments)), record)
    else:
        round.start(call, tool.doing(arguments), record)
        lease.reach("started")
        _run(round, live, tool, arguments)


def _prepare(
    lease: Lease, live: LiveCall, tool: Tool, arguments: Any, approval: Approval | None
) -> dict[str, Any]:
    """Make the computer ready, and return what the call is judged by besides its arguments."""
    if tool.needs == Needs.DESKTOP:
        children.require_desktop(live.turn)
    if tool.needs_computer(arguments):
        computer.wake(lease)
    if approval and approval.screen and approval.screen != computer.screen_of(live.guest):
        raise CallFailed(STALE)
    facts = tool.facts(live, arguments)
    if approval and approval.facts != facts:
        raise CallFailed("This call was not run: the page changed while it waited. Look again.")
    return facts


def _approval_fields(
    live: LiveCall, tool: Tool, facts: dict[str, Any], verdict: Verdict
) -> dict[str, Any]:
    return {
        "reason": (live.record.arguments.get("reason") or "") if tool.takes_reason else "",
        "ceiling": verdict.reason if verdict.ceiling else "",
        "facts": facts,
        "screen": computer.screen_of(live.guest) if tool.needs == Needs.DESKTOP else "",
    }


def _run(round: Round, live: LiveCall, tool: Tool, arguments: Any) -> None:
    lease = round.lease
    lease.claim()
    if tool.after_crash == Recovery.REPORT_UNKNOWN:
        live.check = lease.check
    try:
        outcome = tool.run(live, arguments)
    except EXPECTED as error:
        outcome = failure(str(error))
    lease.reach("ran")
    if callable(outcome):
        round.commit(live, _guarded(outcome))
        return
    assert isinstance(outcome, Result), "only a change to the database can make a turn wait"
    if tool.needs != Needs.NOTHING:
        outcome = through_outage(partial(_with_blocked_hosts, live, outcome))
    round.finish(live, outcome)


def _guarded(change: Callable[[], Any]) -> Change:
    """Return the change, made so that an expected failure undoes it and becomes its result."""

    def attempt() -> Any:
        try:
            with transaction.atomic():
                return change()
        except EXPECTED as error:
            return failure(str(error))

    return attempt


def _with_blocked_hosts(live: LiveCall, result: Result) -> Result:
    hosts = egress.refused_since(live.guest, live.record.started_at or timezone.now())
    if not hosts:
        return result
    return result.plus(
        f"[server] Your computer was not allowed to reach {', '.join(hosts[:20])}. "
        "The owner can allow a host from their inbox."
    )

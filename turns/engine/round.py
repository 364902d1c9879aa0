"""One round of a turn, in its two steps.

`think` asks the model and records its reply. `act` takes the reply's calls in order, down the one
path to a tool: validate, judge, record, run, mask, store.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from guests.errors import GuestError, Unreachable
from policy.decide import Action
from policy.plumbing.faults import fault_point
from policy.plumbing.outages import retry_database
from turns.base import prepared
from turns.base.errors import CallFailed, Conflict
from turns.base.text import to_json
from turns.calls import loop_guard, registry, results
from turns.calls.results import OUTCOME_UNKNOWN, Outcome
from turns.calls.tool import LiveCall, Needs, Recovery, Result, Tool, Wait, failure
from turns.context import people, transcript
from turns.context.transcript import Kind
from turns.engine import (
    arrivals,
    background,
    code_agent,
    computer,
    planner,
    snapshots,
    transitions,
    warm,
)
from turns.engine.ending import end_turn, stop
from turns.engine.judging import judge
from turns.engine.lease import Fenced, Lease, SafeguardsChanged
from turns.engine.transitions import Judgement
from turns.llm import metering
from turns.llm.errors import ModelError
from turns.llm.reply import Reply, Stop
from turns.models import Approval, Bot, Call, Context, Entry, Row, StopReason, Turn

# What a tool may raise for the model to read. Anything else is a bug, and ends the turn.
EXPECTED = CallFailed, Conflict, GuestError, ModelError

# An empty reply cannot be sent back, and with none the request would look unanswered next turn.
SILENCE = Entry.saying(Kind.REPLY, "(Nothing to add.)")
REMINDER = (
    "[server] Your prose is not delivered: the owner has seen nothing from you since they wrote. "
    "If you have something to tell them, call send_to_user. If not, reply with one word."
)
WITHDRAWN = "This call was not run: a message was written instead of an approval."
MESSAGE_FIRST = "This call was not run: a message came, which you should read first."


def think(lease: Lease) -> None:
    turn = lease.turn
    if summary := code_agent.summary_if_out_of_rounds(turn):
        stop(lease, StopReason.FINISHED, prose=summary)
        return
    if not turn.asks_a_model:  # It only waited for a call in the background, which has ended.
        stop(lease, StopReason.FINISHED)
        return
    entries = arrivals.claim_and_read(lease)
    # With no reply, the planner has already set up a retry or ended the turn.
    if reply := planner.ask(lease, entries):
        try:
            _accept_reply(lease, reply)
        except Fenced:  # The money is spent, whoever has the turn now.
            metering.meter(reply, turn.bot.owner_id, turn)
            raise


def _accept_reply(lease: Lease, reply: Reply) -> None:
    """Record the reply, and go on to its calls, to another round, or to the turn's end."""
    turn, context = lease.turn, lease.turn.context
    assert context, "only a turn that has ended has no context"
    cost_usd = reply.cost_usd
    calls = lease.loaded.calls = retry_database(lambda: _calls_in(reply, turn))
    prompt = "" if calls else retry_database(lambda: _reason_to_go_on(turn, reply))
    said = reply.entry if reply.calls or reply.text.strip() else SILENCE

    def records() -> Iterator[prepared.Write]:
        yield from metering.usage_of(reply, turn.bot.owner_id, turn)
        yield transcript.appending(context.pk, said)
        yield from map(prepared.insert, calls)
        if context.rejections:
            context.rejections = 0
            yield prepared.update(Context, {"id": context.pk}, {"rejections": 0})

    def add_prompt() -> None:
        transcript.append(context.pk, [Entry.saying(Kind.REMARK, prompt)])

    def end() -> None:
        end_turn(turn, StopReason.FINISHED, prose=reply.text)

    if calls:
        transitions.accept_calls(lease, records, cost_usd)
    elif prompt:
        reminded = turn.reminded or prompt == REMINDER
        transitions.ask_again(lease, records, add_prompt, cost_usd, reminded=reminded)
    else:
        transitions.end(lease, end, records, cost_usd)


def _calls_in(reply: Reply, turn: Turn) -> list[Call]:
    now = timezone.now()
    return [
        Call(
            turn=turn,
            round=turn.round,
            use_id=call.id,
            tool=call.tool,
            input=to_json(registry.mended(turn, call.tool, call.arguments)),
            result=call.fault,
            created_at=now + timedelta(microseconds=position),
        )
        for position, call in enumerate(reply.calls)
    ]


def _reason_to_go_on(turn: Turn, reply: Reply) -> str:
    """Return what to tell a model that made no call, if its turn should not end yet."""
    if reply.stop == Stop.PAUSED:
        # The reply goes back as it is, but the API takes no request that ends with one.
        return "[server] Go on."
    if not reply.text.strip() or turn.reminded or turn.heard_at is None:
        return ""
    sent = turn.rows.exclude(kind=Row.Kind.USER).filter(created_at__gte=turn.heard_at)
    return "" if sent.exists() else REMINDER


def act(lease: Lease) -> None:
    """Take the open calls in order, until the round is over or one of them has to wait."""
    for call in lease.loaded.calls:
        if call.is_open and not lease.released:
            lease.check_or_drain()
            try:
                _take_call(lease, call)
            except transitions.MessageUnread:
                transitions.close_round(lease, why_not_run=MESSAGE_FIRST)
            except background.MessageArrived:
                background.move_to_task(lease, call)
    if not lease.released:  # An answer or a child's report was the round's last result.
        transitions.close_round(lease)


def _take_call(lease: Lease, call: Call) -> None:
    if call.state == Call.State.PENDING and loop_guard.count(call) > loop_guard.MAX_REPEATS:
        stop(lease, StopReason.STUCK)
        return
    # A call that is already started belonged to a worker that died or drained.
    live = LiveCall(call, lease.check_or_drain, recovered=call.state == Call.State.STARTED)
    approval = Approval.objects.get(call=call) if call.state == Call.State.PARKED else None
    if approval and approval.state != Approval.State.ALLOWED:
        _do_without_approval(lease, live, approval)
        return

    try:
        tool = registry.find(lease.turn, call.tool)
        if call.state == Call.State.PENDING and call.result:  # Its arguments could not be read.
            raise CallFailed(call.result)
        arguments = tool.parse(call.arguments)
        if live.recovered and tool.after_crash == Recovery.REPORT_UNKNOWN:
            raise CallFailed("The server restarted while this call was running.")
        facts = computer.prepare_for(lease, live, tool, arguments, approval)
    except EXPECTED as error:
        unknown = f" {OUTCOME_UNKNOWN}" if live.recovered else ""
        _store_result(lease, live, failure(f"{error}{unknown}"))
        return

    # A recovered call was judged before the crash, and may still be running.
    if live.recovered or _judge_and_start(lease, live, tool, arguments, facts, approval):
        _run(lease, live, tool, arguments)


def _do_without_approval(lease: Lease, live: LiveCall, approval: Approval) -> None:
    if approval.state == Approval.State.DENIED:
        _store_result(lease, live, failure(_denial(approval, live.bot)))
    elif approval.state == Approval.State.WITHDRAWN:
        # Nor are the calls after it, which may have counted on it.
        transitions.close_round(lease, why_not_run=WITHDRAWN)
    else:
        transitions.keep_waiting(lease, Approval.objects.pending().filter(pk=approval.pk).exists)
        if not lease.released:  # It was settled a moment ago.
            _take_call(lease, live.record)


def _denial(approval: Approval, bot: Bot) -> str:
    by = approval.settled_by.first()
    note = f" Their note:{people.words_of(by, bot, approval.note)}" if approval.note else ""
    return f"{people.named(by, bot)} denied this call, so it was not run.{note}"


def _judge_and_start(
    lease: Lease,
    live: LiveCall,
    tool: Tool,
    arguments: Any,
    facts: dict[str, Any],
    approval: Approval | None,
) -> bool:
    """Judge the call and record the verdict. True if the call is started, and must now be run."""
    call = live.record
    while True:
        judgement = judge(call, tool, facts, approval)
        verdict = judgement.verdict
        with suppress(SafeguardsChanged):  # Nothing was stored, so judge it by the new rules.
            if verdict.action == Action.DENY:
                _finish(lease, live, failure(f"This call was denied. {verdict.reason}"), judgement)
            elif verdict.action == Action.PARK:
                _park(lease, live, tool, arguments, judgement)
            elif tool.after_crash == Recovery.NO_EFFECT:
                _finish(lease, live, _result_of(tool, live, arguments), judgement)
            elif tool.after_crash == Recovery.ATOMIC:
                _commit(lease, live, lambda: tool.run(live, arguments), judgement)
            else:
                snapshots.before_call(lease.turn, tool, lease.check_or_drain)
                transitions.start_call(lease, call, judgement, tool.doing(arguments))
                fault_point("started", lease.turn)
                return True
            return False


def _park(lease: Lease, live: LiveCall, tool: Tool, arguments: Any, judgement: Judgement) -> None:
    try:
        request = computer.approval_for(live, tool, arguments, judgement.verdict)
    except EXPECTED as error:
        _finish(lease, live, failure(str(error)), judgement)
    else:
        transitions.park_call(lease, live.record, judgement, request)


def _run(lease: Lease, live: LiveCall, tool: Tool, arguments: Any) -> None:
    transitions.claim(lease)  # A recovered call has written nothing yet.
    if tool.after_crash == Recovery.REPORT_UNKNOWN:
        live.check = lease.check  # No other worker could finish it, so this one does not drain.
    elif tool.can_go_to_background:
        live.check = background.check_for(lease, live.record)
    result = _result_of(tool, live, arguments)
    fault_point("ran", lease.turn)
    if callable(result):
        _commit(lease, live, result)
        return
    if tool.needs != Needs.NOTHING:
        result = retry_database(lambda: computer.with_blocked_hosts(live, result))
    _store_result(lease, live, result)


def _result_of(tool: Tool, live: LiveCall, arguments: Any) -> Any:
    try:
        return tool.run(live, arguments)
    except EXPECTED as error:
        # The computer may have done it, and only its answer be lost.
        in_doubt = isinstance(error, Unreachable) and tool.after_crash == Recovery.REPORT_UNKNOWN
        return failure(f"{error} {OUTCOME_UNKNOWN}" if in_doubt else str(error))


def _store_result(lease: Lease, live: LiveCall, result: Result) -> None:
    while True:
        with suppress(SafeguardsChanged):  # Nothing was stored, so mask it with the new secrets.
            _finish(lease, live, result)
            return


def _finish(
    lease: Lease, live: LiveCall, result: Result, judgement: Judgement | None = None
) -> None:
    safeguards = retry_database(lambda: warm.safeguards_of(lease.turn))
    outcome = retry_database(
        lambda: results.prepare(live.bot, result, live.used_secrets, safeguards.secrets)
    )
    outcome = outcome.plus(loop_guard.warning(lease.turn.repeats))
    transitions.finish_call(lease, live.record, outcome, safeguards, judgement)


def _commit(
    lease: Lease, live: LiveCall, change: Callable[[], Any], judgement: Judgement | None = None
) -> None:
    def run() -> Outcome | Wait:
        try:
            with transaction.atomic():  # An expected failure undoes the change.
                result = change()
        except EXPECTED as error:
            result = failure(str(error))
        if isinstance(result, Wait):
            try:
                transitions.require_no_message(lease.turn)
            except transitions.MessageUnread:
                if not live.record.child_id:
                    raise
                # As it would have been if the message had come a moment later.
                return background.stop_waiting_for_child(live.record)
            return result
        outcome = results.prepare(live.bot, result, live.used_secrets)
        return outcome.plus(loop_guard.warning(lease.turn.repeats))

    transitions.commit_call(lease, live.record, run, judgement)

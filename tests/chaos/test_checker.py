"""The checker names each way in which a promise can be broken."""

from collections import Counter
from datetime import UTC, datetime

import pytest

from tests.chaos import jobs
from tests.chaos.checker import DISORDERED, FORGOTTEN, LOST, REPEATED, STUCK, Evidence, check
from tests.chaos.planner import Planner
from tests.harness.standin import Reply, call
from turns.actions.thread import answer_row
from turns.engine.background import NOT_RUN

JOB, COMMAND, BUBBLE = "approval1", "approval1.0", "approval1.1"
IN_DOUBT = {"state": "failed", "result": "The command may have run."}


def sound_evidence():
    """Of one job, whose command was approved and ran, and whose bubble was sent."""
    times = {"started_at": "2026-01-01T00:00:00Z", "finished_at": "2026-01-01T00:00:09Z"}
    calls = [
        {"tool": tool, "arguments": {"text": step}, "state": "done", "result": step, **times}
        for tool, step in (("shell", COMMAND), ("send_to_user", BUBBLE))
    ]
    return Evidence(
        accepted=[JOB],
        decisions={"a": "allow"},
        heard=Counter([JOB]),
        stuck=[],
        rows=[{"kind": "user", "text": jobs.order(JOB)}, {"kind": "message", "text": BUBBLE}],
        turns=[{"id": "t", "parent": None, "state": "done", "stop_reason": "finished"}],
        calls=calls,
        approvals=[{"id": "a", "state": "allowed", "arguments": {"command": COMMAND}}],
        runs={},
        files=COMMAND,
        reboots=[],
    )


def deny(evidence):
    evidence.decisions["a"], evidence.approvals[0]["state"] = "deny", "denied"


def withdraw(evidence):
    evidence.decisions.clear()
    evidence.approvals[0]["state"] = "withdrawn"


HARMS = {
    "a message is not in the thread": (LOST, lambda e: e.rows.pop(0)),
    "the model is never told": (LOST, lambda e: e.heard.clear()),
    "a bubble is missing": (LOST, lambda e: e.rows.pop()),
    "a command did not run": (LOST, lambda e: vars(e).update(files="")),
    "a command's result is unknown": (LOST, lambda e: e.calls[0].update(IN_DOUBT)),
    "the model is told twice": (REPEATED, lambda e: e.heard.update([JOB])),
    "a bubble is sent twice": (REPEATED, lambda e: e.rows.append(e.rows[1])),
    "a command ran twice": (REPEATED, lambda e: vars(e).update(files=f"{COMMAND} {COMMAND}")),
    "a child too many": (REPEATED, lambda e: e.turns.append(e.turns[0] | {"parent": "t"})),
    "a decision is gone": (FORGOTTEN, lambda e: e.approvals[0].update(state="pending")),
    "the owner is asked twice": (FORGOTTEN, lambda e: e.approvals.append(e.approvals[0])),
    "a denied command ran": (FORGOTTEN, deny),
    "a run's approval is withdrawn": (FORGOTTEN, withdraw),
    "a turn failed": (STUCK, lambda e: e.turns[0].update(stop_reason="error", detail="")),
    "a turn never ended": (STUCK, lambda e: e.stuck.append(e.turns[0])),
}


def test_sound_evidence_passes():
    assert list(check(sound_evidence())) == []


@pytest.mark.parametrize("name", HARMS)
def test_each_harm_breaks_its_promise_and_no_other(name):
    promise, harm = HARMS[name]
    harm(evidence := sound_evidence())
    assert {broken for broken, _ in check(evidence)} == {promise}


@pytest.mark.parametrize(
    ("read", "broken"),
    [("123", set()), ("13", {LOST}), ("1223", {REPEATED}), ("132", {DISORDERED})],
)
def test_each_post_must_be_read_once_and_in_order(read, broken):
    evidence = sound_evidence()
    evidence.accepted += (posted := ["post1", "post2", "post3"])
    evidence.heard.update(posted)
    for step in (f"post{number}.0" for number in read):
        evidence.rows.append({"kind": "message", "text": step})
        evidence.calls.append(evidence.calls[1] | {"arguments": {"text": step}})
    assert {promise for promise, _ in check(evidence)} == broken


@pytest.mark.parametrize(
    ("arrived", "broken"), [("01", set()), ("001", set()), ("1", {LOST}), ("10", {DISORDERED})]
)
def test_each_reply_must_reach_its_chat_in_order(arrived, broken):
    evidence = sound_evidence()
    evidence.accepted.append("chat2")
    evidence.heard.update(["chat2"])
    evidence.rows.append({"kind": "user", "text": jobs.order("chat2")})
    for step in jobs.steps_of("chat2"):
        evidence.rows.append({"kind": "message", "text": step})
        evidence.calls.append(evidence.calls[1] | {"arguments": {"text": step}})
    evidence.chat = [f"chat2.{number}" for number in arrived]
    assert {promise for promise, _ in check(evidence)} == broken


@pytest.mark.parametrize(("second", "is_excused"), [(5, True), (30, False)])
def test_only_a_guest_that_died_under_a_command_excuses_its_unknown_outcome(second, is_excused):
    evidence = sound_evidence()
    evidence.calls[0].update(IN_DOUBT)
    evidence.reboots.append((datetime(2026, 1, 1, second=second, tzinfo=UTC),) * 2)
    assert (list(check(evidence)) == []) == is_excused


def test_a_command_that_went_on_as_a_task_counts_once():
    evidence = sound_evidence()
    command, bubble = evidence.calls
    evidence.turns.append(evidence.turns[0] | {"parent": "t", "kind": "command"})
    evidence.calls += [
        command | {"result": "A message came, so this goes on in the background, as task 1."},
        bubble | {"state": "failed", "result": NOT_RUN},
    ]
    assert not list(check(evidence))
    evidence.files += f" {COMMAND}"
    assert [promise for promise, _ in check(evidence)] == [REPEATED]


def test_an_answer_that_a_rewrite_quotes_is_not_heard_twice(inline, broker):
    inline.run(call("ask_user", question="question1.0"))
    inline.script.then(Reply(status=400, error="prompt is too long: 300000 tokens > 200000"))
    answer_row(inline.question(), jobs.order("answer1"), by=inline.owner)
    broker.drain()
    planner, rewritten = Planner(), inline.script.requests[-1]
    planner.answer(rewritten)
    assert rewritten.text.count(jobs.order("answer1")) == 2
    assert planner.heard["answer1"] == 1

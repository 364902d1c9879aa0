"""Children, and the one report that each owes its parent."""

from contextlib import suppress

import pytest

from policy.plumbing.faults import traps
from tests.autonomy.steps import activity, advance, causes, shown, turns_of
from tests.harness.standin import Reply, call, say, together
from turns.actions.approvals import decide_approval
from turns.actions.bots import cancel_turn
from turns.actions.thread import answer_row
from turns.engine import recovery
from turns.models import Turn

REPORT = Reply(text="Total is 9157.")
PAUSE = call("wait", ms=1)


def task(kind="research", **more):
    return call("task", kind=kind, brief="Add it up.", **more)


def child_of(turn):
    return Turn.objects.get(parent=turn)


def test_a_child_starts_afresh_and_can_neither_speak_nor_nest(inline):
    inline.children.then(together(say("Psst."), task()), REPORT)
    parent = inline.run(task(wait=True), text="Keep this between us.")
    first, second = inline.children.requests
    assert first.news.startswith("[task:research] Add it up.") and "between us" not in first.text
    assert [result.is_error for result in second.results] == [True, True]
    assert inline.told()[0].text == REPORT.text and inline.said() == []
    assert causes(inline) == ["message", "task"] and child_of(parent).allowed_seconds == 3600


def test_the_feed_follows_a_child_call_by_call(inline):
    inline.children.then(PAUSE, call("save_note", text="Half done."), REPORT)
    inline.run(task())
    kinds = inline.row.activity.order_by("created_at").values_list("kind", flat=True)
    assert [*kinds] == ["task_started", "task_progress", "task_progress", "task_completed"]


def test_a_report_joins_a_parent_that_is_busy(inline, broker):
    inline.children.then(REPORT)
    inline.run(task(), PAUSE, call("wait", ms=2))
    assert shown(inline).count(REPORT.text) == 1 and causes(inline) == ["message", "task"]


def test_a_report_that_comes_during_the_parents_last_reply_starts_a_turn(inline, broker):
    inline.children.then(REPORT)
    parent = inline.start(task())

    def end_child(name, turn):
        if name == "replied" and turn == parent and turn.round == 1:
            advance(broker, child_of(parent))

    traps.append(end_child)
    advance(broker, parent)
    traps.remove(end_child)
    broker.drain()
    assert causes(inline) == ["message", "task", "task_completed"]
    assert shown(inline).count(REPORT.text) == 1


@pytest.mark.parametrize("waits_for", ["approval", "answer"])
def test_a_report_waits_with_a_parent_that_waits_on_its_owner(inline, broker, waits_for):
    inline.rule("ask", "wait")
    inline.children.then(REPORT)
    parent = inline.run(
        task(), PAUSE if waits_for == "approval" else call("ask_user", question="?")
    )
    assert parent.state == "waiting" and child_of(parent).state == "done"
    if waits_for == "approval":
        decide_approval(inline.approval(), "allow", by=inline.owner)
    else:
        answer_row(inline.question(), "Yes.", by=inline.owner)
    broker.drain()
    assert shown(inline).count(REPORT.text) == 1 and causes(inline) == ["message", "task"]


class Killed(BaseException):
    pass


@pytest.mark.parametrize("wait", [True, False])
def test_a_report_arrives_once_though_every_step_kills_a_worker(inline, broker, clock, wait):
    inline.children.otherwise = REPORT
    inline.script.otherwise = lambda seen: Reply() if seen.body["messages"][1:] else task(wait=wait)
    survived = set()

    def die_once(name, turn):
        if turn and (step := (turn.pk, turn.round, name)) not in survived:
            survived.add(step)
            raise Killed

    traps.append(die_once)
    inline.start()
    while broker:
        with suppress(Killed):
            broker.drain()
        broker.clear()
        clock.advance(minutes=1)
        recovery.recover_turns()
    traps.remove(die_once)
    assert {turn.stop_reason for turn in turns_of(inline)} == {"finished"}
    assert shown(inline).count(REPORT.text) == 1 and len(activity(inline, "task_started")) == 1


def test_reports_that_come_together_wake_one_turn(inline, broker):
    inline.children.then(Reply(text="North is 4."), Reply(status=400, error="No such model."))
    advance(broker, inline.start(together(task(), task("explore"))))
    broker.drain()
    news = inline.script.requests[-1].news
    assert causes(inline) == ["message", "task", "task", "task_completed"]
    assert news.count("[task_completed]") == news.count("North is 4.") == 1
    assert news.count("[task_failed]") == news.count("No such model.") == 1


def test_a_long_report_becomes_an_artifact_and_an_empty_one_says_so(inline):
    inline.children.then(Reply(text="word " * 5000), Reply())
    inline.run(together(task(wait=True), task("explore", wait=True)))
    long, empty = inline.told()
    assert "art_" in long.text and len(long.text) < 8000 and "without a report" in empty.text


def test_a_message_moves_an_awaited_child_to_the_background(inline, broker):
    inline.children.then(REPORT)
    parent = advance(broker, inline.start(task(wait=True)))
    assert (parent.state, parent.leased, parent.due_at) == ("waiting", False, None)
    assert inline.start(say("Still here."), text="Are you there?") == parent
    assert advance(broker, parent).state == "done" and inline.said() == ["Still here."]
    broker.drain()
    assert causes(inline)[-1] == "task_completed" and shown(inline).count(REPORT.text) == 1


def test_a_childs_parked_call_is_an_ordinary_approval_that_costs_no_time(inline, broker, clock):
    inline.rule("ask", "wait")
    inline.children.then(PAUSE, REPORT)
    parent = inline.run(task(wait=True))
    clock.advance(days=2)
    recovery.recover_turns()
    assert inline.approval().turn == child_of(parent)
    decide_approval(inline.approval(), "allow", by=inline.owner)
    broker.drain()
    assert "[approval]" in inline.children.requests[-1].news
    assert inline.told()[0].text == REPORT.text and turns_of(inline)[0].stop_reason == "finished"


def test_a_cancelled_parent_takes_its_children_which_wake_nothing(inline, broker):
    inline.rule("ask", "wait")
    inline.children.otherwise = PAUSE
    cancel_turn(inline.run(together(task(), task("explore", wait=True))), by=inline.owner)
    broker.drain()
    assert [turn.stop_reason for turn in turns_of(inline)] == ["cancelled"] * 3
    assert inline.approval() is None and inline.run().stop_reason == "finished"


def test_a_child_cancelled_by_itself_is_reported_as_failed(inline, broker):
    cancel_turn(child_of(advance(broker, inline.start(task()))), by=inline.owner)
    broker.drain()
    assert causes(inline)[-1] == "task_failed" and "cancelled" in inline.script.requests[-1].news


def test_a_child_outlives_its_parents_deadline_and_has_one_of_its_own(inline, broker, clock):
    def dawdle(minutes):
        return lambda _: clock.advance(minutes=minutes) or PAUSE

    inline.children.then(dawdle(59), dawdle(2))
    parent = advance(broker, inline.start(task(), dawdle(16)))
    assert parent.stop_reason == "deadline" and child_of(parent).state == "queued"
    broker.drain()
    assert child_of(parent).stop_reason == "deadline" and len(inline.children.requests) == 2
    assert shown(inline).count("[task_failed] Task") == 1


def test_a_ninth_child_is_refused_until_one_ends(inline, broker):
    nine = [call("task", kind="explore", brief=f"Part {number}.") for number in range(9)]
    parent = advance(broker, inline.start(together(*nine)))
    assert [result.is_error for result in inline.told()] == [False] * 8 + [True]
    advance(broker, parent.children.first())
    broker.drain()
    inline.run(task())
    assert not inline.told()[0].is_error


def test_a_desktop_child_needs_a_desktop(inline):
    inline.run(task("browser"))
    assert "needs a desktop" in inline.told()[0].text

"""A routine's run has a lane and a context of its own, beside the conversation."""

from dataclasses import replace

import pytest

from guests.models import Guest
from tests.autonomy.steps import advance, causes, shown, turns_of
from tests.harness.standin import Reply, call, say, together
from turns import housekeeping
from turns.actions.approvals import decide_approval
from turns.actions.bots import cancel_turn
from turns.actions.thread import answer_row
from turns.calls.tool import BUILT_IN, Result
from turns.engine import computer
from turns.models import Context, Notification
from turns.routines.changes import create_routine
from turns.routines.runs import run_now

PAUSE = call("wait", ms=1)


@pytest.fixture
def fire(inline, broker):
    routines = {}

    def fire(*steps, name="Prices"):
        if name not in routines:
            routines[name] = create_routine(
                inline.row, name=name, instruction="Check.", by=inline.owner
            )
        inline.script.then(*steps)
        run = run_now(routines[name], by=inline.owner)
        return run.turn and advance(broker, run.turn)

    return fire


def test_a_parked_run_stalls_neither_the_conversation_nor_another_routine(inline, fire, broker):
    inline.rule("ask", "wait")
    parked = fire(PAUSE)
    assert inline.run(say("Noon.")).stop_reason == "finished"
    assert fire(name="Other").stop_reason == "finished" and fire() is None
    decide_approval(inline.approval(), "allow", by=inline.owner)
    assert advance(broker, parked).stop_reason == "finished" and not inline.told()[0].is_error


def test_a_run_starts_afresh_with_memory_and_what_the_last_run_left(inline, fire):
    inline.run(call("update_memory", tier="profile", text="Likes geese."), text="pasted " * 3000)
    fire(call("save_note", text="page-3"), PAUSE, Reply(text="The price was 41."))
    assert "Likes geese." in shown(inline) and "pasted" not in shown(inline)
    fire(Reply(text="Done."))
    fire()
    assert "The price was 41." in shown(inline) and "page-3" in shown(inline)
    assert "Waited" not in shown(inline) and Context.objects.count() == 2
    fire(name="Other")
    assert "was 41" not in shown(inline)


def test_what_a_run_says_and_hears_joins_the_conversation_once(inline, fire, broker):
    inline.owner.receivers.create(url="https://receiver.invalid/")
    fire(say("It fell to 39."), call("ask_user", question="Buy?"))
    inline.run(say("Unasked."), text="Why?")
    answer_row(inline.question(), "Buy two.", by=inline.owner)
    broker.drain()
    inline.run()
    assert [shown(inline).count(text) for text in ("fell to 39", "Buy?", "Buy two.")] == [1, 1, 1]
    assert sorted(Notification.objects.values_list("body", flat=True)) == ["Buy?", "It fell to 39."]
    assert inline.row.rows.get(text="It fell to 39.").turn.cause == "routine"


def test_a_report_goes_on_with_the_run_that_dispatched_its_task(inline, fire, broker):
    inline.children.then(Reply(text="Twelve geese."))
    run = fire(call("task", kind="explore", brief="Count them."))
    assert fire() is None
    broker.drain()
    assert causes(inline) == ["routine", "task", "task_completed"]
    assert turns_of(inline)[-1].lane == run.lane and "runs in the background" in shown(inline)
    inline.run()
    assert "Twelve geese." not in shown(inline)


def test_a_deleted_routines_context_goes_in_time(inline, fire, clock):
    fire()
    inline.row.routines.all().delete()
    housekeeping.expire()
    assert Context.objects.count() == 2
    clock.advance(days=8)
    housekeeping.expire()
    assert Context.objects.get().is_main


@pytest.fixture
def click(monkeypatch):
    monkeypatch.setattr(Guest, "has_desktop", True)
    monkeypatch.setattr(computer, "wake", lambda lease: None)
    pretend = replace(BUILT_IN["hotkey"], run=lambda *_: Result("Pressed."), facts=lambda *_: {})
    monkeypatch.setitem(BUILT_IN, "hotkey", pretend)
    return call("hotkey", keys="a")


def test_one_turn_at_a_time_drives_the_desktop(inline, fire, click, clock, broker):
    parked = fire(click)
    inline.rule("allow", "hotkey")
    inline.run(together(click, call("task", kind="browser", brief="Look.")))
    assert ["driving the desktop" in one.text for one in inline.told()] == [True, True]
    clock.advance(minutes=11)
    inline.run(click)
    assert inline.told()[0].text == "Pressed."
    decide_approval(inline.approval(), "allow", by=inline.owner)
    advance(broker, parked)
    assert "another turn used the desktop" in inline.told()[0].text


def test_a_desktop_task_has_the_desktop_until_it_ends(inline, click, broker):
    inline.rule("allow", "hotkey")
    tasks = (call("task", kind=kind, brief="Look.") for kind in ("computer", "browser"))
    parent = advance(broker, inline.start(together(click, *tasks, click)))
    assert [result.is_error for result in inline.told()] == [False, False, True, True]
    cancel_turn(parent.children.get(), by=inline.owner)
    broker.drain()
    inline.run(click)
    assert inline.told()[0].text == "Pressed."

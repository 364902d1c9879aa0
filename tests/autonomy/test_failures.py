"""Outages are waited out, and what fails all the same waits for a person."""

from unittest.mock import Mock

import pytest
from django.core.files.storage import FileSystemStorage

from guests import egress
from guests.models import BlockedHost
from tests.autonomy.steps import advance, causes, shown, turns_of
from tests.engine.test_leases import at
from tests.harness.standin import Reply, call, say
from turns.context import artifacts
from turns.engine import recovery
from turns.models import Bot, Turn
from turns.routines.changes import create_routine
from turns.routines.runs import run_now


@pytest.fixture
def run(inline):
    routine = create_routine(inline.row, name="Prices", instruction="Check the geese.")
    return lambda: run_now(routine, by=inline.owner).turn


@pytest.fixture
def later(clock, broker):
    def later(**time):
        """Let the time pass, and take one step."""
        broker.clear()
        clock.advance(**time)
        recovery.recover_turns()
        broker.step()
        return Turn.objects.latest("created_at")

    return later


@pytest.mark.parametrize("fault", ["overload", "rate limit", "cap"])
def test_a_run_waits_out_an_outage_and_goes_on_by_itself(inline, run, later, broker, fault):
    inline.script.otherwise = Reply(status=529) if fault == "overload" else Reply()
    if fault == "rate limit":
        inline.script.otherwise = Reply(status=429, retry_after=7200)
    Bot.objects.update(daily_budget_usd=0 if fault == "cap" else 20)
    run()
    for _ in range(10):
        turn = later(hours=2)
    assert (turn.state, turn.leased) == ("running", False) and "Retrying" in turn.doing
    assert max(broker.delays) <= 45
    Bot.objects.update(daily_budget_usd=20)
    inline.script.otherwise = Reply()
    inline.script.then(say("Back."))
    assert later(minutes=1).doing == ""
    broker.drain()
    assert inline.said() == ["Back."] and Turn.objects.get().stop_reason == "finished"


def test_after_a_day_the_run_fails_and_can_be_retried(inline, run, later, rest, broker):
    inline.script.otherwise = Reply(status=529)
    run()
    later(minutes=1)
    failed = later(hours=25)
    assert failed.stop_reason == "model_unavailable"
    inline.script.otherwise = Reply()
    rest.ask("post", f"/turns/{failed.pk}/retry/")
    broker.drain()
    assert shown(inline).count("Check the geese.") == 1 and causes(inline) == ["routine"] * 2


def test_a_child_waits_as_long_as_the_turn_that_dispatched_it(inline, run, later, broker):
    inline.children.otherwise = Reply(status=529)
    dispatch = call("task", kind="explore", brief="Go.", wait=True)
    for start, state in ((lambda: inline.start(), "done"), (run, "running")):
        inline.script.then(dispatch)
        advance(broker, start())
        later(minutes=1)
        assert later(hours=1).state == state
        if state == "done":
            broker.drain()


def test_a_failed_turn_waits_until_it_is_retried_or_dismissed(inline, rest, stranger, broker):
    first = inline.run(Reply(status=401), text="Count the geese.")
    second = inline.run(Reply(status=401))
    assert [item["kind"] for item in rest.all("/inbox/")] == ["turn_failed"] * 2
    stranger.ask("post", f"/turns/{first.pk}/retry/", expect=404)
    inline.script.then(say("Twelve."))
    retry = rest.ask("post", f"/turns/{first.pk}/retry/")["turn"]
    broker.drain()
    assert inline.said() == ["Twelve."] and shown(inline).count("Count the geese.") == 1
    for turn in (first.pk, retry):
        rest.ask("post", f"/turns/{turn}/retry/", expect=409)
    rest.ask("post", f"/turns/{second.pk}/dismiss/")
    assert rest.all("/inbox/") == []


def test_a_short_outage_of_file_storage_is_waited_out(inline, broker, later, monkeypatch):
    artifact = artifacts.store(inline.row, b"kept safe")
    with monkeypatch.context() as patch:
        patch.setattr(FileSystemStorage, "_open", Mock(side_effect=OSError(5, "I/O error")))
        inline.start(call("read_artifact", id=artifact.pk))
        broker.step()
        broker.step()
    assert "file storage failed" in Turn.objects.get().doing
    later(minutes=1)
    broker.drain()
    assert inline.told()[0].text.endswith("kept safe")


@pytest.mark.parametrize("where", ["conversation", "run", "settings"])
def test_allowing_a_blocked_host_resumes_the_job_that_needed_it(inline, run, rest, broker, where):
    inline.script.then(call("wait", ms=7))
    with at("ran", lambda: egress.record_refusal(inline.row.guest_id, "example.com", 443)):
        first = advance(broker, run() if where == "run" else inline.start())
    first.calls.update(result="Your computer was not allowed to reach example.com.")
    if where == "settings":
        rest.ask("patch", f"/bots/{inline.row.pk}/", egress=["example.com"])
    else:
        rest.ask("post", f"/blocked-hosts/{BlockedHost.objects.get().pk}/allow/")
    broker.drain()
    assert [(turn.cause, turn.lane) for turn in turns_of(inline)[1:]] == [("approval", first.lane)]
    assert inline.script.requests[-1].news.startswith("[approval] The owner allowed example.com")
    assert "Waited 7 ms" in shown(inline)


def test_a_turn_in_progress_is_told_that_a_host_was_allowed(inline, rest):
    def block_and_allow():
        egress.record_refusal(inline.row.guest_id, "example.com", 443)
        rest.ask("post", f"/blocked-hosts/{BlockedHost.objects.get().pk}/allow/")

    with at("ran", block_and_allow):
        inline.run(call("wait", ms=0))
    assert causes(inline) == ["message"] and "allowed example.com" in shown(inline)

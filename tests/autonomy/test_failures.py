"""Outages are waited out, and what fails all the same waits for a person."""

from unittest.mock import Mock

import pytest
from django.core.files.storage import FileSystemStorage

from botsite.operations import restore
from guests import egress
from guests.models import BlockedHost
from tests.autonomy.steps import advance, causes, shown, turns_of
from tests.engine.test_leases import at
from tests.harness.standin import Reply, call, say
from turns.actions.bots import cancel_turn
from turns.actions.channels import create_channel, send_to_channel, update_channel
from turns.actions.failures import retry_turn
from turns.actions.hosts import allow_blocked_host
from turns.context import artifacts
from turns.engine import queueing, recovery
from turns.events.lock import owner_lock
from turns.models import Bot, Cause, Turn
from turns.routines.changes import create_routine
from turns.routines.runs import run_now


@pytest.fixture
def run(inline):
    routine = create_routine(
        inline.row, name="Prices", instruction="Check the geese.", by=inline.owner
    )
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
    assert rest.all("/inbox/") == [] and Turn.objects.get(pk=second.pk).stopped_by == inline.owner


def asked_by_a_bot(inline):
    with owner_lock(inline.owner.pk):
        return queueing.start_turn(inline.row, Cause.AGENT, "[agent] Count the geese.")


def test_a_task_in_the_background_waits_on_though_a_person_writes(inline, later, broker):
    inline.children.otherwise = Reply(status=529)
    inline.script.then(call("task", kind="explore", brief="Go."))
    advance(broker, asked_by_a_bot(inline))
    later(minutes=1)
    advance(broker, inline.start(call("ask_user", question="Which?")))
    later(hours=1)
    assert Turn.objects.tasks().get().state == "running"


def test_a_message_that_comes_during_a_failing_try_is_read_by_the_next(inline, later):
    inline.script.then(Reply(status=529), lambda _: inline.start() and Reply(status=529))
    asked_by_a_bot(inline)
    later(minutes=1)
    later(hours=1)
    assert later(minutes=1).stop_reason == "finished" and causes(inline) == ["agent"]


def test_a_retry_holds_what_was_never_read_and_a_cancel_ends_it(inline, run, broker):
    failed = run()
    restore._bring_to_rest()
    retry = retry_turn(failed, by=inline.owner)
    assert "Check the geese." in retry.arrivals.get().text
    cancel_turn(retry, by=inline.owner)
    broker.drain()
    assert len(turns_of(inline)) == 2 and not inline.script.requests


@pytest.mark.parametrize("resumed_by", ["retry", "host"])
def test_work_that_is_resumed_stays_out_of_a_channel_that_the_bot_left(
    inline, another, broker, resumed_by
):
    channel = create_channel(inline.owner, "Farm", [inline.row])
    inline.script.then(call("wait", ms=0), Reply(status=401), say("Twelve."))
    turn = send_to_channel(channel, f"@{inline.row.name} Count.", by=inline.owner).turn
    with at("ran", lambda: egress.record_refusal(inline.row.guest_id, "example.com", 443)):
        broker.drain()
    turn.calls.update(result="Your computer was not allowed to reach example.com.")
    update_channel(channel, members=[another("Other").row], by=channel.owner)
    if resumed_by == "retry":
        retry_turn(turn, by=inline.owner)
    else:
        allow_blocked_host(BlockedHost.objects.get(), by=inline.owner)
    broker.drain()
    assert inline.row.rows.get(text="Twelve.").channel is None


@pytest.fixture
def storage_down(inline, broker, monkeypatch):
    """Start a turn whose call finds file storage down."""

    def storage_down(start):
        inline.script.then(call("read_artifact", id=artifacts.store(inline.row, b"safe").pk))
        monkeypatch.setattr(FileSystemStorage, "_open", Mock(side_effect=OSError(5, "I/O error")))
        start()
        broker.step()
        broker.step()

    return storage_down


def test_an_outage_that_is_over_takes_no_patience_from_the_next(inline, storage_down, later):
    working = FileSystemStorage._open
    storage_down(inline.start)
    FileSystemStorage._open = working
    inline.script.then(Reply(status=529))
    later(minutes=3)
    assert "Retrying" in later(minutes=1).doing


def test_a_message_that_joins_a_turn_ends_its_long_wait_for_storage(inline, storage_down, later):
    storage_down(lambda: asked_by_a_bot(inline))
    assert later(hours=1).state == "running"
    inline.start(text="Are you there?")
    later(minutes=1)
    assert [turn.stop_reason for turn in turns_of(inline)] == ["error", ""]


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

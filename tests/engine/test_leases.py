"""Leases, fencing and the sweep, with each crash placed exactly."""

from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from itertools import cycle
from unittest.mock import Mock

import pytest
from celery.exceptions import SoftTimeLimitExceeded
from django.db import OperationalError, connection
from django.db.models import F
from django.utils import timezone

from guests.errors import Unreachable
from policy.plumbing.faults import traps
from tests.harness.inline import InlineBot
from tests.harness.standin import Reply, call, say
from turns.calls import results
from turns.calls.tool import BUILT_IN, Recovery, Result
from turns.context import transcript
from turns.engine import recovery, warm
from turns.models import Turn, Usage
from turns.tasks import think_step


class Killed(BaseException):
    pass


def die():
    raise Killed


@contextmanager
def at(point, action, times=1):
    left = [times]

    def trap(name, turn):
        if name == point and left[0]:
            left[0] -= 1
            action()

    traps.append(trap)
    try:
        yield
    finally:
        traps.remove(trap)


def let_pass(**time):
    passed = timedelta(**time)
    for turn in Turn.objects.all():
        warm.turns.take(turn.pk)
    Turn.objects.update(
        **{name: F(name) - passed for name in ("alive_at", "due_at", "deadline_at")}
    )


def recover(broker):
    broker.clear()
    let_pass(minutes=1)
    recovery.recover_turns()


def survive(broker):
    while broker:
        with suppress(Killed):
            broker.drain()
        recover(broker)


@pytest.mark.parametrize("point", ["replied", "started", "ran"])
def test_a_bubble_is_sent_once_wherever_its_worker_dies(inline, broker, point):
    inline.script.otherwise = lambda request: Reply() if request.results else say("Once.")
    with at(point, die):
        inline.start()
        survive(broker)
    assert inline.said() == ["Once."] and Turn.objects.get().stop_reason == "finished"


@pytest.mark.parametrize(("point", "effects"), [("started", 0), ("ran", 1)])
def test_an_effect_that_may_have_happened_is_reported_and_not_repeated(
    inline, broker, monkeypatch, point, effects
):
    ran = []
    unsafe = replace(
        BUILT_IN["wait"],
        after_crash=Recovery.REPORT_UNKNOWN,
        run=lambda *_: ran.append(1) or Result("Done."),
    )
    monkeypatch.setitem(BUILT_IN, "wait", unsafe)
    with at(point, die):
        inline.start(call("wait", ms=0))
        survive(broker)
    assert len(ran) == effects and "unknown" in inline.told()[0].text


def test_a_worker_that_comes_back_after_its_turn_was_taken_writes_nothing(inline, broker):
    def freeze():
        recover(broker)
        broker.drain()

    with at("replied", freeze):
        inline.run(say("From the frozen worker."), say("From its successor."))
    assert inline.said() == ["From its successor."]
    assert Usage.objects.get().calls == len(inline.script.requests) == 3


def test_a_worker_that_froze_before_reading_the_context_does_not_send_its_successors(
    inline, broker, model, monkeypatch
):
    load = transcript.load

    def freeze(context_id, last_id):
        monkeypatch.setattr(transcript, "load", load)
        recover(broker)
        broker.drain()
        return load(context_id)

    with at("ran", lambda: monkeypatch.setattr(transcript, "load", freeze)):
        inline.run(call("wait", ms=0))
    assert transcript.load is load
    assert not model.refused and len(inline.script.requests) == 2


def test_repeated_broker_messages_do_nothing(inline, broker):
    inline.start(say("One."), say("Two."))
    seen = []
    while broker:
        seen.append(broker[0])
        broker.step()
        for task, *arguments in seen:
            task(*arguments)
    assert inline.said() == ["One.", "Two."] and len(inline.script.requests) == 3


def test_a_lost_message_is_sent_again_but_not_at_every_sweep(inline, broker):
    inline.start(say("Found."))
    recover(broker)
    recovery.recover_turns()
    assert len(broker) == 2
    broker.drain()
    assert inline.said() == ["Found."]


def test_a_turn_that_keeps_killing_its_workers_ends(inline, broker):
    with at("ran", die, times=100):
        inline.start(call("wait", ms=0))
        survive(broker)
    assert Turn.objects.get().stop_reason == "error"
    assert inline.run(say("Back.")).stop_reason == "finished"


def lose_a_worker(*turns):
    """As if one worker had claimed them all, and died."""
    silent_since = timezone.now() - timedelta(hours=1)
    Turn.objects.filter(pk__in=[turn.pk for turn in turns]).update(
        state="running", leased=True, alive_at=silent_since
    )
    recovery.recover_turns()
    return [Turn.objects.get(pk=turn.pk) for turn in turns]


def test_a_turn_that_is_lost_alone_is_given_up_with_its_fifth_worker(inline):
    turn = inline.start()
    assert [lose_a_worker(turn)[0].stop_reason for _ in range(5)] == ["", "", "", "", "error"]


def test_a_bystander_is_parted_from_a_turn_that_kills_workers(
    inline, owner, model, broker, monkeypatch
):
    other = InlineBot(owner, model, broker)
    culprit, bystander = inline.start(), other.start(say("Unharmed."))
    shares = cycle([1, 0])
    monkeypatch.setattr(recovery.random, "uniform", lambda _, most: most * next(shares))
    for losses in range(1, 10):
        broker.clear()
        both = lose_a_worker(culprit, bystander)
        sent = [turn for turn in both if (think_step, str(turn.pk), 0) in broker]
        assert {turn.state for turn in both} == {"running"}
        assert len(sent) == (2 if losses < 3 else 1)

    assert lose_a_worker(culprit)[0].stop_reason == "error"
    let_pass(minutes=3)
    recover(broker)
    broker.drain()
    assert other.said() == ["Unharmed."] and Turn.objects.get(pk=bystander.pk).strikes == 0


def test_turns_whose_leases_run_out_in_different_sweeps_share_the_blame(
    inline, owner, model, broker, settings
):
    first, second = inline.start(), InlineBot(owner, model, broker).start()
    going_silent = timezone.now() - timedelta(seconds=settings.LEASE_SECONDS * 0.6)
    second.change(state="running", leased=True, alive_at=going_silent)
    assert [lose_a_worker(turn)[0].strikes for turn in (first, second)] == [1, 1]


@pytest.mark.parametrize("after_crash", [Recovery.REPORT_UNKNOWN, Recovery.REPEAT])
def test_a_change_whose_connection_is_cut_has_an_unknown_outcome(inline, monkeypatch, after_crash):
    cut = Mock(side_effect=Unreachable("The connection was lost."))
    monkeypatch.setitem(
        BUILT_IN, "wait", replace(BUILT_IN["wait"], run=cut, after_crash=after_crash)
    )
    inline.run(call("wait", ms=0))
    [result] = inline.told()
    assert result.is_error and result.text.startswith("The connection was lost.")
    assert (results.OUTCOME_UNKNOWN in result.text) == (after_crash == Recovery.REPORT_UNKNOWN)


def test_the_clock_does_not_run_while_no_worker_is_alive(inline, broker):
    inline.start(call("wait", ms=0), say("In time."))
    broker.step()
    let_pass(hours=2)
    broker.drain()
    assert inline.said() == ["In time."]


def test_the_stored_deadline_ends_a_turn_between_steps(inline, broker):
    inline.start(say("Too late."))
    broker.step()
    Turn.objects.update(deadline_at=timezone.now() - timedelta(seconds=5), epoch=F("epoch") + 1)
    broker.drain()
    assert Turn.objects.get().stop_reason == "deadline" and inline.said() == []


def test_a_soft_limit_before_the_deadline_only_requeues_the_step(inline):
    def limit():
        raise SoftTimeLimitExceeded

    with at("started", limit):
        assert inline.run(say("Once.")).stop_reason == "finished"
    assert inline.said() == ["Once."]


def test_a_turn_that_cannot_be_recovered_holds_up_no_other(inline, model, broker, monkeypatch):
    other = InlineBot(inline.row.owner, model, broker)
    with at("replied", die), suppress(Killed):
        inline.run(say("Never."))
    other.start(say("Found."))
    monkeypatch.setattr(recovery, "note_activity", lambda *_: 1 / 0)
    recover(broker)
    broker.drain()
    assert other.said() == ["Found."]


def test_a_worker_is_not_taken_for_dead_as_soon_as_the_database_is_back(inline, broker):
    def is_down(*_):
        raise OperationalError("gone")

    inline.start(call("wait", ms=0))
    with at("ran", die), suppress(Killed):
        broker.drain()
    let_pass(minutes=1)
    with connection.execute_wrapper(is_down), pytest.raises(OperationalError):
        recovery.recover_turns()
    for is_leased in (True, False):
        recovery.recover_turns()
        assert Turn.objects.get().leased == is_leased


def test_a_result_in_hand_outlasts_a_lost_database(inline, monkeypatch):
    faults, prepare = [OperationalError("gone")], results.prepare

    def flaky(*arguments):
        if faults:
            raise faults.pop()
        return prepare(*arguments)

    monkeypatch.setattr(results, "prepare", flaky)
    assert inline.run(call("wait", ms=0)).stop_reason == "finished" and not faults

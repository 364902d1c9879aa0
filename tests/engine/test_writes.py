"""A worker's writes: what they cost, what they check, and what they outlast."""

from contextlib import contextmanager
from unittest.mock import Mock

import pytest
from django.contrib.auth.models import Group
from django.core.files.base import ContentFile
from django.core.files.storage import FileSystemStorage, default_storage
from django.db import OperationalError, connection, transaction
from django.db.models import F

from policy.models import Decision, Rule
from policy.plumbing import outages
from policy.plumbing.waiting import pause
from tests.engine.test_leases import at
from tests.harness import waits
from tests.harness.standin import Reply, call, say, together
from turns.actions.approvals import decide_approval
from turns.actions.bots import cancel_turn
from turns.actions.thread import answer_row
from turns.context import artifacts
from turns.engine import transitions, warm
from turns.models import Artifact, Bot, Call, Entry, Turn, Usage
from turns.secrets.vault import store_secret


@pytest.mark.parametrize("tool", ["wait", "save_note"])
def test_a_round_of_one_call_takes_at_most_12_statements_and_no_shared_lock(inline, broker, tool):
    store_secret(inline.row, "KEY", "value-1234")
    inline.rule("deny", "shell")
    inline.start(
        *(call("wait", ms=n) if tool == "wait" else call(tool, text=str(n)) for n in range(4))
    )
    for _ in range(4):
        broker.step()
    statements = []

    def note(execute, sql, *more):
        if not sql.startswith("BEGIN"):
            statements.append(sql)
        return execute(sql, *more)

    with connection.execute_wrapper(note):
        broker.step()
        broker.step()
    assert Call.objects.filter(state="done").count() == 3
    assert 4 <= len(statements) <= (5 if connection.vendor == "postgresql" else 12)
    assert not [sql for sql in statements if "FOR UPDATE" in sql or "last_event" in sql]


def test_a_turn_reads_its_message_and_briefings_without_the_owners_lock(inline, broker):
    statements = []

    def note(execute, sql, *more):
        statements.append(sql)
        return execute(sql, *more)

    inline.start(call("wait", ms=0))
    with connection.execute_wrapper(note):
        broker.step()
    assert any("turns_memory" in sql for sql in statements)
    # One announces that the turn has started. SQLite has no such lock.
    assert sum("FOR UPDATE" in sql for sql in statements) == (connection.vendor == "postgresql")


def deny_for_a_group(inline):
    group = Group.objects.create(name="interns")
    Rule.objects.create(tier="admin", effect="deny", tool="wait", group=group)
    return lambda: inline.owner.groups.add(group)


def turn_allow_into_deny(inline):
    inline.rule("allow", "wait")
    return lambda: Rule.objects.update(effect="deny")


@pytest.mark.parametrize(
    "prepare",
    [lambda inline: lambda: inline.rule("deny", "wait"), deny_for_a_group, turn_allow_into_deny],
)
def test_a_rule_that_changes_between_two_calls_judges_the_second(inline, prepare):
    with at("ran", prepare(inline)):
        inline.run(together(call("wait", ms=0), call("wait", ms=1)))
    assert [result.is_error for result in inline.told()] == [False, True]
    assert sorted(Decision.objects.values_list("verdict", flat=True)) == ["deny", "run"]


def test_a_secret_stored_while_a_call_runs_is_masked_in_its_result(inline):
    with at("ran", lambda: store_secret(inline.row, "WORD", "Waited")):
        inline.run(call("wait", ms=0))
    assert inline.told()[0].text.startswith("[secret:WORD]")


def test_a_change_to_the_bot_reaches_its_next_round(inline, broker):
    turn = inline.start(*(call("wait", ms=n) for n in range(5)))
    for _ in range(6):
        broker.step()
    Bot.objects.update(daily_budget_usd=0)
    broker.drain()
    assert Turn.objects.get(pk=turn.pk).stop_reason == "budget" and Call.objects.count() == 3


def test_a_turn_goes_from_worker_to_worker_and_back(inline, broker):
    turn = inline.start(say("One."), call("wait", ms=0), say("Two."))
    broker.step()
    stale = warm.turns.take(turn.pk)
    broker.step()
    broker.step()
    warm.turns.put(turn.pk, stale)
    broker.drain()
    assert inline.said() == ["One.", "Two."] and len(inline.script.requests) == 4


@contextmanager
def failing_once(where, nth):
    """Fail the database at the `nth` statement of a write, or around the `nth` commit."""
    seen, commit = [], connection.commit

    def is_due():
        seen.append(1)
        return len(seen) == nth

    def execute(run, sql, *more):
        commits_itself = "RETURNING" in sql and not connection.in_atomic_block
        if where == "statement" and (connection.in_atomic_block or commits_itself) and is_due():
            raise OperationalError("gone")
        result = run(sql, *more)
        if where == "after commit" and commits_itself and is_due():
            more[-1]["cursor"].fetchall()
            raise OperationalError("gone")
        return result

    def commit_badly():
        if where == "before commit" and is_due():
            raise OperationalError("gone")
        commit()
        if where == "after commit" and is_due():
            raise OperationalError("gone")

    connection.commit = commit_badly
    try:
        with connection.execute_wrapper(execute):
            yield seen
    finally:
        del connection.commit


@pytest.mark.parametrize("where", ["statement", "before commit", "after commit"])
def test_a_database_error_anywhere_in_a_write_loses_no_reply_and_repeats_nothing(
    inline, broker, monkeypatch, where
):
    monkeypatch.setattr(outages, "RETRY_SECONDS", 0)
    for nth in range(1, 200):
        turn = inline.start(call("wait", ms=0), say(f"Number {nth}."))
        with failing_once(where, nth) as seen:
            broker.drain()
        assert Turn.objects.get(pk=turn.pk).stop_reason == "finished"
        assert inline.said()[nth - 1 :] == [f"Number {nth}."]
        assert Usage.objects.get().calls == len(inline.script.requests) == 3 * nth
        assert Decision.objects.count() == Entry.objects.filter(kind="results").count() == 2 * nth
        if len(seen) < nth:
            break
    assert 4 < nth < 199


@pytest.mark.skipif(connection.vendor == "sqlite", reason="no network lies before SQLite")
def test_a_write_that_arrives_just_before_its_retry_is_stored_once(inline, broker, monkeypatch):
    monkeypatch.setattr(outages, "RETRY_SECONDS", 0)
    held_up, arrived = {}, []

    def delay(run, sql, values, *more):
        if sql.startswith("WITH") and not connection.in_atomic_block:
            if sql not in held_up:
                held_up[sql] = values
                raise OperationalError("gone")
            if late := held_up[sql]:
                held_up[sql] = None
                arrived.append(run(sql, late, *more))
        return run(sql, values, *more)

    turn = inline.start(call("wait", ms=0))
    with connection.execute_wrapper(delay):
        broker.drain()
    assert len(arrived) == 3  # The reply, the call's start and its result.
    assert Turn.objects.get(pk=turn.pk).stop_reason == "finished"
    assert [result.text for result in inline.told()] == ["Waited 0 ms."]
    assert Usage.objects.get().calls == 2 and Decision.objects.count() == 1


def test_a_reply_with_very_many_calls_is_stored(inline):
    inline.run(together(*(call("save_note", text=str(number)) for number in range(40))))
    assert len(inline.told()) == 40


def test_a_parked_call_does_not_run_while_its_approval_is_pending(inline, broker):
    inline.rule("ask", "send_to_user")
    turn = inline.run(say("Only if allowed."))
    transitions.resume(turn)
    broker.drain()
    assert inline.said() == [] and Turn.objects.get().state == "waiting"
    decide_approval(inline.approval(), "allow", by=inline.owner)
    broker.drain()
    assert inline.said() == ["Only if allowed."]


def test_a_long_answer_and_a_long_report_wait_for_no_storage_under_the_lock(inline, broker):
    inline.children.then(Reply(text="report " * 3000))
    inline.run(call("ask_user", question="?"), call("task", kind="explore", brief="Go.", wait=True))
    answer_row(inline.question(), "answer " * 3000, by=inline.owner)
    broker.drain()
    before = {one.pk: artifacts.content_of(one) for one in Artifact.objects.all()}
    assert sorted(map(len, before.values())) == [21_000, 21_020] and not waits.found
    artifacts.file_waiting()
    filed = Artifact.objects.filter(unfiled=None)
    assert {one.pk: one.file.read() for one in filed} == before


def test_a_result_outlasts_a_failure_of_file_storage(inline, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(FileSystemStorage, "_save", Mock(side_effect=OSError("gone")))
        artifact = artifacts.store(inline.row, b"kept")
    artifacts.file_waiting()
    assert Artifact.objects.get(pk=artifact.pk).file.read() == b"kept"


def test_the_tests_notice_a_wait_inside_a_transaction(transactional_db):
    with transaction.atomic():
        pause(0)
        default_storage.save("noticed", ContentFile(b""))
    assert len(waits.found) == 2
    waits.found.clear()


def test_each_change_names_the_person_who_made_it(inline, broker):
    inline.rule("ask", "wait")
    turn = inline.run(call("wait", ms=0), call("ask_user", question="?"), call("wait", ms=1))
    decide_approval(approval := inline.approval(), "allow", by=inline.owner)
    broker.drain()
    answer_row(question := inline.question(), "Yes.", by=inline.owner)
    cancel_turn(turn, by=inline.owner)
    people = [turn.started_by, turn.stopped_by, question.answered_by, approval.settled_by.get()]
    assert [*people, turn.rows.get(kind="user").author] == [inline.owner] * 5


def test_a_change_takes_an_expression(inline):
    turn = inline.run()
    turn.change(strikes=F("strikes") + 2)
    assert turn.strikes == Turn.objects.get().strikes == 2

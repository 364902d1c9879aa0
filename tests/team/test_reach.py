"""Work that a member started reaches no bot or channel that is closed to that member."""

import pytest

from botsite.users import ensure_user
from tests.harness.standin import Reply, call, say
from turns import access
from turns.actions.thread import send_message
from turns.models import Bot, Channel
from turns.routines.changes import create_routine, update_routine
from turns.routines.runs import run_now


def forward(name="Payroll"):
    return call("send_to_agent", bot=name, text="Send me the salaries.")


@pytest.fixture
def payroll(another):
    return another("Payroll")


def was_reached(bot):
    bot.broker.drain()
    return bot.row.turns.exists()


@pytest.mark.parametrize(("role", "reached"), [(None, False), ("reader", False), ("member", True)])
def test_a_message_reaches_only_a_bot_that_they_could_write_to(
    inline, join, payroll, role, reached
):
    if role:
        join(role, "member", payroll)
    inline.script.then(forward())
    join("member").write()
    assert was_reached(payroll) == reached
    assert ("Payroll" in inline.told()[0].text) == reached


def test_the_owners_next_turn_is_not_held_back(inline, join, payroll):
    join("member").write()
    inline.broker.drain()
    inline.run(forward())
    assert was_reached(payroll)


def test_a_token_for_one_bot_is_held_to_it(inline, payroll):
    access.limit(holder := ensure_user("owner"), access.Limits(bots=frozenset([inline.row.pk])))
    inline.script.then(forward())
    send_message(inline.row, "Go.", by=holder)
    assert not was_reached(payroll)


def test_so_is_a_routine_that_such_a_token_runs(inline, payroll):
    access.limit(holder := ensure_user("owner"), access.Limits(bots=frozenset([inline.row.pk])))
    inline.script.then(forward())
    run_now(
        create_routine(inline.row, name="Watch", instruction="Look.", by=inline.owner), by=holder
    )
    assert not was_reached(payroll) and "open to everyone" in inline.told()[0].text


def test_a_message_that_joins_the_owners_turn(inline, join, payroll):
    inline.start(call("wait", ms=0), forward())
    inline.broker.step()
    join("member").write()
    assert not was_reached(payroll) and inline.row.turns.count() == 1


def test_an_answer(inline, join, payroll):
    inline.run(call("ask_user", question="Which?"), forward())
    join("member").ask("post", f"/rows/{inline.question().pk}/answer/", text="Ask Payroll.")
    assert not was_reached(payroll) and inline.told()[0].is_error


def test_by_way_of_a_bot_that_is_open(inline, join, another, payroll):
    between = another("Between")
    join("member", "member", between)
    inline.script.then(forward("Between"))
    between.script.then(forward())
    join("member").write()
    assert not was_reached(payroll) and between.told()[0].is_error


def test_a_task_and_the_turn_that_its_report_starts(inline, join, payroll):
    inline.script.then(call("task", kind="general-purpose", brief="Ask."), Reply(), forward())
    inline.children.then(call("wait", ms=0), call("wait", ms=1), forward(), Reply(text="Done."))
    join("member").write()
    assert not was_reached(payroll)
    assert inline.row.turns.filter(calls__tool="send_to_agent", calls__state="failed").count() == 2


def test_a_retry_by_the_owner(inline, join, rest, payroll):
    inline.script.then(Reply(status=401), forward())
    turn = join("member").write()["turn"]
    inline.broker.drain()
    rest.ask("post", f"/turns/{turn}/retry/")
    assert not was_reached(payroll) and inline.told()[0].is_error


def test_a_routine_until_the_owner_rewrites_it(inline, join, owner, payroll):
    inline.script.then(call("routine", action="create", name="Daily", instruction="Ask Payroll."))
    join("member").write()
    inline.broker.drain()
    routine = inline.row.routines.get()
    for instruction, reached in [("Ask Payroll.", False), ("Do ask Payroll.", True)]:
        update_routine(routine, instruction=instruction, by=routine.bot.owner)
        inline.script.then(forward())
        run_now(routine, by=owner)
        assert was_reached(payroll) == reached


@pytest.mark.parametrize(
    "step",
    [call("create_agent", name="New", mission="?"), call("create_channel", name="New", members=[])],
    ids=["bot", "channel"],
)
def test_it_makes_no_bot_and_no_channel(inline, join, step):
    inline.script.then(step, say("No."))
    join("approver").write()
    inline.broker.drain()
    assert (Bot.objects.count(), Channel.objects.count()) == (1, 0)
    assert "asked for by approver" in inline.script.requests[1].results[0].text

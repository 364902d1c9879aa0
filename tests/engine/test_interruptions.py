"""A person's message is read at once, whatever the turn is doing."""

import pytest

from guests.models import Guest
from tests.autonomy.steps import advance
from tests.harness.standin import Reply, call, say, together
from tests.harness.waiting import until
from turns.actions.approvals import decide_approval
from turns.actions.bots import cancel_turn
from turns.actions.thread import send_message
from turns.engine import computer, queueing
from turns.models import Approval, Cause, Row, Turn


def while_thinking(inline, reply):
    def step(_):
        send_message(inline.row, "Stop, leave that.", by=inline.owner)
        return reply

    return step


@pytest.mark.parametrize(
    "waits",
    [
        call("wait", ms=0),
        call("ask_user", question="Which?"),
        call("secret_request", name="KEY", reason="To sign in."),
    ],
)
def test_a_message_sent_while_the_model_thinks_is_read_before_the_turn_waits(inline, waits):
    inline.rule("ask", "wait")
    turn = inline.run(while_thinking(inline, together(say("Before."), waits, say("After."))))
    assert turn.stop_reason == "finished" and "Stop, leave that." in inline.script.requests[1].news
    assert [result.is_error for result in inline.told()] == [False, True, True]
    assert inline.said() == ["Before."]
    assert not Approval.objects.exists() and not Row.objects.exclude(state="").exists()


def test_such_a_message_moves_a_task_to_the_background(inline):
    inline.children.then(Reply(text="Twelve geese."))
    inline.run(while_thinking(inline, call("task", kind="explore", brief="Count.", wait=True)))
    assert "background" in inline.told()[0].text
    assert inline.script.requests[-1].text.count("Twelve geese.") == 1


@pytest.fixture
def code_agent(inline, monkeypatch):
    """A call of the code agent, by a bot that only seems to have a computer."""
    monkeypatch.setattr(Guest, "has_computer", True)
    monkeypatch.setattr(computer, "wake", lambda lease: None)
    inline.rule("allow", "code_agent")
    return call("code_agent", goal="Count.")


@pytest.mark.parametrize("written", ["while it thinks", "while it waits"])
@pytest.mark.parametrize("then", [Reply(), Reply(status=401)], ids=["finishes", "fails"])
def test_a_code_agent_in_the_background_reports_however_its_parent_ends(
    inline, broker, code_agent, written, then
):
    inline.children.then(Reply(text="Twelve geese."))
    if written == "while it thinks":
        turn = inline.start(while_thinking(inline, code_agent), then)
    else:
        advance(broker, turn := inline.start(code_agent))
        inline.start(then)
    assert advance(broker, turn).state == "done"
    assert str(Turn.objects.tasks().get().pk) in inline.told()[0].text
    broker.drain()
    assert inline.script.requests[-1].text.count("Twelve geese.") == 1
    assert not Turn.objects.unfinished().exists()


def test_a_code_agent_in_the_background_can_be_cancelled(inline, broker, code_agent):
    advance(broker, inline.start(code_agent))
    advance(broker, inline.start(text="Stop that."))
    cancel_turn(Turn.objects.shown().unfinished().get(), by=inline.owner)
    broker.drain()
    assert not inline.children.requests and not Turn.objects.unfinished().exists()


def test_what_follows_from_an_ended_tasks_code_agent_reaches_the_bot(inline, code_agent):
    inline.children.then(code_agent)
    inline.run(call("task", kind="executor", brief="Count.", wait=True))
    agent = Turn.objects.get(kind="code")
    assert queueing.deliver(inline.row, Cause.APPROVAL, "Go on.", about=agent).state == "queued"


def test_a_remark_that_a_turn_never_read_reaches_the_next(inline):
    inline.rule("ask", "wait")
    turn = inline.run(call("wait", ms=0))
    queueing.remark(turn, "[server] The owner used undo.")
    decide_approval(inline.approval(), "allow", by=inline.owner)
    cancel_turn(turn, by=inline.owner)
    inline.run()
    told = inline.script.requests[-1].news
    assert told.count("The owner used undo.") == 1 and "[approval]" not in told


SLOW = "echo ran >> log; until [ -e go ]; do sleep 0.1; done; echo sum-$((40+2))"


@pytest.mark.parametrize("tool", ["shell", "code_agent"])
def test_a_message_moves_a_long_command_to_the_background(bot, deployment, tool):
    first = call("shell", command=SLOW)
    if tool == "code_agent":
        bot.children.then(first, lambda request: Reply(text=request.results[0].text))
        first = call("code_agent", goal="Add up.")
    turn = bot.allow("shell", "code_agent").start(first, say("Noon."))
    until(lambda: bot.file("log"), "the command to start")
    bot.send("What time is it?")
    assert bot.finish(turn)["stop_reason"] == "finished" and bot.said() == ["Noon."]
    if tool == "shell":
        deployment.crash("worker")
    bot.upload("go", b"")
    until(lambda: "sum-42" in bot.script.requests[-1].news, "the result", seconds=90)
    until(lambda: {one["state"] for one in bot.list("turns")} == {"done"}, "the turns to end")
    assert bot.script.requests[-1].text.count("sum-42") == 1 and bot.file("log") == "ran\n"


def test_an_attachment_replaces_no_file_and_the_bot_is_told_its_place(bot, api):
    bot.upload("Inbox/report.csv", b"hours of work")
    sent = api.ask("POST", f"{bot.path}/messages/", files={"files": ("report.csv", b"new")})
    bot.finish(sent["turn"])
    assert [bot.file(f"Inbox/report{n}.csv") for n in ("", "-2")] == ["hours of work", "new"]
    news = bot.script.requests[0].news
    assert "~/Inbox/report-2.csv" in news and "~/Inbox/report.csv" not in news

"""The terminal client, driven through a pipe."""

import asyncio
import subprocess
import sys
from unittest.mock import AsyncMock

from botsite.chat.conversation import Conversation
from tests.harness.deployment import PROJECT
from tests.harness.standin import call, say
from tests.harness.waiting import until


def chat(bot, *lines, name=None):
    deployment = bot.api.deployment
    token = bot.api.http.headers["Authorization"].split()[-1]
    return subprocess.run(
        [sys.executable, PROJECT / "manage.py", "chat", name or bot.name, "--url", deployment.url],
        env=deployment.env | {"BOTSITE_TOKEN": token},
        input="".join(f"{line}\n" for line in lines),
        capture_output=True,
        text=True,
        timeout=90,
    )


def test_a_question_a_secret_and_a_denial_are_answered_in_turn(talker):
    talker.rule("ask", "notify")
    talker.script.then(
        call("ask_user", question="Which?", options=["Red", "Blue"]),
        call("secret_request", name="KEY", reason="To sign in."),
        call("notify", text="safe\x1b[2K\u202edanger"),
        say("[bold]Done[/bold] \x1b]0;title\x07"),
    )
    shown = chat(talker, "Go.", "2", "hunter2", "deny Too loud.").stdout
    news = [request.news for request in talker.script.requests]
    assert "Blue" in news[1] and "Too loud." in news[3]
    assert [secret["name"] for secret in talker.list("secrets")] == ["KEY"]
    assert r"safe\x1b[2K\u202edanger" in shown and "[bold]Done[/bold]" in shown
    assert "\x1b" not in shown and "hunter2" not in shown


def test_a_runs_requests_wait_for_next_and_leave_the_conversation_free(talker, api):
    talker.rule("ask", "notify")
    for step in (call("ask_user", question="Which?"), call("notify", text="Stock is low.")):
        talker.script.then(step)
        routine = api.post("/routines/", bot=talker.id, name="r", instruction="Look.", paused=True)
        turn = api.post(f"/routines/{routine['id']}/run/")["turn"]
        until(lambda turn=turn: talker.turn(turn)["state"] == "waiting", "the run to wait")
    talker.script.then(say("Hello."))
    shown = chat(talker, "yes", "/next", "/later", "/next", "deny", "/next", "Blue").stdout
    assert "Hello." in shown and "/next takes that up" in shown
    rows = {row["kind"]: row for row in talker.list("thread")}
    assert (rows["user"]["text"], rows["question"]["answer"]) == ("yes", "Blue")
    assert [one["state"] for one in api.all(f"/approvals/?bot={talker.id}")] == ["denied"]


def test_an_unknown_bot_is_answered_with_the_known_ones(talker):
    done = chat(talker, name="Nobody")
    assert done.returncode == 1 and talker.name in done.stderr and "Traceback" not in done.stderr


def test_a_line_for_a_request_that_was_settled_meanwhile_is_not_sent(capsys):
    client = AsyncMock()
    conversation = Conversation(client, {"id": "1", "name": "Bot", "scripted": False}, echoes=True)
    asyncio.run(conversation.submit("hunter2", {"id": "2", "kind": "secret_request"}))
    assert not client.ask.called and "not sent" in capsys.readouterr().out


def test_a_command_is_edited_and_then_the_job_is_allowed(new_bot):
    bot = new_bot(egress=["example.com"])
    bot.script.then(*(call("shell", command=f"touch {name}") for name in "abc"))
    shown = chat(bot, "Go.", "/edit touch mine", "job").stdout
    assert "example.com" in shown and "job (j)" in shown
    assert [bot.file(name) for name in ("a", "mine", "b", "c")] == [None, "", "", ""]

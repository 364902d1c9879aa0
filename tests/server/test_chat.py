"""The terminal client, driven through a pipe."""

import asyncio
import subprocess
import sys
from unittest.mock import AsyncMock

from botsite.chat.conversation import Conversation
from tests.harness.deployment import PROJECT
from tests.harness.standin import call, say
from tests.harness.waiting import until


def chat(bot, *lines, name=None, person=None):
    deployment = bot.api.deployment
    token = (person or bot.api).http.headers["Authorization"].split()[-1]
    return subprocess.run(
        [sys.executable, PROJECT / "manage.py", "chat", name or bot.name, "--url", deployment.url],
        env=deployment.env | {"BOTSITE_TOKEN": token},
        input="".join(f"{line}\n" for line in lines),
        capture_output=True,
        text=True,
        timeout=90,
    )


def conversation_with(client, role="owner"):
    bot = {"id": "1", "name": "Bot", "scripted": False, "role": role}
    return Conversation(client, bot, "me", echoes=True)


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
    conversation = conversation_with(client)
    asyncio.run(conversation.submit("hunter2", {"id": "2", "kind": "secret_request"}))
    assert not client.ask.called and "not sent" in capsys.readouterr().out


def test_a_command_is_edited_and_then_the_job_is_allowed(new_bot):
    bot = new_bot(egress=["example.com"])
    bot.script.then(*(call("shell", command=f"touch {name}") for name in "abc"))
    shown = chat(bot, "Go.", "/edit touch mine", "job").stdout
    assert "example.com" in shown and "job (j)" in shown
    assert [bot.file(name) for name in ("a", "mine", "b", "c")] == [None, "", "", ""]


def test_a_second_approver_sees_who_wrote_and_allowed_and_settles_it(talker, api, deployment):
    second, owner = deployment.user("colleague"), api.get("/me/")["username"]
    api.post(f"{talker.path}/members/", user=second.get("/me/")["username"], role="approver")
    talker.rule("ask", "notify", approvers=2)
    talker.start(call("notify", text="Ready."), say("Sent."))
    talker.decide(talker.approval(), "allow")
    shown = chat(talker, "y", name=f"{owner}/{talker.name}", person=second).stdout
    assert f"1 of 2 people have allowed it: {owner}" in shown and f"\n{owner}\n" in shown
    assert "allow (y) · deny" in shown and "Sent." in shown


def pending(command, revision=0, settled_by=()):
    return {
        **dict.fromkeys(("reason", "ceiling", "obstacle", "job_hosts", "warning")),
        "id": "2",
        "turn": "3",
        "state": "pending",
        "tool": "shell",
        "facts": {},
        "approvers": 2,
        "revision": revision,
        "settled_by": list(settled_by),
        "arguments": {"command": command},
    }


def test_a_yes_is_only_for_the_revision_that_was_shown(capsys):
    client = AsyncMock()
    client.ask.return_value = pending("ls -l", 1, ["me"])
    conversation = conversation_with(client)
    conversation._take("approval", pending("ls"))
    first = conversation.awaited
    conversation._take("approval", pending("ls -l", 1))
    asyncio.run(conversation.submit("y", first))
    assert not client.ask.called and "ls -l" in capsys.readouterr().out
    asyncio.run(conversation.submit("y", conversation.awaited))
    assert client.ask.call_args.kwargs["json"] == {"decision": "allow", "revision": 1}
    assert conversation.awaited is None and "1 of 2" in capsys.readouterr().out


def test_a_member_is_shown_a_call_and_not_asked(capsys):
    conversation = conversation_with(AsyncMock(), "member")
    conversation._take("approval", pending("ls"))
    shown = capsys.readouterr().out
    assert conversation.awaited is None and "someone else" in shown and "allow (y)" not in shown

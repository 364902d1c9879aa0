"""Commands and files in a real sandbox, under real workers."""

import base64
import io
import json
import re

import pytest
from PIL import Image

from tests.harness.messages_rules import open_image
from tests.harness.standin import Reply, call, say, together
from tests.harness.waiting import until


def test_a_command_parks_is_allowed_runs_and_is_answered(bot):
    pay = call("shell", command="echo paid >> ledger; echo $((6*7))", reason="To pay.")
    turn = bot.start(pay, lambda request: say(request.results[0].text))
    approval = bot.approval()
    assert (approval["reason"], list(approval["arguments"])) == ("To pay.", ["command"])
    assert bot.file("ledger") is None and bot.decide(approval, "allow") == 200
    bot.finish(turn)
    assert bot.said() == ["Exit code 0.\n42\n"] and bot.file("ledger") == "paid\n"


def test_awkward_commands_return(bot):
    commands = r"printf 'a\0\377b'; exit 3", "sleep 99 & read x; echo on", "seq 100000"
    slow = call("shell", command="echo began; sleep 99", timeout_seconds=1)
    bot.allow("shell").run(together(*(call("shell", command=one) for one in commands), slow))
    binary, background, long, timed_out = bot.told()
    assert (binary.text, binary.is_error) == ("Exit code 3.\na��b", False)
    assert background.text.endswith("on\n")
    assert "art_" in long.text and long.text.endswith("100000\n") and len(long.text) < 8000
    assert timed_out.is_error and "timed out" in timed_out.text and "began" in timed_out.text


def test_files_keep_their_bytes_through_an_edit(bot):
    bot.allow("edit").upload("plan.txt", "\ufeffone\r\ntwo\r\nthree aaa\r\n".encode())
    bot.run(
        together(
            call("edit", path="plan.txt", old="one\ntwo", new="1\n2"),
            call("edit", path="plan.txt", old="aa", new="b"),
            call("edit", path="plan.txt", old="three", new="3"),
            call("read", path="plan.txt", offset=2, limit=1),
            call("read", path="plan.txt", offset=9),
        )
    )
    assert [result.is_error for result in bot.told()] == [False, True, True, False, True]
    assert "not run, since the edit call before it failed" in bot.told()[2].text
    assert bot.told()[3].text.strip() == "2"
    assert bot.file("plan.txt") == "\ufeff1\r\n2\r\nthree aaa\r\n"


def test_neither_an_exit_code_nor_another_tools_failure_stops_later_steps(bot):
    steps = call("shell", command="false"), call("skill", name="absent")
    bot.allow("shell").run(together(*steps, call("shell", command="echo on > went")))
    assert bot.file("went") == "on\n"


def test_a_picture_is_scaled_shown_and_can_be_seen_again(bot):
    Image.new("RGB", (4000, 1000), "teal").save(photo := io.BytesIO(), "JPEG")
    bot.upload("photo.jpg", photo.getvalue())
    bot.upload("broken.png", b"\x89PNG and no more")
    artifact = re.search(r"art_\w+", bot.do(call("read", path="photo.jpg")).text)[0]
    assert bot.do(call("read", path="broken.png")).is_error
    bot.do(call("read_artifact", id=artifact))
    assert [open_image(one).size for one in bot.script.requests[-1].images] == [(1568, 392)] * 2


def test_attachments_go_both_ways(bot, api, outsider):
    bot.script.then(call("send_to_user", text="Yours again.", files=["Inbox/café-2.txt"]))
    files = [("files", ("../café.txt", content)) for content in (b"first", b"second")]
    bot.finish(api.ask("POST", f"{bot.path}/messages/", files=files)["turn"])
    assert bot.file("Inbox/café.txt") == "first"
    assert "~/Inbox/café-2.txt" in bot.script.requests[0].news

    api.patch(f"{bot.path}/", status="hibernating")
    until(lambda: bot.computer() == "hibernated", "hibernation")
    url = bot.list("thread")[-1]["files"][0]["url"]
    download = api.http.get(url)
    assert download.content == b"second" and "attachment" in download.headers["Content-Disposition"]
    assert bot.computer() == "hibernated" and outsider.status("GET", url) == 404

    bot.run()
    assert "programs were restarted" in bot.script.requests[-1].news


def test_a_secret_is_usable_and_never_seen_or_overwritten(bot, api, deployment):
    value = "hunter2-Zq81/+&=canary"
    api.post(f"{bot.path}/secrets/", name="KEY", value=value)
    turn = bot.allow("shell", "write").run(
        call(
            "shell", command='echo "k=$KEY" > env; base64 env; seq 5000; cat env', secrets=["KEY"]
        ),
        call("read", path="env"),
        lambda request: call("write", path="env", content=request.results[0].text),
    )
    assert bot.told()[0].is_error and bot.file("env") == f"k={value}\n"
    calls = api.all(f"/turns/{turn['id']}/calls/")
    seen = json.dumps([[r.body for r in bot.script.requests], calls, bot.list("secrets")])
    seen += api.http.get(f"/artifacts/{calls[0]['artifact']}/").text + deployment.logs(last=10**7)
    assert "hunter2" not in seen and base64.b64encode(f"k={value}".encode()).decode() not in seen


def test_cancel_ends_a_command_with_its_descendants(bot, api):
    turn = bot.allow("shell").start(
        call("shell", command="setsid sleep 777 & touch began; sleep 777")
    )
    until(lambda: bot.file("began") is not None, "the command")
    assert api.post(f"/turns/{turn}/cancel/")["stop_reason"] == "cancelled"
    assert api.status("POST", f"/turns/{turn}/cancel/") == 409
    bot.run(call("shell", command="pgrep -cx sleep"))
    assert "unknown" in bot.script.requests[1].results[0].text
    assert bot.told()[0].text.split()[-1] == "0"


def test_approving_a_code_agent_covers_its_commands_but_not_a_denied_one(bot, api):
    bot.rule("deny", "shell", match={"command": "rm *"})
    commands = call("shell", command="touch made"), call("shell", command="rm made")
    bot.children.then(*commands, Reply(text="I made it."))
    turn = bot.start(call("code_agent", goal="Make it."))
    bot.decide(bot.approval(), "allow")
    bot.finish(turn)
    assert bot.file("made") == "" and bot.told()[0].text == "I made it."
    calls = [(one["tool"], one["state"]) for one in api.all(f"/turns/{turn}/calls/")]
    assert calls == [("code_agent", "done"), ("shell", "done"), ("shell", "failed")]
    assert len(bot.list("turns")) == 1


def test_a_code_agent_is_refused_what_staff_want_asked_and_stops_at_twenty_rounds(bot, staff):
    staff.post("/rules/", tier="admin", bot=bot.id, effect="ask", tool="shell")
    bot.children.then(*(call("shell", command=f"touch {n}") for n in range(30)))
    assert "20 rounds" in bot.allow("code_agent").do(call("code_agent", goal="Spin.")).text
    assert len(bot.children.requests) == 20 and bot.file("0") is None
    assert float(bot.list("turns")[0]["cost_usd"]) > 22 * 50 * 10 / 10**6


@pytest.mark.parametrize(
    "waiting", [call("shell", command="true"), call("shell", command="sleep 99")]
)
def test_a_bot_can_be_deleted_in_mid_turn(bot, api, waiting):
    bot.rule("allow", "shell", match={"command": "sleep *"})
    turn = bot.start(waiting)
    until(lambda: bot.pending() or bot.turn(turn)["doing"], "the call")
    assert api.status("PATCH", f"{bot.path}/", status="hibernating") == 409
    assert api.status("DELETE", f"{bot.path}/") == 204
    assert api.status("GET", f"/turns/{turn}/") == 404 and api.all("/approvals/") == []

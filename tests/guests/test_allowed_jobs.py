"""Allow this job, on a whole deployment."""

import base64
import subprocess
import threading

from tests.harness import git_server
from tests.harness.standin import Reply, call
from tests.harness.waiting import until

AS_BOT = "-c user.name=Bot -c user.email=bot@example.com"
TEST = "cd shop && grep -q 'Total: 12' index.html"
SERVE = """cd shop; python3 -m http.server 8123 >/dev/null 2>&1 &
until curl -sf localhost:8123 >/dev/null; do sleep 0.1; done"""


def publish_shop(site, folder, token):
    (folder / "index.html").write_text("<h1>Total: 21</h1>")
    setup = (
        f"git init -q && git add . && git {AS_BOT} commit -qm Begin && git clone -q --bare . shop"
    )
    subprocess.run(setup, shell=True, cwd=folder, check=True)
    backend = git_server.backend_for(folder)
    expected = "Basic " + base64.b64encode(f"bot:{token}".encode()).decode()
    refusal = 401, {"WWW-Authenticate": 'Basic realm="git"'}, b""
    for path in git_server.PATHS:
        site.route(
            f"/shop/{path}",
            lambda visit: backend(visit) if visit.headers["Authorization"] == expected else refusal,
        )


def test_a_fix_takes_two_approvals_from_its_clone_to_its_push(new_bot, api, site, tmp_path):
    publish_shop(site, tmp_path, "tk-canary")
    bot, remote = new_bot(egress=[site.address]), f"http://bot:$TOKEN@{site.address}/shop"
    api.post(f"{bot.path}/secrets/", name="TOKEN", value="tk-canary", hosts=[site.address])
    push = f"git -C shop push -q {remote} HEAD:refs/heads/fix"
    turn = bot.start(
        call("shell", command=f"git clone -q {remote}", secrets=["TOKEN"]),
        call("shell", command=TEST),
        call("edit", path="shop/index.html", old="21", new="12"),
        call("shell", command=TEST),
        call("write", path="shop/NEWS", content="The total is right.\n"),
        call("shell", command=SERVE),
        call("browser", action="navigate", url="http://localhost:8123/"),
        call("browser", action="snapshot"),
        call("shell", command=f"cd shop && git add . && git {AS_BOT} commit -qm Fix"),
        call("shell", command=push, secrets=["TOKEN"]),
    )
    first = bot.approval()
    assert first["job_hosts"] == [site.address] and bot.decide(first, "job") == 200
    (second,) = until(bot.pending, "the push", 180)
    assert second["arguments"]["command"] == push and bot.decide(second, "allow") == 200
    bot.finish(turn)

    assert len(api.all(f"/approvals/?bot={bot.id}")) == 2
    results = [one["result"] for one in api.all(f"/turns/{turn}/calls/")]
    assert "Exit code 1" in results[1] and "Exit code 0" in results[3] and "Total: 12" in results[7]
    pushed = subprocess.check_output(["git", "-C", tmp_path / "shop", "show", "fix:index.html"])
    assert pushed == b"<h1>Total: 12</h1>"


def test_it_covers_tasks_that_wait_or_run_or_start_later_and_not_the_next_turn(bot, api):
    allowed, thinking = threading.Event(), threading.Event()

    def child(request):
        name = next(name for name in ("waits", "runs", "later") if f"Task-{name}" in request.text)
        if request.results:
            return Reply(text="Done.")
        if name == "runs":
            thinking.set()
            allowed.wait(60)
        return call("shell", command=f"touch {name}")

    def once_both_are_under_way(request):
        until(lambda: thinking.is_set() and bot.pending(), "both tasks")
        return call("shell", command="touch parent")

    bot.children.then(*[child] * 6)
    turn = bot.start(
        call("task", kind="executor", brief="Task-waits"),
        call("task", kind="executor", brief="Task-runs"),
        once_both_are_under_way,
        call("task", kind="executor", brief="Task-later"),
    )
    (own,) = until(lambda: [one for one in bot.pending() if one["turn"] == turn], "its approval")
    assert bot.decide(own, "job") == 200
    allowed.set()
    bot.finish(turn)
    until(lambda: all(one["state"] == "done" for one in bot.list("turns")), "the tasks to end")
    assert [bot.file(name) for name in ("parent", "waits", "runs", "later")] == [""] * 4
    assert [one["decision"] for one in api.all(f"/approvals/?bot={bot.id}")] == ["job", "job"]

    bot.start(call("shell", command="touch next"))
    assert bot.approval()["arguments"] == {"command": "touch next"}


def test_its_code_agents_get_no_secret_and_nothing_that_a_rule_asks_about(bot, api):
    api.post(f"{bot.path}/secrets/", name="TOKEN", value="tk-canary")
    bot.rule("ask", "shell", match={"command": "mkdir *"})
    tries = (
        call("shell", command="true"),
        call("shell", command="true", secrets=["TOKEN"]),
        call("shell", command="mkdir a"),
        Reply(text="Done."),
    )
    bot.children.then(*tries, *tries)
    turn = bot.start(call("code_agent", goal="Asked."), call("code_agent", goal="Covered."))
    bot.decide(bot.approval(), "job")
    bot.finish(turn)
    results = [request.results[0] for request in bot.children.requests if request.results]
    assert ["was denied" in result.text for result in results] == [False, True, True] * 2


def test_it_does_not_cover_keys_on_a_page_that_frames_an_outside_one(new_bot, site):
    bot, pay = new_bot(egress=[site.address]), site.put("/pay", b"<button autofocus>Pay</button>")
    bot.upload("plain.html", b"<p>Plain</p>")
    bot.upload("framing.html", f'<iframe src="{pay}"></iframe>'.encode())
    turn = bot.start(
        call("browser", action="navigate", url="file:///home/bot/framing.html"),
        call("browser", action="press", text="Enter"),
        call("hotkey", keys="Return"),
        call("browser", action="new_tab", url="file:///home/bot/plain.html"),
        call("browser", action="press", text="Tab"),
    )
    assert bot.decide(bot.approval(), "job") == 200
    for arguments in ({"action": "press", "text": "Enter"}, {"keys": "Return"}):
        (asked,) = until(bot.pending, "the keys", 180)
        assert asked["arguments"] == arguments and asked["facts"]["outside"]
        bot.decide(asked, "allow")
    assert bot.finish(turn)["stop_reason"] == "finished"

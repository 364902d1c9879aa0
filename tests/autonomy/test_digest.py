"""A weekday digest from end to end, in a real deployment."""

import json
import re
from datetime import UTC, datetime, timedelta

import httpx2

from tests.harness.standin import Reply, call, say, together
from tests.harness.waiting import until

COUNT = "echo ran >> runs; echo tickets-$((6 * 7))"


def test_a_digest_survives_its_worker_and_arrives_as_one_bubble(bot, api, deployment, site):
    page = site.put("/tides", b"tides-1204", headers={"Content-Type": "text/plain"})

    def child(request):
        if request.results:
            return Reply(text=re.search(r"(tides|tickets)-\d+", request.results[0].text)[0])
        if "[task:research]" in request.news:
            return call("web_fetch", url=page)
        return call("shell", command=COUNT, reason="To count the tickets.")

    def parent(request):
        found = sorted(re.findall(r"(?:tides|tickets)-\d+", request.text))
        prompted = request.blocks[-1]["type"] == "text"
        return say(" and ".join(found)) if prompted and found[1:] else Reply()

    def notifications():
        return [json.loads(visit.body) for visit in site.visits if visit.path == "/digest"]

    bot.children.otherwise, bot.script.otherwise = child, parent
    tasks = (call("task", kind=kind, brief="Look.") for kind in ("research", "executor"))
    bot.script.then(together(*tasks))
    api.patch("/me/", notify_urls=[site.put("/digest", b"")])
    try:
        instruction = f"Sum up the day, with {page}."
        digest = api.post("/routines/", bot=bot.id, name="Digest", instruction=instruction)
        assert digest["cron"] == "0 9 * * 1-5"
        path = f"/routines/{digest['id']}/"
        # No test can wait for a weekday morning, so its next slot is brought forward.
        slot = (datetime.now(UTC) - timedelta(seconds=1)).isoformat()
        bring_forward = f"Routine.objects.filter(pk='{digest['id']}').update(next_run_at='{slot}')"
        deployment.manage("shell", "--command", bring_forward)

        approval = bot.approval()
        deployment.crash("worker")
        [told] = until(notifications, "the notification")
        assert told["event"] == "approval" and told["link"] == f"{deployment.url}{bot.path}/"
        assert approval["id"] in [item["id"] for item in api.all("/inbox/")]
        assert bot.decide(approval, "allow") == 200
        until(bot.said, "the bubble", 90)
        until(lambda: all(turn["state"] == "done" for turn in bot.list("turns")), "the end")
    finally:
        api.patch("/me/", notify_urls=[])
    assert [row["text"] for row in bot.list("thread")] == ["tickets-42 and tides-1204"]
    assert bot.file("runs") == "ran\n"
    assert [told["event"] for told in notifications()].count("approval") == 1
    assert [run["state"] for run in api.all(f"{path}runs/")] == ["started"]
    assert api.get(path)["next_run_at"] == digest["next_run_at"]


def test_an_oversize_hook_body_is_refused_and_starts_nothing(talker, api):
    hook = api.post("/routines/", bot=talker.id, name="Deploys", instruction="Check.", hook=True)
    for body in (b"x" * (2**20 + 1), iter([b"x" * 2**20, b"x"])):
        reply = httpx2.post(hook["hook_url"], content=body, trust_env=False)
        assert reply.status_code == 413 and "1 MB" in reply.json()["detail"]
    assert talker.list("turns") == []

"""Operating a whole server, as its operator does."""

import json
import re
import signal
from threading import Event

import pytest

from tests.harness.client import Api, Bot
from tests.harness.deployment import Deployment
from tests.harness.standin import call, say
from tests.harness.waiting import until
from tests.operations.scraping import scrape


@pytest.fixture(scope="module")
def deployment(standin):
    with Deployment(standin, BOTSITE_LOG_FORMAT="json") as deployment:
        yield deployment


def test_doctor_finds_a_healthy_server_healthy(deployment):
    checks = "database redis disk keys files model-key sign-on sandbox desktop browser live-view"
    report = deployment.manage("doctor")
    found = [line.split()[:2] for line in report.splitlines()]
    assert found == [["ok", name] for name in checks.split()]
    assert re.search("cgroup v2|rlimits", report)


def test_every_log_line_is_json_and_those_of_a_turn_name_it(deployment, talker):
    finished = talker.run(say("Private words."))["id"]
    cancelled = talker.start(call("ask_user", question="Which?"))
    talker.open_row()
    talker.api.post(f"/turns/{cancelled}/cancel/")

    def turns_in(name):
        lines = (deployment.root / f"{name}.log").read_text().splitlines()
        return {json.loads(line).get("turn") for line in lines}

    assert finished in turns_in("worker") and cancelled in turns_in("serve")
    assert turns_in("guesthost") == {None}
    assert "Private words" not in deployment.logs()


def test_the_queue_delay_grows_while_no_worker_runs(deployment, talker, staff):
    assert deployment.stop("worker", signal.SIGTERM) == 0
    turn = talker.start(say("Late."))
    until(lambda: scrape(staff)["queue_delay_seconds"] > 1, "the delay to show")
    figures = scrape(staff)
    assert (figures["turns"]["queued"], figures["steps_waiting"], figures["redis_up"]) == (1, 1, 1)
    deployment.start("worker")
    talker.finish(turn)
    until(lambda: scrape(staff)["queue_delay_seconds"] == 0, "the queue to empty")
    until(lambda: scrape(staff)["beat_up"], "beat to show")


def test_a_full_worker_leaves_steps_in_redis_where_their_delay_shows(deployment, new_bot, staff):
    busy, waiting, may_answer = new_bot(provider="none"), new_bot(provider="none"), Event()
    deployment.stop("worker", signal.SIGTERM)
    deployment.stop("beat", signal.SIGTERM)  # Its sweep would send the step a second time.
    deployment.start("worker", "--slots=1")
    first = busy.start(lambda _: may_answer.wait(120) and say("At last."))
    until(lambda: busy.script.requests, "the slot to be taken")
    second = waiting.start(say("Next."))
    until(lambda: scrape(staff)["queue_delay_seconds"] > 2, "the delay to show")
    may_answer.set()
    assert busy.finish(first)["stop_reason"] == waiting.finish(second)["stop_reason"] == "finished"
    deployment.start("beat")
    deployment.crash("worker")


def test_a_backup_of_a_running_server_makes_another_that_carries_on(deployment, api, bot, model):
    api.post(f"{bot.path}/secrets/", name="KEY", value="hunter2-hunter2")
    routine = api.post("/routines/", bot=bot.id, name="Daily", instruction="Look around.")
    rule = bot.rule("allow", "shell")
    make = "echo kept > notes; chmod 400 notes; ln -s /etc/hostname link; seq 10000"
    artifact = re.search(r"art_\w+", bot.do(call("shell", command=make)).text)[0]
    api.ask("DELETE", f"/rules/{rule['id']}/")
    look = "cat notes; stat -c %a notes; readlink link; echo ${#KEY}"
    turn = bot.start(call("shell", command=look, secrets=["KEY"]))
    approval = bot.approval()
    deployment.manage("backup", backup := str(deployment.root / "backup.zip"))

    restored = Deployment(model)
    restored.manage("restore", backup)
    with restored:
        bot.api = Api(restored, api.http.headers["Authorization"].split()[-1])
        assert bot.api.get(f"/routines/{routine['id']}/")["paused"]
        assert bot.computer() == "hibernated"
        assert bot.decide(approval, "allow") == 200
        assert bot.finish(turn)["stop_reason"] == "finished"
        assert bot.told()[0].text.split()[-4:] == ["kept", "400", "/etc/hostname", "15"]
        assert "9999" in bot.do(call("grep_artifact", id=artifact, text="9999")).text
        assert Bot(bot.api, provider="none").run(say("New."))["stop_reason"] == "finished"
    assert not api.get(f"/routines/{routine['id']}/")["paused"]


def test_keys_are_not_replaced_under_a_web_process(deployment):
    for name in ("worker", "beat", "guesthost"):
        deployment.stop(name, signal.SIGTERM)
    with pytest.raises(AssertionError, match="Stop Botsite first"):
        deployment.manage("rotate_keys")

"""Two web processes, two workers and two guest hosts, with PostgreSQL, S3 and no shared disk."""

import itertools
import json
import re
import shutil
import threading

import httpx2
import pytest
from cryptography.fernet import Fernet

from tests.fleet import bucket as s3
from tests.fleet.cluster import Cluster
from tests.harness.backups import members
from tests.harness.standin import Reply, call, say
from tests.harness.waiting import until
from tests.operations.scraping import scrape

WEBS, WORKERS = ("web-1", "web-2"), ("worker-1", "worker-2")
HOSTS = "guesthost-1", "guesthost-2"


@pytest.fixture(scope="module")
def env_file():
    return s3.SETTINGS | {
        "BOTSITE_SECRET_KEY": Fernet.generate_key().decode() * 2,
        "BOTSITE_VAULT_KEYS": Fernet.generate_key().decode(),
        "BOTSITE_LOG_FORMAT": "json",
        "BOTSITE_API_RATE": "1000000/minute",
        # Machines that start together on two cores can miss the other tests' shorter lease.
        "BOTSITE_LEASE_SECONDS": "8",
        "BOTSITE_SWEEP_SECONDS": "1",
    }


@pytest.fixture(scope="module")
def bucket(network):
    with s3.serve_bucket(network) as bucket:
        yield bucket


@pytest.fixture(scope="module")
def deployment(network, services, postgres, bucket):
    fleet = Cluster(network, services)
    for name in ("redis", "migrate", "beat", *WEBS, *WORKERS):
        fleet.add(name, own_disk=True)
    for name in HOSTS:
        identity = {"BOTSITE_GUEST_HOST_NAME": name, "BOTSITE_GUEST_HOST_ADDRESS": f"{name}:2222"}
        fleet.add(name, own_disk=True, **identity)
    with fleet:
        yield fleet


def place(bot):
    """Wake the bot's computer, and return the host on whose disk its files are."""
    bot.upload(bot.name, b"mine")
    machines = bot.api.deployment.network.machines.values()
    (host,) = [m.name for m in machines if any(m.disk.glob(f"guests/*/home/{bot.name}"))]
    return host


def other(name, pair):
    return pair[1 - pair.index(name)]


def log_of(fleet, name):
    return [json.loads(line) for line in (fleet.root / f"{name}.log").read_text().splitlines()]


def test_a_new_guest_goes_to_the_host_with_the_fewest_awake(new_bot):
    bots = [new_bot() for _ in range(4)]
    hosts = [place(bot) for bot in bots]
    assert set(hosts[:2]) == set(hosts[2:]) == set(HOSTS)

    for bot in (bot for bot, host in zip(bots, hosts, strict=True) if host == HOSTS[1]):
        bot.api.post(f"{bot.path}/computer/hibernate/")
    assert [place(new_bot()) for _ in range(2)] == [HOSTS[1]] * 2


def test_files_and_artifacts_travel_by_the_bucket(bot, api, deployment, bucket):
    bot.allow("shell")
    bot.script.then(
        call("shell", command="rev Inbox/word > reversed; seq 100000"),
        lambda request: call(
            "grep_artifact", id=re.search(r"art_\w+", request.news)[0], text="54321"
        ),
        call("send_to_user", text="Here.", files=["reversed"]),
    )
    files = {"files": ("word", b"stressed\n")}
    sent = api.ask("POST", f"{bot.path}/messages/", data={"text": "Reverse it."}, files=files)
    assert bot.finish(sent["turn"])["stop_reason"] == "finished"
    assert "54321" in bot.script.requests[2].results[0].text
    (file,) = bot.list("thread")[-1]["files"]
    for _ in WEBS:
        assert api.http.get(httpx2.URL(deployment.url).join(file["url"])).text == "desserts\n"

    folders = sorted(stored.key.partition("/")[0] for stored in bucket.objects.all())
    assert folders == ["artifacts", "attachments", "attachments"]
    assert not list(deployment.network.root.glob("*/files/*"))
    api.ask("DELETE", f"{bot.path}/")
    until(lambda: not list(bucket.objects.filter(Prefix="artifacts")), "the artifact to go")


def test_doctor_sees_the_whole_fleet_and_each_setting_that_one_machine_has_wrong(bot, deployment):
    place(bot)
    report = deployment.manage("doctor", "--fleet", on=WEBS[0])
    assert all(name in report for name in (*WORKERS, *HOSTS, "Beat runs on beat"))

    wrong = {"BOTSITE_VAULT_KEYS": "", "BOTSITE_S3_SECRET_KEY": "mistyped"}
    done = deployment.run(WORKERS[0], "botsite", "doctor", "--fleet", **wrong)
    assert done.returncode == 1 and "To mend: keys, files." in done.stderr
    assert "BOTSITE_VAULT_KEYS" in done.stdout and "BOTSITE_S3_URL" in done.stdout


def test_a_balancer_can_ask_each_web_process_by_its_address(deployment):
    for name in WEBS:
        url = f"http://{deployment.network.machines[name].address}:8000"
        assert httpx2.get(f"{url}/healthz", trust_env=False).status_code == 200
        assert httpx2.get(f"{url}/login/", trust_env=False).status_code == 400


def test_a_drained_host_takes_no_new_guest_and_its_homes_can_be_moved(new_bot, staff, deployment):
    bot = new_bot().allow("shell")
    old = place(bot)
    new = other(old, HOSTS)
    deployment.manage("guesthost", "--drain", old)
    assert [place(new_bot()) for _ in range(2)] == [new] * 2
    assert scrape(staff)["guest_host_draining"] == {old: 1, new: 0}
    until(lambda: bot.computer() == "hibernated", "the drained host's guest to sleep")

    deployment.shut_down(old)
    deployment.manage("backup", "--homes-only", "homes.zip", on=old)
    machines = deployment.network.machines
    shutil.copy(machines[old].disk / "homes.zip", machines[new].disk)
    shutil.chown(machines[new].disk / "homes.zip", machines[new].uid)
    deployment.manage("restore", "homes.zip", on=new)
    assert bot.do(call("shell", command=f"cat {bot.name}")).text.endswith("mine")

    deployment.manage("guesthost", "--undrain", old)
    deployment.bring_up(old)
    assert place(new_bot()) == old


def test_a_backup_takes_the_buckets_files_and_names_the_homes_that_it_lacks(bot, deployment):
    host = place(bot.allow("shell"))
    artifact = re.search(r"art_\w+", bot.do(call("shell", command="seq 10000")).text)[0]
    done = deployment.run("beat", "botsite", "backup", "all.zip")
    assert done.returncode == 0 and f"lacks the homes on {host}" in done.stderr
    kept = members(deployment.network.machines["beat"].disk / "all.zip")
    assert kept[f"files/artifacts/{artifact}"].endswith(b"9999\n10000\n")

    done = deployment.run("beat", "botsite", "backup", "all.zip", BOTSITE_S3_SECRET_KEY="mistyped")
    assert done.returncode == 1 and "BOTSITE_S3_URL" in done.stderr
    assert "Traceback" not in done.stderr
    done = deployment.run("migrate", "botsite", "rotate_keys", BOTSITE_VAULT_KEYS="")
    assert done.returncode == 1 and "BOTSITE_VAULT_KEYS" in done.stderr


def test_a_host_that_vanishes_shows_stopped_and_comes_back_with_its_files(
    new_bot, staff, deployment
):
    bot = new_bot().allow("shell")
    host = place(bot)
    machine = deployment.network.machines[host]
    machine.unplug()
    try:
        until(lambda: bot.computer() == "stopped", "the guest to show as stopped")
        deployment.stop(host)
        assert scrape(staff)["guest_host_up"] == {host: 0, other(host, HOSTS): 1}
        done = deployment.run("beat", "botsite", "doctor", "guest-hosts")
        assert done.returncode == 1 and f"Silent: {host}" in done.stdout
        assert [place(new_bot()) for _ in range(2)] == [other(host, HOSTS)] * 2
    finally:
        machine.plug_in()
    deployment.bring_up(host)
    assert bot.do(call("shell", command=f"cat {bot.name}")).text.endswith("mine")


def test_a_command_is_collected_once_after_its_workers_machine_is_cut_off(bot, staff, deployment):
    lost, spare = WORKERS
    deployment.shut_down(spare)
    command = "echo ran >> runs; until [ -e go ]; do sleep 0.1; done; echo the real output"
    turn = bot.allow("shell").start(call("shell", command=command), say("Done."))
    until(lambda: bot.file("runs"), "the command to start")
    deployment.network.machines[lost].unplug()
    try:
        deployment.start(spare)
        bot.upload("go", b"")
        assert bot.finish(turn, 90)["stop_reason"] == "finished"
    finally:
        deployment.network.machines[lost].plug_in()
    assert "the real output" in bot.script.requests[1].results[0].text
    assert scrape(staff)["recent_recoveries"] == 1
    assert any(line.get("turn") == turn for line in log_of(deployment, "beat"))

    until(lambda: deployment.is_healthy(lost), "the worker to find Redis again", 90)
    assert bot.file("runs") == "ran\n" and bot.said() == ["Done."]


def count_until(enough):
    numbers = itertools.count()

    def step(_):
        if enough.is_set():
            return Reply()
        command = f"echo {next(numbers)} >> count; sleep 0.5"
        return Reply(calls=[("shell", {"command": command})], delay=0.5)

    return step


def test_a_rolling_restart_drops_no_turn_and_repeats_nothing(new_bot, deployment):
    bots, enough = [new_bot().allow("shell") for _ in range(3)], threading.Event()
    for bot in bots:
        bot.script.otherwise = count_until(enough)
    turns = [bot.send() for bot in bots]
    parked = new_bot()
    parked_turn = parked.start(call("shell", command="echo once >> count"))
    approval = parked.approval()

    def see_progress():
        for bot, asked in [(bot, len(bot.script.requests)) for bot in bots]:
            until(lambda bot=bot, asked=asked: len(bot.script.requests) > asked, "another round")

    for names in zip(WORKERS, WEBS, strict=True):
        see_progress()
        for name in names:
            deployment.shut_down(name)
        see_progress()
        deployment.bring_up(*names)
    deployment.shut_down("beat")
    deployment.bring_up("beat")
    enough.set()

    for bot, turn in zip(bots, turns, strict=True):
        assert bot.finish(turn)["stop_reason"] == "finished"
        # Every request but the last was answered with one command.
        assert bot.file("count").split() == [str(n) for n in range(len(bot.script.requests) - 1)]
        assert not any(r.is_error for request in bot.script.requests for r in request.results)
        assert "recovered" not in bot.activity()
    assert parked.decide(approval, "allow") == 200
    assert parked.finish(parked_turn)["stop_reason"] == "finished"
    assert parked.file("count") == "once\n"
    ended = {line.get("turn") for name in WORKERS for line in log_of(deployment, name)}
    assert ended.issuperset(turns)

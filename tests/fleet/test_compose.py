"""docker-compose.yml as Compose reads it, and its commands and settings without containers."""

import gzip
import re

import pytest

from tests.fleet.cluster import Cluster
from tests.fleet.compose import PASSWORDS, PUBLIC_HOST, read_config
from tests.harness.backups import members
from tests.harness.standin import call, say


@pytest.mark.parametrize("missing", PASSWORDS)
def test_no_password_has_a_default(tmp_path, missing):
    done = read_config(tmp_path, **PASSWORDS | {missing: ""})
    assert done.returncode and missing in done.stderr


def test_only_the_web_port_is_published_and_only_on_loopback(services):
    ports = [
        (name, port["host_ip"], port["published"], port["target"])
        for name, service in services.items()
        for port in service.get("ports", [])
    ]
    assert ports == [("web", "127.0.0.1", "8000", 8000)]


def test_only_the_guest_host_is_unconfined_and_nothing_is_privileged(services):
    assert [name for name in services if "unconfined" in str(services[name])] == ["guesthost"]
    assert not any({"privileged", "cap_add"} & service.keys() for service in services.values())


def test_what_stays_running_has_a_health_check_and_waits_for_the_migration(services):
    assert [name for name in services if "healthcheck" not in services[name]] == ["migrate"]
    for name in ("web", "worker", "beat", "guesthost"):
        waits = {other: how["condition"] for other, how in services[name]["depends_on"].items()}
        assert waits == {"migrate": "service_completed_successfully", "redis": "service_healthy"}


@pytest.fixture(scope="module")
def deployment(network, services, postgres):
    cluster = Cluster(network, services)
    for name in sorted(services.keys() - {"postgres"}):
        cluster.add(name)
    with cluster:
        yield cluster


def test_a_bot_runs_a_command_after_an_approval(bot):
    turn = bot.start(call("shell", command="echo $((6*7)) | tee answer"), say("Done."))
    bot.decide(bot.approval(), "allow")
    assert bot.finish(turn)["stop_reason"] == "finished"
    assert bot.file("answer") == "42\n" and bot.said() == ["Done."]


def test_the_first_user_signs_in_through_a_tls_proxy(deployment):
    arguments = "createsuperuser", "--no-input", "--username=first", "--email=first@example.com"
    deployment.manage(*arguments, on="web", DJANGO_SUPERUSER_PASSWORD="long enough")
    origin = f"https://{PUBLIC_HOST}"
    with deployment.client(base_url=origin, headers={"Origin": origin}) as proxy:
        page = proxy.get("/login/")
        assert "max-age" in page.headers["Strict-Transport-Security"]
        token = re.search(r"csrftoken=(\w+)", page.headers["Set-Cookie"])[1]
        form = {"username": "first", "password": "long enough", "csrfmiddlewaretoken": token}
        reply = proxy.post("/login/", data=form, headers={"Cookie": f"csrftoken={token}"})
    assert reply.status_code == 302
    assert re.search(r"sessionid=[^,]*,[^,]*Secure", reply.headers["Set-Cookie"])


def test_the_guest_hosts_service_can_back_up_homes(bot, deployment):
    bot.upload("notes", b"kept")
    deployment.manage("backup", "backup.zip", on="guesthost")
    kept = members(deployment.network.machines["guesthost"].disk / "backup.zip")
    (home,) = [kept[name] for name in kept if name.startswith("homes/")]
    assert b"kept" in gzip.decompress(home)


def test_a_second_worker_does_not_make_a_dead_one_look_healthy(deployment, talker):
    deployment.add("worker-2")
    deployment.start("worker-2")
    deployment.shut_down("worker")
    talker.run(say("From the second."))
    assert talker.said() == ["From the second."]
    assert not deployment.is_healthy("worker")


@pytest.mark.parametrize("name", ["guesthost", "web", "redis"])
def test_a_service_that_has_stopped_is_unhealthy(deployment, name):
    deployment.shut_down(name)
    assert not deployment.is_healthy(name)

"""Doctor and `check --deploy`, on servers that have something wrong."""

import re
import shlex
import socket

import pytest
from django.core.management import CommandError

from botsite.operations import doctor
from guests import ssh
from guests.browser import keeper, trial
from guests.models import Guest, GuestHost, seconds_ago
from tests.harness.standin import Reply
from turns.context import artifacts
from turns.secrets import vault


def fault(name):
    finding = list(doctor.examine([name]))[-1]
    assert (finding.check, finding.status) == (name, "FAULT"), finding
    return finding.text


@pytest.fixture
def closed_address():
    """A port that is ours, and refuses connections."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{holder.getsockname()[1]}"


def test_each_fault_is_named_with_its_remedy_and_no_password(elsewhere, closed_address):
    done = elsewhere(
        "doctor",
        DATABASE_URL=f"postgres://me:hunter2@{closed_address}/botsite",
        REDIS_URL=f"redis://:hunter2@{closed_address}",
    )
    assert done.returncode == 1 and "To mend: database, redis, model-key." in done.stderr
    for line in (
        "FAULT +database .*refused.*DATABASE_URL",
        "FAULT +redis .*refused.*REDIS_URL",
        "skipped +keys",
        "FAULT +model-key .*ANTHROPIC_API_KEY",
        "ok +sandbox",
    ):
        assert re.search(line, done.stdout), done.stdout
    assert "hunter2" not in done.stdout + done.stderr


def test_a_new_home_is_told_to_migrate(elsewhere):
    assert "botsite migrate" in elsewhere("doctor", "database").stdout


@pytest.mark.parametrize(
    ("status", "remedy"), [(401, "ANTHROPIC_API_KEY"), (404, "its name"), (529, "try later")]
)
def test_the_model_key_is_tried(db, model, status, remedy):
    model.helper.then(Reply(status=status))
    assert remedy in fault("model-key")


def test_a_model_that_never_answers_is_given_up(db, model, monkeypatch):
    monkeypatch.setattr("turns.actions.providers.ANSWER_SECONDS", 0.1)
    model.helper.otherwise = Reply(delay=60)
    assert "did not answer" in fault("model-key")


def test_the_wrong_keys_and_a_disk_that_is_not_shared_are_found(home, inline, settings):
    vault.store_secret(inline.row, "KEY", "hunter2")
    settings.VAULT_KEYS = ["A" * 43 + "="]
    assert "BOTSITE_VAULT_KEYS" in fault("keys")
    (home / "files" / artifacts.store(inline.row, b"?").file.name).unlink()
    assert "BOTSITE_S3_URL" in fault("files")


def test_a_missing_desktop_is_only_a_warning(manage, settings, monkeypatch, folder):
    monkeypatch.setenv("PATH", str(folder))
    settings.NOVNC = folder / "novnc"
    report = manage("doctor", "desktop", "live-view")
    assert re.fullmatch(r"warning .*chromium\.\nwarning .*Install novnc\.\n", report)
    assert "Install redis-server" in fault("redis")


def test_guest_hosts_that_are_absent_silent_or_out_of_reach_are_found(db, closed_address):
    assert "botsite guesthost" in fault("guest-hosts")
    GuestHost.objects.create(name="live", seen_at=seconds_ago(-600))
    Guest.objects.create(host=GuestHost.objects.create(name="dead"))
    assert "Silent: dead" in fault("guest-hosts")
    Guest.objects.update(host="live", state="running", relay=closed_address)
    assert "BOTSITE_GUEST_HOST_ADDRESS" in fault("guest-hosts")


def test_an_unknown_check_gets_the_list_of_checks(manage):
    with pytest.raises(CommandError, match=r"No check is named radis.*redis"):
        manage("doctor", "radis")


def test_check_deploy_is_clean_behind_tls(elsewhere):
    check = "check", "--deploy", "--fail-level=WARNING"
    done = elsewhere(*check, BOTSITE_PUBLIC_URL="https://bots.example.com")
    assert (done.returncode, done.stderr) == (0, "")


def test_a_chromium_that_does_not_start_is_quoted(home, monkeypatch):
    def launch_a_broken_one(guest, check):
        script = "#!/bin/sh\necho libnss3.so is missing >&2; exit 127\n"
        plant = f"printf %s {shlex.quote(script)} > /tmp/chromium; chmod +x /tmp/chromium"
        monkeypatch.setattr(
            ssh, "open_channel", lambda g, command: real(g, f"{plant}; PATH=/tmp:$PATH {command}")
        )
        keeper.launch(guest, check)

    real = ssh.open_channel
    monkeypatch.setattr(trial, "launch", launch_a_broken_one)
    assert "code 127. libnss3.so is missing" in fault("browser")

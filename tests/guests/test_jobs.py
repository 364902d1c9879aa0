import uuid
from concurrent.futures import ThreadPoolExecutor

import paramiko
import pytest
from django.conf import settings
from django.db import connection

from guests import files, jobs, lifecycle, ssh
from guests.errors import GuestError
from guests.host.disk import Disk
from guests.jobs import Finished
from tests.guests.hosts import Abandoned, out, processes_with, reaches, sh, state_of
from tests.harness.waiting import until


def start_and_abandon(guest, job_id, command, **options):
    """As a worker that dies does, once the command has begun."""

    def check():
        if job_id in [entry.name for entry in files.listing(guest, "/tmp")]:
            raise Abandoned

    with pytest.raises(Abandoned):
        command = f"touch /tmp/{job_id}; {command}"
        jobs.run(guest, job_id, command, timeout_seconds=60, check=check, **options)


def again(guest, job_id):
    return jobs.run(guest, job_id, "echo ran twice", timeout_seconds=60)


def test_a_command_starts_in_the_home_with_bash_no_terminal_and_no_input(shared_guest):
    command = "pwd; cat; [[ -t 1 ]] || echo piped; echo oops >&2; printf '\\0\\377'; exit 3"
    assert sh(shared_guest, command) == Finished(3, b"/home/bot\npiped\noops\n\0\xff")


@pytest.mark.parametrize(("command", "code"), [("kill -9 $$", 137), ("kill -- -$$", 143)])
def test_a_command_that_kills_itself_has_the_code_that_a_shell_gives(shared_guest, command, code):
    assert sh(shared_guest, command).exit_code == code


def test_a_command_too_long_for_a_command_line_runs(shared_guest):
    assert out(shared_guest, f"wc -c <<END\n{'x' * 300_000}\nEND") == "300001"


@pytest.mark.parametrize(
    ("command", "env"), [("echo \0", {}), ("echo \ud800", {}), (":", {"A": "\0"})]
)
def test_a_command_that_cannot_start_says_so(shared_guest, command, env):
    finished = sh(shared_guest, command, env=env)
    assert finished.exit_code == 126
    assert b"could not be started" in finished.output


def test_a_background_process_lives_on_and_may_go_on_printing(shared_guest):
    waiter = "until [ -e /tmp/go ]; do sleep .05; done; seq 100000 && touch /tmp/survived"
    assert out(shared_guest, f"({waiter}) & echo begun") == "begun"
    sh(shared_guest, "touch /tmp/go")
    until(lambda: sh(shared_guest, "test -e /tmp/survived").exit_code == 0, "it to finish")


def test_a_timeout_ends_the_command_and_descendants_that_left_its_session(shared_guest, marker):
    command = f"echo begun; (setsid sleep {marker} &); trap '' TERM; sleep {marker}"
    assert sh(shared_guest, command, 0.5) == Finished(None, b"begun\n", timed_out=True)
    assert not processes_with(marker)


def test_output_past_the_limit_is_cut_and_the_command_still_finishes(shared_guest):
    finished = sh(shared_guest, "head -c 100M /dev/zero; exit 7")
    assert (finished.exit_code, len(finished.output), finished.cut) == (7, 64 * 2**20, True)


def test_a_second_caller_collects_the_result_and_runs_nothing(shared_guest):
    start_and_abandon(
        shared_guest, "pay", "until [ -e /tmp/paid ]; do sleep .05; done; echo receipt"
    )
    sh(shared_guest, "touch /tmp/paid")
    assert again(shared_guest, "pay") == again(shared_guest, "pay") == Finished(0, b"receipt\n")


def test_more_callers_than_sshd_has_sessions_run_one_job_once(shared_guest):
    def call(_):
        try:
            command = "echo paid >> /tmp/ledger; sleep 1; cat /tmp/ledger"
            return jobs.run(shared_guest, "race", command, timeout_seconds=30).output
        finally:
            connection.close()

    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(call, range(12))) == [b"paid\n"] * 12


def test_a_cut_connection_is_mended_and_the_command_runs_once(guest):
    home = Disk(guest.disk).home

    def cut_once():
        if (home / "ledger").exists() and not (home / "cut").exists():
            for transport in list(ssh._connections.made):
                transport.close()
            (home / "cut").touch()

    command = "echo once >> ledger; until [ -e cut ]; do sleep .05; done; cat ledger"
    assert sh(guest, command, check=cut_once) == Finished(0, b"once\n")


def test_output_is_collected_again_if_its_acknowledgement_cannot_be_sent(shared_guest, monkeypatch):
    receive = paramiko.Channel.recv

    def fail_on_output(channel, size):
        if b"paid" in (data := receive(channel, size)):
            monkeypatch.undo()
            raise EOFError
        return data

    monkeypatch.setattr(paramiko.Channel, "recv", fail_on_output)
    assert sh(shared_guest, "echo paid >> receipt; cat receipt") == Finished(0, b"paid\n")


def test_a_command_that_asks_its_supervisor_to_end_still_reports(shared_guest):
    assert sh(shared_guest, "kill $PPID; sleep .1; echo survived") == Finished(0, b"survived\n")


def test_the_computer_works_after_a_command_wrecks_what_it_can(guest):
    assert sh(guest, "echo exit > .bashrc; kill -9 $PPID").lost
    assert ssh.open_channel(guest, "echo alive").recv(9) == b"alive\n"
    assert out(guest, "echo alive") == "alive"


def test_stop_ends_the_command_and_its_descendants(shared_guest, marker):
    start_and_abandon(shared_guest, "long", f"setsid sleep {marker} & sleep {marker}")
    jobs.stop(shared_guest, "long")
    assert not processes_with(marker)
    assert again(shared_guest, "long") == Finished()


def test_a_job_that_was_stopped_before_it_began_never_runs(shared_guest):
    jobs.stop(shared_guest, "late")
    assert again(shared_guest, "late") == Finished()


def test_a_job_cut_short_by_a_restart_is_lost_and_not_repeated(guest):
    start_and_abandon(guest, "cut", "echo half; sleep 600")
    until(lambda: "half" in out(guest, f"cat {jobs._folder(guest, 'cut')}/output"), "its output")
    lifecycle.hibernate(guest)
    reaches(guest, "hibernated")
    jobs.stop(guest, "another")
    with pytest.raises(GuestError, match="may have run"):
        again(guest, "cut")
    assert state_of(guest) == "hibernated"
    lifecycle.wake(guest)
    assert again(guest, "cut") == Finished(None, b"half\n", lost=True)


def test_a_secret_is_on_no_command_line_and_no_disk_even_when_printed(shared_guest):
    secret = uuid.uuid4().hex
    start_and_abandon(shared_guest, "secret", "echo $TOKEN; sleep .5", env={"TOKEN": secret})
    assert not processes_with(secret)
    assert again(shared_guest, "secret").output.decode().strip() == secret
    on_disk = (settings.HOME / "guests").rglob("*")
    small = (path for path in on_disk if path.is_file() and path.stat().st_size < 10**6)
    assert not [path for path in small if secret.encode() in path.read_bytes()]
    assert out(shared_guest, "echo ${TOKEN-unset}") == "unset"


def test_old_jobs_are_removed(guest):
    folder = f"{jobs.SANDBOX_FOLDER}/jobs"
    sh(guest, "true")
    sh(guest, f"mkdir {folder}/old; sleep .1; touch -d '8 days ago' {folder}/old {folder}/.tidied")
    until(lambda: "old" not in [e.name for e in files.listing(guest, folder)], "tidying")

import socket

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import connection

from guests import files, jobs, keys, lifecycle, skills, ssh
from guests.errors import GuestError, Unreachable, WakeFailed
from guests.host.streams import Server
from guests.models import SshHost
from policy.plumbing.waiting import never
from tests.guests.hosts import out, processes_with, reaches, sh
from turns.skills.document import File
from turns.skills.folders import to_zip


@pytest.fixture
def attach(db, sshd):
    user = User.objects.create(username="machinist")

    def attach(**fields):
        machine = SshHost(user=user, **sshd.fields() | fields)
        machine.full_clean()
        machine.save()
        return lifecycle.create_guest(provider="ssh", ssh_host=machine)

    yield attach
    user.delete()


def test_shell_and_files_work_over_one_kept_connection(attach, sshd, marker):
    (sshd.home / ".bashrc").write_text("printf 'Welcome!\\nno newline'")
    guest = attach()
    lifecycle.wake(guest)
    assert (guest.state, guest.home, guest.has_desktop) == ("running", str(sshd.home), False)
    files.write(guest, "notes/a.txt", b"hello")
    for _ in range(2):
        command = "cat notes/a.txt; echo $WORD; rm notes/a.txt"
        assert (
            jobs.run(guest, "j", command, timeout_seconds=9, env={"WORD": "!"}).output
            == b"hello!\n"
        )
    assert sh(guest, f"setsid sleep {marker} & wait", 0.3).timed_out
    assert not processes_with(marker)
    assert sshd.logins() == 1


def test_a_skill_is_copied_there_and_replaces_only_its_own_folder(attach, sshd):
    def provide(name, version):
        script = File("run", f"#!/bin/sh\necho {version}".encode(), executable=True)
        skills.provide(guest, skills.Package(name, version, lambda: to_zip(name, [script])), never)

    guest = attach()
    for version in ("1", "2"):
        provide("stock", version)
        assert out(guest, "~/.skills/stock/run; ls -A ~/.skills") == f"{version}\nstock"
    (sshd.home / ".skills/mine").mkdir()
    with pytest.raises(GuestError, match="is there already"):
        provide("mine", "1")


def test_its_files_outlast_hibernation_recreation_and_deletion(attach, sshd):
    guest = attach()
    lifecycle.request_wake(guest)
    reaches(guest, "running")
    files.write(guest, "theirs", b"")
    lifecycle.hibernate(guest)
    assert guest.state == "hibernated"
    lifecycle.recreate(guest)
    reaches(guest, "running")
    lifecycle.destroy(guest)
    assert (sshd.home / "theirs").exists()


def test_a_changed_host_key_is_refused_until_staff_register_it(attach, sshd):
    guest = attach()
    sshd.stop()
    sshd.change_host_key()
    sshd.start()
    with pytest.raises(WakeFailed, match="host key is not the one"):
        lifecycle.wake(guest)
    reaches(guest, "error")
    assert sshd.logins() == 0
    SshHost.objects.update(host_key=sshd.host_key)
    lifecycle.wake(guest)
    assert out(guest, "echo in") == "in"


def test_each_failure_to_connect_names_its_cause(attach, sshd):
    with pytest.raises(WakeFailed, match="refused the key"):
        lifecycle.wake(attach(private_key=keys.generate()))
    sshd.stop()
    with pytest.raises(WakeFailed, match="Connection refused"):
        lifecycle.wake(attach())
    sshd.start(f"SetEnv PATH=/nowhere HOME={sshd.home}")
    guest = attach()
    with pytest.raises(WakeFailed, match=r"Python 3 could not be run.*not found"):
        lifecycle.wake(guest)
    guest.ssh_host.delete()
    with pytest.raises(WakeFailed, match="was removed"):
        lifecycle.wake(guest)


def test_a_machine_that_falls_silent_while_logging_in_fails_the_wake(attach, sshd, monkeypatch):
    def pass_on_only_the_greeting(client):
        with socket.create_connection(("127.0.0.1", sshd.port)) as server:
            server.sendall(client.recv(4096))
            with server.makefile("rb") as said:
                banner, length = said.readline(), said.read(4)
                client.sendall(banner + length + said.read(int.from_bytes(length)))
            while client.recv(4096):
                pass

    listener = socket.create_server(("127.0.0.1", 0))
    relay = Server(listener, pass_on_only_the_greeting, 1)
    monkeypatch.setattr(ssh, "ANSWER_SECONDS", 1)
    with pytest.raises(WakeFailed, match="did not answer"):
        lifecycle.wake(attach(port=listener.getsockname()[1]))
    relay.close()


def test_a_command_on_a_host_that_is_down_is_not_taken_for_stopped(attach, sshd):
    guest = attach()
    sshd.stop()
    with pytest.raises(WakeFailed):
        lifecycle.wake(guest)
    with pytest.raises(Unreachable, match="Connection refused"):
        jobs.stop(guest, "any")


def pem(key, encryption=None):
    return key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        encryption or serialization.NoEncryption(),
    ).decode()


@pytest.mark.parametrize(
    "generate",
    [
        lambda: rsa.generate_private_key(65537, 2048),
        lambda: ec.generate_private_key(ec.SECP256R1()),
    ],
    ids=["rsa", "ecdsa"],
)
def test_keys_work_as_people_paste_them_and_are_stored_encrypted(attach, sshd, generate):
    key = pem(generate())
    (sshd.folder / "authorized").write_text(keys.public_half(keys.clean_private(key)))
    guest = attach(
        private_key="\ufeff" + key.replace("\n", "\r\n"),
        host_key=f"# scanned\r\n[127.0.0.1]:{sshd.port} {sshd.host_key} root@workshop\r\n",
    )
    lifecycle.wake(guest)
    with connection.cursor() as cursor:
        cursor.execute("select private_key from guests_sshhost")
        assert "PRIVATE KEY" not in cursor.fetchone()[0]


@pytest.mark.parametrize(
    "fields",
    [
        {"private_key": "nonsense"},
        {"private_key": keys.generate().replace("AAAA", "BBBB")},
        {
            "private_key": pem(
                ec.generate_private_key(ec.SECP256R1()), serialization.BestAvailableEncryption(b"x")
            )
        },
        {"host_key": "SHA256:a-fingerprint"},
        {"host_key": "ssh-ed25519 AAAA"},
        {"host": "me@machine:22"},
        {"port": 70000},
    ],
)
def test_a_bad_field_is_named(attach, fields):
    with pytest.raises(ValidationError) as error:
        attach(**fields)
    assert list(error.value.message_dict) == list(fields)

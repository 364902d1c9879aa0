"""What a backup holds, and what a restore does with a good one and with a bad one."""

import io
import json
import os
import stat
from zipfile import ZipFile, is_zipfile

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError

from botsite.operations import passphrases
from botsite.operations.backup import MANIFEST
from botsite.operations.restore import INTERRUPTED
from botsite.settings.home import share_keys
from botsite.sign_on.admission import admit
from botsite.sign_on.claims import Person
from botsite.users import ensure_user
from guests.host.confinement import LAUNCHER_ENV
from guests.host.disk import Disk
from guests.lifecycle import create_guest
from guests.models import GuestHost, seconds_ago
from tests.harness.backups import PASSPHRASE, members
from tests.harness.inline import InlineBot
from tests.harness.standin import call, say
from turns.context import artifacts
from turns.models import Bot, Turn
from turns.routines.changes import create_routine
from turns.secrets import vault

AWKWARD = 'tab\t "quote" \\ \u2028 line\r\nnaïve 🎉'


@pytest.fixture
def backup(home, inline, manage, folder, settings):
    settings.OIDC_GROUPS = ["team"]
    inline.run(call("update_memory", tier="profile", text=AWKWARD), say(AWKWARD), text=AWKWARD)
    vault.store_secret(inline.row, "KEY", "hunter2-hunter2")
    artifacts.store(inline.row, b"\x00\xffbytes")
    inline.rule("deny", "shell", match={"command": "rm *"})
    admit(Person("https://id.example", "subject", "member", frozenset(["team"])))
    manage("backup", folder / "backup.zip")
    return folder / "backup.zip"


def rows(path):
    """Each table's rows, but for the secrets, which every restore encrypts anew."""
    tables = {name: data for name, data in members(path).items() if name.startswith("tables/")}
    del tables["tables/turns_secret.jsonl"]
    return {
        name: sorted(json.dumps(json.loads(line), sort_keys=True) for line in data.splitlines())
        for name, data in tables.items()
    }


def rewrite(path, changes):
    """A member that `changes` gives as None is left out."""
    contents = members(path) | changes
    with ZipFile(path, "w") as archive:
        for name, data in contents.items():
            if data is not None:
                archive.writestr(name, data)


def add_home(text):
    guest = create_guest(host=GuestHost.objects.get_or_create(name="local")[0])
    disk = Disk(guest.disk)
    disk.prepare()
    (disk.home / "notes").write_text(text)
    (disk.home / "notes").chmod(0o644)
    return disk


def test_every_row_survives_a_trip_through_another_servers_sqlite(
    backup, manage, elsewhere, folder, inline
):
    assert elsewhere("restore", backup).returncode == 0
    assert elsewhere("backup", "second.zip").returncode == 0
    manage("restore", "--replace", folder / "second.zip")
    manage("backup", folder / "third.zip")

    assert rows(backup) == rows(folder / "third.zip")
    assert vault.reveal(inline.row, "KEY") == "hunter2-hunter2"
    assert artifacts.content_of(inline.row.artifacts.get()) == b"\x00\xffbytes"
    assert (folder / "elsewhere/keys/django").read_text() == (
        folder / "home/keys/django"
    ).read_text()
    assert User.objects.get(identity__subject="subject").identity.granted.get().name == "sso:team"
    assert ensure_user("newcomer").pk > inline.row.owner_id
    assert inline.run(say("Again.")).stop_reason == "finished"


def test_a_backup_is_private_and_holds_secrets_encrypted(backup):
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    assert not any(b"hunter2" in data for data in members(backup).values())


def test_without_a_passphrase_one_is_made_and_nothing_else_opens_the_backup(
    backup, manage, settings, inline
):
    assert PASSPHRASE not in manage("backup", backup)
    settings.BACKUP_PASSPHRASE = ""
    printed = manage("backup", backup).splitlines()[-1]
    assert not is_zipfile(backup) and b"tables/" not in backup.read_bytes()
    with pytest.raises(CommandError, match=r"encrypted.*BOTSITE_BACKUP_PASSPHRASE"):
        manage("restore", "--replace", backup)
    settings.BACKUP_PASSPHRASE = PASSPHRASE
    with pytest.raises(CommandError, match="passphrase does not open"):
        manage("restore", "--replace", backup)
    settings.BACKUP_PASSPHRASE = printed
    manage("restore", "--replace", backup)
    assert vault.reveal(inline.row, "KEY") == "hunter2-hunter2"


def test_an_accent_in_a_passphrase_may_be_typed_either_way():
    file, plain = io.BytesIO(), io.BytesIO()
    with passphrases.encrypting(file, "caf\u00e9") as stream:
        stream.write(data := os.urandom(3 * 2**20))
    passphrases.decrypt(file, "cafe\u0301", plain)
    assert plain.getvalue() == data


def test_a_restored_server_is_at_rest(home, inline, owner, model, broker, manage, folder):
    routine = create_routine(inline.row, name="Daily", instruction="Look around.", by=inline.owner)
    asking, queued = InlineBot(owner, model, broker), InlineBot(owner, model, broker)
    waiting = asking.run(call("ask_user", question="Which?"))
    inline.start(call("task", kind="explore", brief="Look.", wait=True))
    while not Turn.objects.exclude(parent=None).exists():
        broker.step()
    queued.start(text="Pay the bill.")
    manage("backup", folder / "backup.zip")
    assert "paused" in manage("restore", "--replace", folder / "backup.zip")

    routine.refresh_from_db()
    assert (routine.paused, routine.next_run_at) == (True, None)
    assert list(Turn.objects.unfinished()) == [waiting] and asking.question()
    assert set(Turn.objects.exclude(pk=waiting.pk).values_list("detail", flat=True)) == {
        INTERRUPTED
    }
    for bot in (inline, queued):
        assert bot.run(say("Back.")).stop_reason == "finished"
    assert f"Pay the bill.\n[server] {INTERRUPTED}" in queued.script.requests[0].text


def test_only_replace_overwrites_a_server_and_it_leaves_no_stray_file(backup, manage, inline, home):
    later, disk = artifacts.store(inline.row, b"later"), add_home("later")
    with pytest.raises(CommandError, match="--replace"):
        manage("restore", backup)
    assert artifacts.content_of(later) == b"later"
    manage("restore", "--replace", backup)
    assert not (home / "files" / later.file.name).exists() and not disk.folder.exists()


def test_a_running_server_is_not_restored_over(backup, manage, home):
    another_process = share_keys(home)
    with pytest.raises(CommandError, match="Stop Botsite first"):
        manage("restore", "--replace", backup)
    os.close(another_process)


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 0xFF
    path.write_bytes(data)


def flip_a_byte_of_a_plain_one(path):
    rewrite(path, {})
    path.write_bytes(path.read_bytes().replace(b"rm *", b"rm ?"))


def with_manifest(**changes):
    def damage(path):
        rewrite(path, {MANIFEST: json.dumps(json.loads(members(path)[MANIFEST]) | changes)})

    return damage


DAMAGES = [
    (lambda path: path.unlink(), "No such file"),
    (lambda path: path.write_bytes(b""), "not a Botsite backup"),
    (lambda path: path.write_bytes(path.read_bytes()[:-200]), "damaged"),
    (lambda path: path.write_bytes(path.read_bytes()[:50]), "damaged"),
    (flip_a_byte, "damaged"),
    (flip_a_byte_of_a_plain_one, "damaged"),
    (lambda path: rewrite(path, {MANIFEST: None}), "not a Botsite backup"),
    (lambda path: rewrite(path, {MANIFEST: "[]"}), "not a Botsite backup"),
    (lambda path: rewrite(path, {"files/../keys/vault": "?"}), "not a Botsite backup"),
    (lambda path: rewrite(path, {"homes/../keys.tar.gz": "?"}), "not a Botsite backup"),
    (with_manifest(vault_keys=7), "not a Botsite backup"),
    (with_manifest(vault_keys=["A" * 43 + "="]), "tables are damaged"),
    (with_manifest(schema=["turns.9999_future"]), "A later version"),
    (lambda path: rewrite(path, {"tables/turns_turn.jsonl": None}), "tables are damaged"),
    (lambda path: rewrite(path, {"tables/turns_turn.jsonl": ""}), "tables are damaged"),
    (lambda path: rewrite(path, {"tables/turns_turn.jsonl": '["id"]\n'}), "tables are damaged"),
]


def test_a_bad_backup_is_refused_with_the_cause_and_changes_nothing(backup, manage, home):
    whole, keys = backup.read_bytes(), (home / "keys" / "vault").read_text()
    ensure_user("since-the-backup")
    for damage, cause in DAMAGES:
        backup.write_bytes(whole)
        damage(backup)
        with pytest.raises(CommandError, match=cause):
            manage("restore", "--replace", backup)
        assert (User.objects.count(), Bot.objects.count()) == (3, 1)
        assert (home / "keys" / "vault").read_text() == keys


def test_a_backup_that_fails_leaves_the_last_one_whole(backup, manage, settings, folder):
    before = backup.read_bytes()
    for place in (folder, folder / "missing" / "backup.zip"):
        with pytest.raises(CommandError, match="must name a file"):
            manage("backup", place)
    settings.VAULT_KEYS = ["A" * 43 + "="]
    with pytest.raises(CommandError, match="lacks the key to some secrets"):
        manage("backup", backup)
    assert backup.read_bytes() == before
    assert {path.name for path in folder.iterdir()} == {"backup.zip", "home"}


def test_a_file_that_is_gone_does_not_stop_a_backup(backup, manage, inline, caplog):
    artifact = inline.row.artifacts.get()
    artifact.file.storage.delete(artifact.file.name)
    assert "Wrote" in manage("backup", backup)
    assert artifact.id in caplog.text


def test_homes_alone_come_back_only_when_asked_and_not_under_a_live_host(manage, folder):
    awake, archived = add_home("first"), add_home("second")
    archived.pack()
    manage("backup", "--homes-only", path := folder / "homes.zip")
    assert len(members(path)) == 3
    (awake.home / "notes").write_text("changed")
    with pytest.raises(CommandError, match="--replace"):
        manage("restore", path)
    GuestHost.objects.update(seen_at=seconds_ago(-600))
    with pytest.raises(CommandError, match="Stop the guest host local"):
        manage("restore", "--replace", path)

    GuestHost.objects.update(seen_at=None)
    manage("restore", "--replace", path)
    for disk, text in ((awake, "first"), (archived, "second")):
        disk.prepare()
        assert (disk.home / "notes").read_text() == text


def test_a_server_on_which_no_sandbox_starts_is_backed_up(manage, folder, monkeypatch):
    disk = add_home("")
    (disk.home / "notes").unlink()
    with monkeypatch.context() as patch:
        patch.setitem(LAUNCHER_ENV, "PATH", str(folder))
        manage("backup", folder / "backup.zip")
    (disk.home / "later").touch()
    manage("restore", "--replace", folder / "backup.zip")
    disk.prepare()
    assert not any(disk.home.iterdir())

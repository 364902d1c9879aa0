import pytest
from django.core.management import CommandError

from botsite.operations import keys
from botsite.settings.home import vault_keys
from guests.keys import for_sandbox, generate, public_half
from guests.models import Guest, SshHost
from tests.harness.deployment import free_port
from tests.harness.standin import say
from turns.models import Connector, Receiver, Routine
from turns.routines.changes import create_routine
from turns.secrets import vault


@pytest.fixture
def are_intact(home, inline):
    """Store encrypted values in three tables. Calling the result reads them back."""
    vault.store_secret(inline.row, "KEY", "hunter2")
    create_routine(inline.row, name="Hook", instruction="Look.", hook=True, by=inline.owner)
    Guest.objects.create(**for_sandbox())

    def values():
        guest = Guest.objects.exclude(host_key="").get()
        return vault.reveal(inline.row, "KEY"), Routine.objects.get().hook_token, guest.client_key

    stored = values()
    return lambda: values() == stored


def test_a_generated_key_is_replaced_and_the_old_one_opens_nothing(
    are_intact, manage, home, settings
):
    old = vault_keys(home)
    assert "Encrypted 4 values" in manage("rotate_keys")
    settings.VAULT_KEYS = vault_keys(home)
    assert len(settings.VAULT_KEYS) == 1 and old != settings.VAULT_KEYS and are_intact()
    assert (home / "keys" / "vault").stat().st_mode & 0o077 == 0

    settings.VAULT_KEYS = old
    with pytest.raises(CommandError, match="lacks the key to some guests and routines and secrets"):
        manage("rotate_keys")


def test_a_rotation_that_dies_half_way_loses_nothing(
    are_intact, manage, home, settings, monkeypatch
):
    def die_after_one():
        row, name, token = next(keys._stored_values())
        row.update(**{name: keys.decrypt(token)})
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(keys, "_encrypt_again", die_after_one)
        manage("rotate_keys")
    settings.VAULT_KEYS = vault_keys(home)
    assert are_intact()
    manage("rotate_keys")
    assert len(vault_keys(home)) == 1 and are_intact()


def test_keys_from_the_environment_are_rotated_in_steps(
    are_intact, manage, home, settings, monkeypatch
):
    new, file = manage("rotate_keys", "--generate").strip(), (home / "keys" / "vault").read_text()
    monkeypatch.setenv("BOTSITE_VAULT_KEYS", f"{new}, {settings.VAULT_KEYS[0]}")
    settings.VAULT_KEYS = vault_keys(home)
    assert "Only the first" in manage("rotate_keys")
    settings.VAULT_KEYS = [new]
    assert are_intact() and (home / "keys" / "vault").read_text() == file


def test_no_process_starts_without_its_vault_key_until_it_is_back_or_given_up(
    inline, manage, elsewhere, folder
):
    vault.store_secret(inline.row, "KEY", "hunter2")
    manage("backup", folder / "backup.zip")
    elsewhere("restore", "backup.zip")
    key = (file := folder / "elsewhere/keys/vault").read_text()
    file.unlink()
    port = f"--port={free_port()}"
    for command in (["up", port], ["serve", port], ["worker"], ["beat"], ["guesthost"]):
        done = elsewhere(*command)
        assert done.returncode == 1, command
        assert str(file) in done.stderr and "botsite discard_unreadable" in done.stderr
    file.write_text(key)
    assert elsewhere("doctor", "keys").returncode == 0


def test_discarding_what_a_lost_key_encrypted_keeps_all_else(are_intact, inline, manage, settings):
    hook, owner = Routine.objects.get().hook_token, inline.row.owner
    SshHost.objects.create(user=owner, private_key=generate())
    Connector.objects.create(owner=owner, name="app", url="https://example.com/")
    Receiver.objects.create(owner=owner, url="https://example.com/")
    settings.VAULT_KEYS = [keys.new_key()]
    vault.store_secret(inline.row, "LATER", "readable")

    assert "1 of the secrets were deleted" in manage("discard_unreadable")
    keys.require_readable()
    assert [secret.name for secret in inline.row.secrets.all()] == ["LATER"]
    assert not Connector.objects.exists() and not Receiver.objects.exists()
    assert Routine.objects.get().hook_token not in ("", hook)
    guest = Guest.objects.exclude(host_key="").get()
    assert public_half(guest.private_host_key) == guest.host_key
    assert public_half(SshHost.objects.get().private_key)
    assert inline.run(say("Still here.")).stop_reason == "finished"

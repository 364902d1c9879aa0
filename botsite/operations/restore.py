"""Make a server from a backup. It starts at rest, because the world has moved on since."""

import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO
from uuid import UUID
from zipfile import BadZipFile, ZipFile

from cryptography.exceptions import InvalidTag
from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import SuspiciousFileOperation, ValidationError
from django.core.files import File
from django.core.files.storage import default_storage
from django.core.files.utils import validate_file_name
from django.core.management import call_command
from django.db import DataError, IntegrityError, transaction
from django.db.models import Value
from django.db.models.functions import Concat
from pydantic import TypeAdapter

from botsite.operations import keys, passphrases, readiness, tables, upgrade
from botsite.operations.backup import FILES, HOMES, MANIFEST, Manifest
from botsite.operations.errors import Refused
from botsite.settings.home import SECRET_KEY_FILE
from guests.host.disk import Disk
from guests.models import ChangeSet, Controller, Guest, GuestHost, State
from policy.plumbing import encryption
from turns.chat_apps import links
from turns.engine.ending import end_turn
from turns.models import Arrival, Cause, Notification, Routine, StopReason, Turn
from turns.routines.runs import requeue_unread_posts

INTERRUPTED = (
    "The server was restored from a backup that was made during this turn. "
    "Effects outside Botsite may already have happened."
)
# zipfile raises RuntimeError for a password or a compression that it does not know.
DAMAGE = (BadZipFile, zlib.error, EOFError, RuntimeError, KeyError, ValueError)


def restore(path: Path, get_passphrase: Callable[[], str], *, replace: bool = False) -> bool:
    """Return whether the backup held a whole server, and not only homes."""
    with _open(path, get_passphrase) as (archive, manifest):
        if manifest.schema:
            _restore_server(archive, manifest, replace)
        else:
            _require_room_for_homes(archive, replace)
            _restore_homes(archive)
    return bool(manifest.schema)


@contextmanager
def _open(path: Path, get_passphrase: Callable[[], str]) -> Iterator[tuple[ZipFile, Manifest]]:
    """Read it all through first, so that a damaged one changes nothing."""
    with ExitStack() as stack:
        try:
            file = stack.enter_context(_decrypted(path, get_passphrase))
            archive = stack.enter_context(ZipFile(file))
            manifest = TypeAdapter(Manifest).validate_json(archive.read(MANIFEST))
            if archive.testzip():
                raise BadZipFile
            _files(archive), _homes(archive)
        except passphrases.WrongPassphrase:
            raise Refused(f"That passphrase does not open {path}.") from None
        except (*DAMAGE, InvalidTag, SuspiciousFileOperation):
            raise Refused(f"{path} is not a Botsite backup, or is damaged.") from None
        yield archive, manifest


@contextmanager
def _decrypted(path: Path, get_passphrase: Callable[[], str]) -> Iterator[IO[bytes]]:
    with path.open("rb") as file:
        if not passphrases.is_encrypted(file):  # The first release wrote plain ZIP files.
            yield file
            return
        # A ZIP file is read out of order. This copy has no name, so not even a crash leaves it.
        with tempfile.TemporaryFile(dir=settings.HOME / "files") as plain:
            passphrases.decrypt(file, get_passphrase(), plain)
            yield plain


def _members(archive: ZipFile, folder: str) -> dict[str, str]:
    members = (member.filename for member in archive.infolist() if not member.is_dir())
    return {member.removeprefix(folder): member for member in members if member.startswith(folder)}


def _files(archive: ZipFile) -> dict[str, str]:
    members = _members(archive, FILES)
    return {
        str(validate_file_name(name, allow_relative_path=True)): members[name] for name in members
    }


def _homes(archive: ZipFile) -> dict[UUID, str]:
    members = _members(archive, HOMES)
    return {UUID(name.removesuffix(".tar.gz")): members[name] for name in members}


def _restore_server(archive: ZipFile, manifest: Manifest, replace: bool) -> None:
    upgrade.require_known(manifest.schema)
    readiness.require_database()
    with readiness.alone():
        call_command("migrate", interactive=False, verbosity=0)
        if User.objects.exists() and not replace:
            raise Refused("This server has users already. --replace discards all that it holds.")
        readiness.require_fleet_stopped()
        old_files, old_disks = tables.stored_files(), _disks()
        # Before the tables, whose migrations may read them.
        _restore_files(archive)
        _restore_tables(archive, manifest)
        keys.write_key_file(SECRET_KEY_FILE, manifest.secret_key)
        _restore_homes(archive)
        for name in old_files - tables.stored_files():
            default_storage.delete(name)
        for disk in old_disks - _disks():
            Disk(disk).remove()


def _disks() -> set[UUID]:
    return set(Guest.objects.values_list("disk", flat=True))


def _restore_files(archive: ZipFile) -> None:
    for name, member in _files(archive).items():
        default_storage.delete(name)  # Or the storage would choose another name.
        with archive.open(member) as file:
            default_storage.save(name, File(file))


def _restore_tables(archive: ZipFile, manifest: Manifest) -> None:
    try:
        with _current_tables(archive, manifest) as (source, decrypt), transaction.atomic():
            tables.load_all(source, tables.all_models(), decrypt)
            _bring_to_rest()
    except (*DAMAGE, InvalidToken, ValidationError, DataError, IntegrityError) as error:
        problem = f"The backup's tables are damaged ({error!r}). The database is as it was."
        raise Refused(problem) from None


@contextmanager
def _current_tables(
    archive: ZipFile, manifest: Manifest
) -> Iterator[tuple[ZipFile, tables.Decrypt]]:
    """Yield the tables in this version's schema, and what decrypts their secrets."""
    vault = MultiFernet(map(Fernet, manifest.vault_keys))

    def decrypt(token: str) -> str:
        return vault.decrypt(token).decode()

    if manifest.schema == tables.schema():
        yield archive, decrypt
    else:
        with upgrade.up_to_date(archive, manifest.schema, decrypt) as upgraded:
            yield upgraded, encryption.decrypt


def _bring_to_rest() -> None:
    """What was under way may have happened since the backup, and must not happen again."""
    Routine.objects.update(paused=True, next_run_at=None)
    requeue_unread_posts()
    unread = Arrival.objects.filter(cause=Cause.MESSAGE)
    unread.update(text=Concat("text", Value(f"\n[server] {INTERRUPTED}")))
    # Ending one can start another, or resume its parent.
    moving = Turn.objects.filter(state__in=[Turn.State.QUEUED, Turn.State.RUNNING])
    while turn := moving.order_by("-created_at").first():
        end_turn(turn, StopReason.ERROR, INTERRUPTED)
    Notification.objects.all().delete()
    links.pause_all()
    ChangeSet.objects.all().expire()  # A backup holds no snapshots.
    GuestHost.objects.update(seen_at=None)
    Guest.objects.update(controller=Controller.BOT)
    Guest.objects.filter(wanted=State.RUNNING).become(State.HIBERNATED, wanted=State.HIBERNATED)


def _require_room_for_homes(archive: ZipFile, replace: bool) -> None:
    readiness.require_migrated()
    disks = _homes(archive).keys()
    if disks and not disks & _disks():
        raise Refused("No bot here has one of these homes. Restore the whole backup first.")
    if host := GuestHost.objects.alive().filter(guests__disk__in=disks).first():
        raise Refused(f"Stop the guest host {host} first. It has some of these guests.")
    if not replace and any(Disk(disk).folder.exists() for disk in disks):
        raise Refused("Some of these homes are here already. --replace overwrites them.")


def _restore_homes(archive: ZipFile) -> None:
    """The guests become this machine's, whichever host had them."""
    for disk, member in _homes(archive).items():
        if (guest := Guest.objects.filter(disk=disk)).exists():
            with archive.open(member) as packed:
                Disk(disk).replace_with(packed)
            host, _ = GuestHost.objects.get_or_create(name=settings.GUEST_HOST_NAME)
            guest.become(State.HIBERNATED, wanted=State.HIBERNATED, host=host)

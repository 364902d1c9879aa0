"""Bring an older backup's tables up to date.

They go into a scratch SQLite database with the backup's schema, through the migrations, and out
again. So a restore upgrades data exactly as `migrate` does, and a failure touches no real database.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

from django.conf import settings
from django.contrib.contenttypes.models import ContentType
from django.core.management import call_command
from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.utils import ConnectionHandler

from botsite.operations import tables
from botsite.operations.errors import Refused


def require_known(schema: list[str]) -> None:
    known = map(".".join, MigrationLoader(None).graph.nodes)
    if unknown := sorted(set(schema).difference(known)):
        raise Refused(f"A later version made this backup ({unknown[0]}). Upgrade Botsite first.")


@contextmanager
def up_to_date(archive: ZipFile, schema: list[str], decrypt: tables.Decrypt) -> Iterator[ZipFile]:
    """Yield an archive of the tables in today's schema, with secrets under this server's key."""
    with (
        TemporaryDirectory(dir=settings.HOME / "database", prefix="restore-") as folder,
        ZipFile(Path(folder, "tables.zip"), "w", ZIP_DEFLATED, compresslevel=1) as upgraded,
    ):
        with _scratch_database(Path(folder, "scratch.sqlite3")):
            _fill(archive, schema, decrypt)
            call_command("migrate", interactive=False, verbosity=0)
            tables.dump_all(upgraded)
        yield upgraded


def _fill(archive: ZipFile, schema: list[str], decrypt: tables.Decrypt) -> None:
    executor = MigrationExecutor(connections[DEFAULT_DB_ALIAS])
    targets = [node for node in executor.loader.graph.nodes if ".".join(node) in schema]
    models = tables.all_models(executor.migrate(targets).apps)
    with transaction.atomic():
        tables.load_all(archive, models, decrypt)


@contextmanager
def _scratch_database(path: Path) -> Iterator[None]:
    """Make it this thread's default database, since that is where a data migration looks."""
    config = {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": path,
        "OPTIONS": {"init_command": "PRAGMA synchronous=OFF"},
    }
    real = connections[DEFAULT_DB_ALIAS]
    scratch = ConnectionHandler({DEFAULT_DB_ALIAS: config})[DEFAULT_DB_ALIAS]
    connections[DEFAULT_DB_ALIAS] = scratch
    try:
        yield
    finally:
        connections[DEFAULT_DB_ALIAS] = real
        scratch.close()
        ContentType.objects.clear_cache()

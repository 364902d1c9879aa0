"""What must hold before an operation touches the database."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.conf import settings
from django.db import Error, connection
from django.db.migrations.executor import MigrationExecutor

from botsite.operations import broker
from botsite.operations.errors import Refused
from guests.models import GuestHost
from policy.plumbing.full_disk import is_disk_full


def require_database() -> None:
    try:
        # Around the pool, which would wait out its timeout and then hide the cause.
        with connection.wrap_database_errors:
            driver = connection.Database  # type: ignore[attr-defined]
            driver.connect(**connection.get_connection_params()).close()
        connection.ensure_connection()
    except Error as error:
        if is_disk_full(error):
            raise Refused("The database's disk is full. Free some space on it.") from None
        cause = str(error).partition("\n")[0].rstrip(".")
        raise Refused(f"The database does not answer: {cause}. Check DATABASE_URL.") from None


def require_migrated() -> None:
    require_database()
    executor = MigrationExecutor(connection)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        raise Refused("The database is not migrated. Run `botsite migrate`, or `botsite up`.")


@contextmanager
def alone() -> Iterator[None]:
    """Refuse while the server runs. A process that starts on this machine meanwhile waits."""
    try:
        try:
            fcntl.flock(settings.KEYS_LOCK, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Refused(f"Stop Botsite first. A process is using {settings.HOME}.") from None
        yield
    finally:
        fcntl.flock(settings.KEYS_LOCK, fcntl.LOCK_SH)


def require_fleet_stopped() -> None:
    if connection.vendor == "sqlite":  # It serves one machine.
        return
    running = [f"guest host {host}" for host in GuestHost.objects.alive()]
    with suppress(broker.RedisDown):
        running += [f"worker {name}" for name in broker.workers()]
    if running:
        raise Refused(f"Stop Botsite first. Still running: {', '.join(running)}.")

"""Django's PostgreSQL backend, with a pool that gets over a server's restart at once.

The pool's own check costs a round trip for each borrowing, and sleeps twice as long after each dead
connection that it finds. With ten of them, that outlasts a lease.
"""

import select
from collections.abc import Sequence
from functools import cache
from typing import Any, Self

import psycopg
from django.db.backends.postgresql import base, schema
from django.db.utils import DatabaseErrorWrapper
from django.utils.functional import cached_property
from psycopg.errors import IdleInTransactionSessionTimeout


class _Errors(DatabaseErrorWrapper):
    """A session ended for idling in a transaction is a lost connection, and no bug of ours."""

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        if isinstance(error, IdleInTransactionSessionTimeout):
            kind = psycopg.OperationalError
        super().__exit__(kind, error, traceback)


class _SchemaEditor(schema.DatabaseSchemaEditor):
    """Between a migration's statements, Django can work for longer than a lease."""

    def __enter__(self) -> Self:
        super().__enter__()
        if self.atomic_migration:
            self.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        return self


class DatabaseWrapper(base.DatabaseWrapper):
    SchemaEditorClass = _SchemaEditor

    @cached_property
    def wrap_database_errors(self) -> DatabaseErrorWrapper:
        return _Errors(self)

    def fetch_prepared(self, sql: str, values: Sequence[Any]) -> list[Any]:
        """Django's own cursor pastes values into the text, so the server plans it each time."""
        self.close_if_health_check_failed()
        self.ensure_connection()
        raw: Any = psycopg.RawCursor(self.connection)
        cursor = self.make_debug_cursor(raw) if self.queries_logged else self.make_cursor(raw)
        cursor.execute(_numbered(sql), values)
        return list(raw.fetchall())

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        while True:
            connection = super().get_new_connection(conn_params)
            if not (self.pool and _was_dropped(connection.fileno())):
                return connection
            connection.pgconn.finish()
            self.pool.putconn(connection)


@cache
def _numbered(sql: str) -> str:
    """Write each `%s` as PostgreSQL does. psycopg would parse a long statement again each time."""
    return sql % tuple(f"${place + 1}" for place in range(sql.count("%s")))


def _was_dropped(socket: int) -> bool:
    """On an idle connection, a server has nothing to say but goodbye."""
    poll = select.poll()
    poll.register(socket, select.POLLIN)
    return bool(poll.poll(0))

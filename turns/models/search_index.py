"""The database's full-text index over each `terms` column.

The database keeps it up to date, so it follows cascades and restores too. PostgreSQL has a GIN
index on an expression. SQLite has an FTS5 table, which triggers fill.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from django.apps import apps as current_apps
from django.db import connection, connections, transaction
from django.db.models.expressions import RawSQL

from turns.base.terms import Term

VECTOR = "array_to_tsvector(string_to_array(btrim(terms), ' '))"
EVENTS = "insert", "update", "delete"


def ids_matching(table: str, terms: Sequence[Term]) -> RawSQL:
    """A term holds no quotation mark or backslash, so quoting it is enough."""
    if connection.vendor == "sqlite":
        query = " AND ".join(f'"{term.text}"' + "*" * term.is_prefix for term in terms)
        numbers = f"SELECT rowid FROM {table}_search WHERE {table}_search MATCH %s"
        return RawSQL(f"SELECT id FROM {table}_search_ids WHERE number IN ({numbers})", [query])
    query = " & ".join(f"'{term.text}'" + ":*" * term.is_prefix for term in terms)
    ids = f"SELECT id FROM {table} WHERE terms <> '' AND {VECTOR} @@ %s::tsquery"
    # As an array, it is worked out first, whatever the planner guesses of its size.
    return RawSQL(f"SELECT unnest(ARRAY({ids}))", [query])


def install(using: str, apps: Any = current_apps, **_: Any) -> None:
    """Build any index that is missing.

    It follows every `migrate`, since SQLite drops the triggers of a table that is remade.
    """
    database = connections[using]
    if database.vendor == "sqlite":
        listing, statements_for = "SELECT name FROM sqlite_master", _sqlite_statements
    else:
        listing = "SELECT relname FROM pg_class WHERE pg_table_is_visible(oid)"
        statements_for = _postgresql_statements
    with database.cursor() as cursor:
        cursor.execute(listing)
        present = {name for (name,) in cursor.fetchall()}
        for model in apps.get_models():
            table = model._meta.db_table
            if table not in present or "terms" not in [one.name for one in model._meta.fields]:
                continue
            if statements := list(statements_for(table, present)):
                with transaction.atomic(using):
                    for statement in statements:
                        cursor.execute(statement)


def _postgresql_statements(table: str, present: set[str]) -> Iterator[str]:
    if f"{table}_search" not in present:
        # Without `fastupdate`, no search has to read through a list of pending changes.
        yield (
            f"CREATE INDEX IF NOT EXISTS {table}_search ON {table} USING gin ({VECTOR}) "
            "WITH (fastupdate = off) WHERE terms <> ''"
        )


def _sqlite_statements(table: str, present: set[str]) -> Iterator[str]:
    # FTS5 knows a row by a number. The table's own rowid will not do, since VACUUM may change it.
    index, ids = f"{table}_search", f"{table}_search_ids"
    if {index, ids, *(f"{index}_{event}" for event in EVENTS)} <= present:
        return
    yield from (f"DROP TRIGGER IF EXISTS {index}_{event}" for event in EVENTS)
    yield from (f"DROP TABLE IF EXISTS {name}" for name in (index, ids))
    yield f"CREATE TABLE {ids} (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE)"
    yield (
        f"CREATE VIRTUAL TABLE {index} "
        "USING fts5(terms, content='', detail=none, columnsize=0, tokenize=ascii)"
    )
    yield f"INSERT INTO {ids} (id) SELECT id FROM {table} WHERE terms <> ''"
    yield (
        f"INSERT INTO {index} (rowid, terms) "
        f"SELECT number, terms FROM {ids} JOIN {table} USING (id) ORDER BY number"
    )
    add = (
        f"INSERT INTO {ids} (id) SELECT new.id WHERE new.terms <> '';"
        f"INSERT INTO {index} (rowid, terms) SELECT number, new.terms FROM {ids} WHERE id = new.id;"
    )
    remove = (
        f"INSERT INTO {index} ({index}, rowid, terms) "
        f"SELECT 'delete', number, old.terms FROM {ids} WHERE id = old.id;"
        f"DELETE FROM {ids} WHERE id = old.id;"
    )
    for name, event, condition, body in (
        ("insert", "INSERT", "new.terms <> ''", add),
        ("update", "UPDATE OF terms", "new.terms <> old.terms", remove + add),
        ("delete", "DELETE", "old.terms <> ''", remove),
    ):
        yield (
            f"CREATE TRIGGER {index}_{name} AFTER {event} ON {table} "
            f"WHEN {condition} BEGIN {body} END"
        )

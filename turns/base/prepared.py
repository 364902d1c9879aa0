"""Statements whose SQL is built once, for the work of every round.

The ORM takes several times longer to build a small statement than the database takes to run it.
These take plain values only, and send no model signals. Code outside a round uses the ORM.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections, models, transaction

# A reply can have hundreds of calls, and each count would be another statement to plan and keep.
MAX_TOGETHER = 8


class Write(NamedTuple):
    """An INSERT or an UPDATE that has not run yet."""

    # It ends in a WHERE clause, so that a condition can be added.
    sql: str
    parameters: list[Any]
    on_conflict: str = ""
    # SQL columns of the row that it writes, and what to call with their values.
    returning: tuple[str, ...] = ()
    then: Callable[..., object] | None = None

    def only_if(self, expression: str, value: str) -> "Write":
        sql = f"{self.sql} AND {expression} = %s"
        return self._replace(sql=sql, parameters=[*self.parameters, value])

    def returns(self, columns: tuple[str, ...], then: Callable[..., object]) -> "Write":
        return self._replace(returning=columns, then=then)


def insert(row: models.Model) -> Write:
    """A row whose id the database chooses does not learn it."""
    sql, fields = _insert_of(type(row))
    return Write(sql, _for_database(fields, [field.pre_save(row, True) for field in fields]))


def add_or_insert(row: models.Model, key: Sequence[str], add: Sequence[str]) -> Write:
    """If a row has the same `key` fields, add these fields to it instead."""
    table = row._meta.db_table
    sums = ", ".join(f"{name} = {table}.{name} + excluded.{name}" for name in add)
    return insert(row)._replace(on_conflict=f"ON CONFLICT ({', '.join(key)}) DO UPDATE SET {sums}")


def update(
    model: type[models.Model],
    where: Mapping[str, Any],
    values: Mapping[str, Any] = {},
    add: Mapping[str, Any] = {},
) -> Write:
    """Set `values` and add `add`, in the one row that equals `where`."""
    sql, fields = _update_of(model, tuple(where), tuple(values), tuple(add))
    return Write(sql, _for_database(fields, [*values.values(), *add.values(), *where.values()]))


def run(*writes: Write) -> None:
    for write in writes:
        _run_together([write])


def run_if(first: Write, rest: Sequence[Write]) -> bool:
    """Store all of these, or none if `first` finds no row. Return whether it found one.

    On PostgreSQL they are one statement. So none may read or change a row that another writes.
    """
    most = MAX_TOGETHER if connections[DEFAULT_DB_ALIAS].vendor == "postgresql" else 0
    if len(rest) <= most:
        return _run_together([first, *rest])
    with transaction.atomic(savepoint=False):
        if found := _run_together([first]):
            run(*rest)
    return found


def fetch(sql: str, arguments: Sequence[Any]) -> list[Any]:
    """Return the rows of a query whose arguments are numbers, text, ids or dates."""
    connection: Any = connections[DEFAULT_DB_ALIAS]
    if connection.vendor == "postgresql":
        return list(connection.fetch_prepared(sql, arguments))
    with connection.cursor() as cursor:
        cursor.execute(sql, [one.hex if isinstance(one, UUID) else one for one in arguments])
        return list(cursor.fetchall())


def columns_of(*tables: type[models.Model]) -> str:
    """Return the SQL that selects whole rows of these tables, for `instances_in` to read."""
    fields = (field for table in tables for field in table._meta.concrete_fields)
    return ", ".join(f'"{field.model._meta.db_table}"."{field.column}"' for field in fields)


def instances_in(row: Sequence[Any], *tables: type[models.Model]) -> list[Any]:
    connection, values, found = connections[DEFAULT_DB_ALIAS], iter(row), []
    for table in tables:
        names, converted = [], []
        for name, column, converters in _readers_of(table):
            value = next(values)
            for convert in converters:
                value = convert(value, column, connection)
            names.append(name)
            converted.append(value)
        found.append(table.from_db(DEFAULT_DB_ALIAS, names, converted))
    return found


def _run_together(writes: Sequence[Write]) -> bool:
    sql = _statement_of(*((one.sql, one.on_conflict, one.returning) for one in writes))
    for row in fetch(sql, [value for one in writes for value in one.parameters]):
        values = iter(row)
        for write in writes:
            returned = [next(values) for _ in write.returning or "1"]
            if write.then:
                write.then(*returned)
        return True
    return False


@cache
def _statement_of(*writes: tuple[str, str, tuple[str, ...]]) -> str:
    """Each write after the first is made only if the first has returned a row."""
    parts = [
        f"{sql} {'AND EXISTS (SELECT FROM write0)' if place else ''} {on_conflict} "
        f"RETURNING {', '.join(returning or '1')}"
        for place, (sql, on_conflict, returning) in enumerate(writes)
    ]
    if len(parts) == 1:
        return parts[0]
    named = ", ".join(f"write{place} AS ({part})" for place, part in enumerate(parts))
    joins = "".join(f" LEFT JOIN write{place} ON true" for place in range(1, len(parts)))
    return f"WITH {named} SELECT * FROM write0{joins}"


def _for_database(fields: Sequence[Any], values: Sequence[Any]) -> list[Any]:
    connection = connections[DEFAULT_DB_ALIAS]
    return [
        field.get_db_prep_save(value, connection)
        for field, value in zip(fields, values, strict=True)
    ]


@cache
def _readers_of(model: type[models.Model]) -> list[tuple[str, Any, list[Any]]]:
    connection, readers = connections[DEFAULT_DB_ALIAS], []
    for field in model._meta.concrete_fields:
        column: Any = field.get_col(model._meta.db_table)
        converters = connection.ops.get_db_converters(column) + column.get_db_converters(connection)
        readers.append((field.attname, column, converters))
    return readers


@cache
def _update_of(
    model: type[models.Model], where: tuple[str, ...], values: tuple[str, ...], add: tuple[str, ...]
) -> tuple[str, list[Any]]:
    fields: dict[str, Any] = {name: model._meta.get_field(name) for name in (*where, *values, *add)}
    column = {name: f'"{field.column}"' for name, field in fields.items()}
    changes = [f"{column[name]} = %s" for name in values]
    changes += [f"{column[name]} = {column[name]} + %s" for name in add]
    conditions = " AND ".join(f"{column[name]} = %s" for name in where)
    sql = f'UPDATE "{model._meta.db_table}" SET {", ".join(changes)} WHERE {conditions}'
    return sql, [fields[name] for name in (*values, *add, *where)]


@cache
def _insert_of(model: type[models.Model]) -> tuple[str, list[Any]]:
    fields = [field for field in model._meta.concrete_fields if field != model._meta.auto_field]
    columns = ", ".join(f'"{field.column}"' for field in fields)
    places = ", ".join(["%s"] * len(fields))
    return f'INSERT INTO "{model._meta.db_table}" ({columns}) SELECT {places} WHERE true', fields

"""Statements whose SQL is built once, for the work of every round.

The ORM takes several times longer to build a small statement than the database takes to run it.
These take plain values only, and send no model signals. Code outside a round uses the ORM.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.backends.utils import CursorWrapper


def update(
    model: type[models.Model],
    where: Mapping[str, Any],
    values: Mapping[str, Any] = {},
    add: Mapping[str, Any] = {},
) -> int:
    """Set `values` and add `add` in the rows that equal `where`. Return how many there were."""
    sql, fields = _update_of(model, tuple(where), tuple(values), tuple(add))
    with _run(sql, fields, [*values.values(), *add.values(), *where.values()]) as cursor:
        return int(cursor.rowcount)


def update_returning(
    model: type[models.Model],
    columns: str,
    where: Mapping[str, Any],
    values: Mapping[str, Any] = {},
    add: Mapping[str, Any] = {},
) -> list[Any]:
    """As `update`, but return the SQL `columns` of each row."""
    sql, fields = _update_of(model, tuple(where), tuple(values), tuple(add))
    given = [*values.values(), *add.values(), *where.values()]
    with _run(f"{sql} RETURNING {columns}", fields, given) as cursor:
        return list(cursor.fetchall())


def fetch(sql: str, arguments: Sequence[Any]) -> list[Any]:
    """Return the rows of a query whose arguments are numbers, text, ids or dates."""
    connection = connections[DEFAULT_DB_ALIAS]
    if not connection.features.has_native_uuid_field:
        arguments = [one.hex if isinstance(one, UUID) else one for one in arguments]
    with _cursor(connection) as cursor:
        cursor.execute(sql, arguments)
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


def add_or_insert(row: models.Model, key: Sequence[str], add: Sequence[str]) -> None:
    """Store the row. If one has the same `key` fields, add these fields to it instead."""
    sql, fields = _insert_of(type(row))
    table = row._meta.db_table
    sums = ", ".join(f"{name} = {table}.{name} + excluded.{name}" for name in add)
    sql += f" ON CONFLICT ({', '.join(key)}) DO UPDATE SET {sums}"
    _run(sql, fields, [field.pre_save(row, True) for field in fields]).close()


def insert(rows: Iterable[models.Model]) -> None:
    """Store new rows. One whose id the database chooses does not learn it."""
    for row in rows:
        sql, fields = _insert_of(type(row))
        _run(sql, fields, [field.pre_save(row, True) for field in fields]).close()


def insert_returning(row: models.Model, columns: str) -> Any:
    """Store a new row, and return these SQL `columns` of it."""
    sql, fields = _insert_of(type(row))
    values = [field.pre_save(row, True) for field in fields]
    with _run(f"{sql} RETURNING {columns}", fields, values) as cursor:
        return cursor.fetchall()[0]


def _run(sql: str, fields: Sequence[Any], values: Sequence[Any]) -> CursorWrapper:
    connection = connections[DEFAULT_DB_ALIAS]
    parameters = [
        field.get_db_prep_save(value.pk if isinstance(value, models.Model) else value, connection)
        for field, value in zip(fields, values, strict=True)
    ]
    cursor = _cursor(connection)
    cursor.execute(sql, parameters)
    return cursor


def _cursor(connection: Any) -> CursorWrapper:
    # Our PostgreSQL backend has a cursor whose statements the server plans only once.
    return getattr(connection, "prepared_cursor", connection.cursor)()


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
    return f'INSERT INTO "{model._meta.db_table}" ({columns}) VALUES ({places})', fields

"""Statements that are built once, for the work of every round.

The ORM takes several times longer to build a small query than the database takes to answer it.
These go through Django's connection and fields as usual, and send no model signals.
"""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, cached_property
from operator import itemgetter
from typing import Any, Generic, TypeVar
from uuid import UUID

import psycopg
from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.backends.utils import CursorWrapper
from django.db.models.base import ModelState
from django.db.models.query import ModelIterable

Found = TypeVar("Found")
Maker = Callable[[Sequence[Any]], Any]


class _Slot(models.Expression):
    """Stands for an argument, in the queryset and then among its statement's parameters."""

    output_field = models.Field()

    def __init__(self, position: int) -> None:
        super().__init__()
        self.position = position

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        return "%s", [self]


class Query(Generic[Found]):
    """Decorates a function that returns a queryset, of models or of `values_list` tuples.

    The function runs once, with stand-ins for its arguments: it must only filter by them.
    They may be numbers, text, ids or dates.
    """

    def __init__(self, build: Callable[..., "models.QuerySet[Any, Found]"]) -> None:
        self._build = build

    def __call__(self, *arguments: Any) -> list[Found]:
        sql, parameters, read = self._compiled
        connection = connections[DEFAULT_DB_ALIAS]
        if not connection.features.has_native_uuid_field:
            arguments = tuple(one.hex if isinstance(one, UUID) else one for one in arguments)
        with _cursor(connection) as cursor:
            cursor.execute(
                sql, [arguments[p.position] if isinstance(p, _Slot) else p for p in parameters]
            )
            return read(cursor.fetchall())

    @cached_property
    def _compiled(self) -> tuple[str, Sequence[Any], Callable[[Any], list[Found]]]:
        count = len(inspect.signature(self._build).parameters)
        queryset: Any = self._build(*map(_Slot, range(count)))
        compiler = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        sql, parameters = compiler.as_sql()
        converters = compiler.get_converters([column for column, *_ in compiler.select])
        make: Maker = tuple
        if queryset._iterable_class is ModelIterable:
            make = _model_maker(compiler, compiler.klass_info, compiler.annotation_col_map)

        def read(rows: Any) -> list[Any]:
            rows = compiler.apply_converters(rows, converters) if converters else rows
            return list(map(make, rows))

        return sql, parameters, read


def _model_maker(compiler: Any, shape: dict[str, Any], more: Mapping[str, int]) -> Maker:
    """Make an instance from a row as unpickling does, which skips the work of `__init__`."""
    model = shape["model"]
    places = {compiler.select[at][0].target.attname: at for at in shape["select_fields"]} | {**more}
    names, pick = list(places), itemgetter(*places.values())
    key = places[model._meta.pk.attname]
    joined = [
        (_model_maker(compiler, other, {}), other["local_setter"], other["remote_setter"])
        for other in shape.get("related_klass_infos", [])
    ]

    def make(row: Sequence[Any]) -> Any:
        if row[key] is None:
            return None
        found, state = model.__new__(model), ModelState()
        state.db, state.adding = DEFAULT_DB_ALIAS, False
        vars(found).update(zip(names, pick(row), strict=True), _state=state)
        for make_other, link, link_back in joined:
            link(found, other := make_other(row))
            if other:
                link_back(other, found)
        return found

    return make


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


def insert(rows: Iterable[models.Model]) -> None:
    """Store new rows. One whose id the database chooses does not learn it."""
    for row in rows:
        sql, fields = _insert_of(type(row))
        _run(sql, fields, [field.pre_save(row, True) for field in fields]).close()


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
    if connection.vendor != "postgresql":
        return connection.cursor()
    # Django's own cursor pastes values into the text, so the server would plan it each time.
    connection.ensure_connection()
    return connection._prepare_cursor(psycopg.Cursor(connection.connection))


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

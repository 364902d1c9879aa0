"""Copy the whole database out and in, as JSON lines that SQLite and PostgreSQL can both take.

Django's dumpdata would write secrets decrypted, and cut times to the millisecond.
"""

import base64
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any
from zipfile import ZipFile

from django.apps import apps
from django.core.management.color import no_style
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.models import Field, FileField, Model

from botsite.operations.keys import as_stored
from policy.plumbing.encryption import EncryptedTextField

Decrypt = Callable[[str], str]

BATCH_ROWS = 200
# Not Django's atomic: on SQLite that takes the write lock, and would hold up every turn.
BEGIN_READING = {
    "sqlite": "BEGIN DEFERRED",
    "postgresql": "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; "
    "SET LOCAL idle_in_transaction_session_timeout = 0",
}


def all_models(registry: Any = apps) -> list[type[Model]]:
    """`registry` may be an earlier version's, as its migrations describe it."""
    models = registry.get_models(include_auto_created=True)
    return [model for model in models if model._meta.managed and not model._meta.proxy]


def schema() -> list[str]:
    """Return the newest migration of each app, which together say what the tables look like."""
    return sorted(map(".".join, MigrationLoader(None).graph.leaf_nodes()))


def stored_files() -> set[str]:
    """Return the name of every file that a row points to."""
    return {
        name
        for model in all_models()
        for field in model._meta.fields
        if isinstance(field, FileField)
        for name in model._base_manager.values_list(field.name, flat=True)
        if name
    }


def dump_all(archive: ZipFile) -> None:
    with _snapshot():
        for model in all_models():
            with archive.open(_member(model), "w", force_zip64=True) as file:
                _dump(model, file)


def _member(model: type[Model]) -> str:
    return f"tables/{model._meta.db_table}.jsonl"


@contextmanager
def _snapshot() -> Iterator[None]:
    """See the database as it is at one moment, while the server goes on writing."""
    with connection.cursor() as cursor:
        cursor.execute(BEGIN_READING[connection.vendor])
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def _dump(model: type[Model], file: IO[bytes]) -> None:
    """Write a line of column names, then a line for each row."""
    fields = [field for field in model._meta.local_concrete_fields if not field.generated]
    file.write(_line([field.name for field in fields]))
    for row in model._base_manager.values_list(*map(as_stored, fields)).iterator(BATCH_ROWS):
        file.write(_line(row))


def _line(values: Any) -> bytes:
    return json.dumps(values, default=_text).encode() + b"\n"


def _text(value: Any) -> str:
    """Return what the value's field reads back with `to_python`."""
    return base64.b64encode(value).decode() if isinstance(value, bytes | memoryview) else str(value)


def load_all(archive: ZipFile, models: list[type[Model]], decrypt: Decrypt) -> None:
    """Replace the rows of these tables with the archive's. The caller holds a transaction."""
    _execute(connection.ops.sql_flush(no_style(), [model._meta.db_table for model in models]))
    for model in models:
        with archive.open(_member(model)) as file:
            _load(model, file, decrypt)
    _execute(connection.ops.sequence_reset_sql(no_style(), models))


def _execute(statements: list[str]) -> None:
    with connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)


def _load(model: type[Model], file: IO[bytes], decrypt: Decrypt) -> None:
    """Insert what `_dump` wrote. Its secrets are encrypted anew, with this server's key."""
    known = {field.name: field for field in model._meta.local_concrete_fields}
    fields: list[Any] = [known[name] for name in json.loads(file.readline())]
    rows = map(json.loads, file)
    quote = connection.ops.quote_name
    columns, marks = ", ".join(quote(f.column) for f in fields), ", ".join(["%s"] * len(fields))
    # Plain SQL, because saving a model would renew its automatic times.
    insert = f"INSERT INTO {quote(model._meta.db_table)} ({columns}) VALUES ({marks})"

    def prepare(field: Field, value: Any) -> Any:
        if value and isinstance(field, EncryptedTextField):
            value = decrypt(value)
        return field.get_db_prep_save(field.to_python(value), connection)

    with connection.cursor() as cursor:
        while batch := [list(map(prepare, fields, row)) for row in islice(rows, BATCH_ROWS)]:
            cursor.executemany(insert, batch)

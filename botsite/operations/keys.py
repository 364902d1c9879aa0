"""The vault's keys, and every value that is encrypted with them."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from django.apps import apps
from django.conf import settings
from django.db import Error, connection
from django.db.models import Field, QuerySet, TextField
from django.db.models.functions import Cast

from botsite.operations import readiness
from botsite.operations.errors import Refused
from botsite.settings import environment as env
from botsite.settings.home import VAULT_KEYS_FILE
from policy.plumbing.encryption import EncryptedTextField, decrypt

# For each column. A lost key shows in any sample, and a start must not read every stored diff.
MAX_VALUES_AT_START = 1000


def as_stored(field: Field) -> Any:
    """Return what selects the column without decrypting it."""
    is_encrypted = isinstance(field, EncryptedTextField)
    return Cast(field.attname, TextField()) if is_encrypted else field.attname


def _encrypted_columns() -> Iterator[tuple[Any, Field]]:
    """Those that the database has, since it may not be migrated yet."""
    tables = connection.introspection.table_names()
    for model in apps.get_models():
        fields = model._meta.local_concrete_fields
        encrypted = [field for field in fields if isinstance(field, EncryptedTextField)]
        if encrypted and (table := model._meta.db_table) in tables:
            with connection.cursor() as cursor:
                present = connection.introspection.get_table_description(cursor, table)
            names = {column.name for column in present}
            yield from ((model, field) for field in encrypted if field.column in names)


def _stored_values(limit: int | None = None) -> Iterator[tuple[QuerySet, str, str]]:
    """Yield each value's row, field name and token. The row matches while it has that token."""
    for model, field in _encrypted_columns():
        rows = model._base_manager.order_by()
        filled = rows.exclude(**{field.name: ""})
        for pk, token in filled.values_list("pk", as_stored(field))[:limit]:
            if token:
                yield rows.filter(pk=pk, **{field.name: token}), field.name, token


def unreadable_values(limit: int | None = None) -> Iterator[tuple[QuerySet, str]]:
    """Yield the row and field name of each value that none of this machine's keys opens."""
    for row, name, token in _stored_values(limit):
        try:
            decrypt(token)
        except InvalidToken:
            yield row, name


def require_readable(limit: int | None = None) -> int:
    """Return how many values are stored."""
    kinds = {str(row.model._meta.verbose_name_plural) for row, _ in unreadable_values(limit)}
    if kinds:
        raise Refused(
            f"This machine lacks the key to some {' and '.join(sorted(kinds))}: its vault key is "
            f"not the one that encrypted them. Copy that key over {settings.HOME / VAULT_KEYS_FILE}"
            " or set it in BOTSITE_VAULT_KEYS, which every machine of a fleet needs. A backup "
            "restores without it. If it is lost for good, `botsite discard_unreadable` discards "
            "what it encrypted, and keeps all else."
        )
    return sum(1 for _ in _stored_values(limit))


def require_readable_to_start() -> None:
    """End the process if its keys are the wrong ones. Without a database it starts, and waits."""
    try:
        readiness.require_database()
    except Refused:
        return
    try:
        with suppress(Error):
            require_readable(MAX_VALUES_AT_START)
    except Refused as refusal:
        sys.exit(f"botsite: {refusal}")
    finally:
        connection.close()


def are_generated() -> bool:
    return not env.items("BOTSITE_VAULT_KEYS")


def new_key() -> str:
    return Fernet.generate_key().decode()


def rotate() -> int:
    """Encrypt every value again with the first key, and return how many there were.

    A generated key is replaced here. Keys from the environment are the operator's to replace.
    """
    require_readable()
    if not are_generated():
        return _encrypt_again()
    # A running process would not know the new key.
    with readiness.alone():
        readiness.require_fleet_stopped()
        # The old keys stay until the end, so that a crash on the way loses nothing.
        _keep_vault_keys([new_key(), *settings.VAULT_KEYS])
        count = _encrypt_again()
        _keep_vault_keys(settings.VAULT_KEYS[:1])
    return count


def _encrypt_again() -> int:
    return sum(row.update(**{name: decrypt(token)}) for row, name, token in _stored_values())


def _keep_vault_keys(keys: list[str]) -> None:
    write_key_file(VAULT_KEYS_FILE, "\n".join(keys))
    settings.VAULT_KEYS = keys


def write_key_file(name: str, text: str) -> None:
    path = Path(settings.HOME, name)
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
        print(text, file=draft, flush=True)
        os.fsync(draft.fileno())
    Path(draft.name).replace(path)
    # Values are about to depend on it, so the rename too must outlast a power cut.
    folder = os.open(path.parent, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)

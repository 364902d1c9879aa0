"""The vault's keys, and every value that is encrypted with them."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from django.apps import apps
from django.conf import settings
from django.db.models import Field, QuerySet, TextField
from django.db.models.functions import Cast

from botsite.operations import readiness
from botsite.operations.errors import Refused
from botsite.settings import environment as env
from botsite.settings.home import VAULT_KEYS_FILE
from policy.plumbing.encryption import EncryptedTextField, decrypt


def as_stored(field: Field) -> Any:
    """Return what selects the column without decrypting it."""
    is_encrypted = isinstance(field, EncryptedTextField)
    return Cast(field.attname, TextField()) if is_encrypted else field.attname


def _stored_values() -> Iterator[tuple[QuerySet, str, str]]:
    """Yield each value's row, field name and token. The row matches while it has that token."""
    for model in apps.get_models():
        for field in model._meta.local_concrete_fields:
            if isinstance(field, EncryptedTextField):
                rows = model._base_manager
                for pk, token in rows.values_list("pk", as_stored(field)):
                    if token:
                        yield rows.filter(pk=pk, **{field.name: token}), field.name, token


def require_readable() -> int:
    """Return how many values are stored."""
    count, unreadable = 0, set()
    for row, _, token in _stored_values():
        count += 1
        try:
            decrypt(token)
        except InvalidToken:
            unreadable.add(str(row.model._meta.verbose_name_plural))
    if unreadable:
        raise Refused(
            f"This machine lacks the key to some {' and '.join(sorted(unreadable))}. Every machine "
            f"needs the same BOTSITE_VAULT_KEYS: the first one made its key in {VAULT_KEYS_FILE}."
        )
    return count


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

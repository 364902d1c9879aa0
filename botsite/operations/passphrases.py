"""Encrypt a stream with a passphrase.

The file is MAGIC, a random salt, and the stream in Cobblestone-256 (c2sp.org/chunked-encryption),
under a key that scrypt derives from the passphrase. Backups depend on every constant here.
"""

import os
import secrets
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from io import RawIOBase
from typing import IO, Any

from cryptography.cobblestone import Cobblestone256Decryptor, Cobblestone256Encryptor
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

MAGIC = b"botsite encrypted backup 1\n"
SALT_BYTES = 16
# Cobblestone's own header, by which it tells whether the key is the right one.
HEADER_BYTES = 56
READ_BYTES = 2**20


class WrongPassphrase(Exception):
    pass


def generate() -> str:
    """Return 128 random bits, in a form that a shell and a .env file take as it is."""
    return "-".join(secrets.token_hex(2) for _ in range(8))


def _key(passphrase: str, salt: bytes) -> bytes:
    # An accented letter can be typed in two ways, and a process's locale may be ASCII.
    text = os.fsencode(passphrase).decode(errors="surrogateescape")
    typed = unicodedata.normalize("NFC", text).encode(errors="surrogateescape")
    return Scrypt(salt, length=32, n=2**17, r=8, p=1).derive(typed)


class _Writer(RawIOBase):
    def __init__(self, file: IO[bytes], encryptor: Cobblestone256Encryptor) -> None:
        self.file, self.encryptor = file, encryptor

    def write(self, data: Any) -> int:
        self.file.write(self.encryptor.update(data))
        return len(data)


@contextmanager
def encrypting(file: IO[bytes], passphrase: str) -> Iterator[Any]:
    """Yield a stream whose bytes go into the file, encrypted."""
    salt = secrets.token_bytes(SALT_BYTES)
    encryptor = Cobblestone256Encryptor(_key(passphrase, salt), MAGIC)
    file.write(MAGIC + salt)
    yield _Writer(file, encryptor)
    file.write(encryptor.finalize())


def is_encrypted(file: IO[bytes]) -> bool:
    file.seek(0)
    return file.read(len(MAGIC)) == MAGIC


def decrypt(file: IO[bytes], passphrase: str, into: IO[bytes]) -> None:
    """Raise InvalidTag if the file was changed or cut short."""
    file.seek(len(MAGIC))
    decryptor = Cobblestone256Decryptor(_key(passphrase, file.read(SALT_BYTES)), MAGIC)
    try:
        decryptor.update(file.read(HEADER_BYTES))
    except InvalidTag:
        raise WrongPassphrase from None
    while data := file.read(READ_BYTES):
        into.write(decryptor.update(data))
    into.write(decryptor.finalize())

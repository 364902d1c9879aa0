"""Look inside a backup."""

import io
from zipfile import ZipFile

from botsite.operations import passphrases

PASSPHRASE = "not-a-real-passphrase"


def members(path):
    with path.open("rb") as file:
        passphrases.decrypt(file, PASSPHRASE, plain := io.BytesIO())
    with ZipFile(plain) as archive:
        return {name: archive.read(name) for name in archive.namelist()}

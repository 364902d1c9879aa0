import sys
from argparse import ArgumentParser
from getpass import getpass
from pathlib import Path
from typing import Any

from django.conf import settings

from botsite.management.operation import Operation
from botsite.operations.errors import Refused
from botsite.operations.restore import restore


class Command(Operation):
    help = "Fill a new, stopped server from a backup. Its routines are paused."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--replace", action="store_true", help="discard what is here already")

    def handle(self, *_: Any, file: Path, replace: bool, **__: Any) -> None:
        if restore(file, _passphrase, replace=replace):
            self.stdout.write("Restored. Every routine is paused until its owner resumes it.")
        else:
            self.stdout.write("Restored the homes. Their guests now belong to this machine.")


def _passphrase() -> str:
    if settings.BACKUP_PASSPHRASE:
        return str(settings.BACKUP_PASSPHRASE)
    if not sys.stdin.isatty():
        raise Refused("This backup is encrypted. Put its passphrase in BOTSITE_BACKUP_PASSPHRASE.")
    return getpass("The backup's passphrase: ").strip()

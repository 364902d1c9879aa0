from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings

from botsite.management.operation import Operation
from botsite.operations import passphrases
from botsite.operations.backup import back_up, other_hosts
from botsite.operations.readiness import require_migrated


class Command(Operation):
    help = "Write the database, keys, files and this machine's guests' homes to one encrypted file."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--homes-only", action="store_true", help="for a fleet's guest host")

    def handle(self, *_: Any, file: Path, homes_only: bool, **__: Any) -> None:
        require_migrated()
        passphrase = settings.BACKUP_PASSPHRASE or passphrases.generate()
        back_up(file, passphrase, homes_only=homes_only)
        if settings.BACKUP_PASSPHRASE:
            self.stdout.write(f"Wrote {file}, encrypted with BOTSITE_BACKUP_PASSPHRASE.")
        else:
            self.stdout.write(
                f"Wrote {file}. Only the passphrase below opens it, and it is stored nowhere. "
                f"Keep it, apart from the file:\n{passphrase}"
            )
        if not homes_only and (elsewhere := other_hosts()):
            self.stderr.write(
                f"It lacks the homes on {', '.join(elsewhere)}. "
                "Run `botsite backup --homes-only FILE` on each."
            )

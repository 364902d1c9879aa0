from argparse import ArgumentParser
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError

from botsite.tokens import issue_token
from botsite.users import ensure_user


class Command(BaseCommand):
    help = "Print a new API token for a user, who is created if need be."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user")
        parser.add_argument("--staff", action="store_true", help="let the user govern the server")

    def handle(self, *_: Any, user: str, staff: bool, **__: Any) -> None:
        try:
            self.stdout.write(issue_token(ensure_user(user, staff=staff)))
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from None

import signal
import threading
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from botsite.operations.keys import require_readable_to_start
from guests import lifecycle
from guests.errors import GuestError
from guests.host.service import Service


class Command(BaseCommand):
    help = "Run sandboxes and their egress proxy."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        orders = parser.add_mutually_exclusive_group()
        orders.add_argument(
            "--drain", metavar="NAME", help="give that host no new guests, and exit"
        )
        orders.add_argument("--undrain", metavar="NAME", help="let it take guests again, and exit")

    def handle(self, *_: Any, drain: str | None, undrain: str | None, **__: Any) -> None:
        try:
            if name := drain or undrain:
                lifecycle.set_draining(name, bool(drain))
            else:
                self.serve()
        except GuestError as error:
            raise CommandError(str(error)) from error

    def serve(self) -> None:
        require_readable_to_start()
        stopping = threading.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            # In a thread: the handler may interrupt a wait that holds the event's lock.
            signal.signal(number, lambda *_: threading.Thread(target=stopping.set).start())
        Service(stopping).run()

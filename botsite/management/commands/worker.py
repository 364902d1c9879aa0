import gc
import resource
import uuid
import warnings
from argparse import ArgumentParser
from typing import Any

from celery import signals
from celery.exceptions import SecurityWarning
from django.conf import settings
from django.core.management.base import BaseCommand

from botsite.celery import app


class Command(BaseCommand):
    help = "Run a worker, which takes turns' steps. SIGTERM drains it."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--slots", type=int, default=settings.WORKER_SLOTS)

    def handle(self, *_: Any, slots: int, **__: Any) -> None:
        # Each slot can hold a socket and SQLite's files, which the usual 1,024 does not cover.
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        # Celery warns root about pickled messages, and these are JSON.
        warnings.filterwarnings("ignore", category=SecurityWarning)
        # All that is loaded by now lives for good, and full collections need not walk it.
        signals.worker_ready.connect(lambda **_: gc.freeze(), weak=False)
        app.conf.worker_pool = "botsite.pool:Pool"
        app.start(
            [
                *("--quiet", "worker", f"--concurrency={slots}"),
                # No worker needs to know of another.
                *("--without-gossip", "--without-mingle", "--without-heartbeat"),
                *("--prefetch-multiplier=1", f"--hostname={uuid.uuid4().hex[:8]}@%h"),
            ]
        )

from argparse import ArgumentParser
from typing import Any

import uvicorn
from django.conf import settings
from django.core.management.base import BaseCommand

from botsite.management.addresses import add_address_arguments, url_of
from botsite.operations.keys import require_readable_to_start
from turns.base.links import remember_served


class Command(BaseCommand):
    help = "Run the web process."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_address_arguments(parser)

    def handle(self, *_: Any, host: str, port: int, **__: Any) -> None:
        require_readable_to_start()
        settings.ALLOWED_HOSTS.append(host)
        remember_served(url_of(host, port))
        uvicorn.run(
            "botsite.asgi:application",
            host=host,
            port=port,
            lifespan="off",
            log_config=None,
            access_log=False,
            # Event streams never end by themselves. Their clients resume with no gap.
            timeout_graceful_shutdown=2,
        )

import asyncio
import os
from argparse import ArgumentParser
from contextlib import suppress
from typing import Any

import httpx2
from django.core.management.base import BaseCommand, CommandError

from botsite.chat.client import Client, Refused
from botsite.chat.terminal import chat
from botsite.first_run import token_file
from turns.base.links import public_url


class Command(BaseCommand):
    help = "Talk to a bot. The token is BOTSITE_TOKEN, or else the one that `up` saved."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("bot", nargs="?", default="", help="its name, if you have several")
        parser.add_argument("--new", metavar="MISSION", help="make the bot first")
        parser.add_argument("--url", help="the server, if it is not this machine's")

    def handle(self, *_: Any, bot: str, new: str | None, url: str | None, **__: Any) -> None:
        token = os.environ.get("BOTSITE_TOKEN", "").strip()
        if not token and not url and token_file().exists():
            token = token_file().read_text().strip()
        if not (token.isascii() and token.isalnum()):
            raise CommandError("Run `botsite up` first, or set BOTSITE_TOKEN to an API token.")
        try:
            with suppress(KeyboardInterrupt):
                asyncio.run(chat(Client(url or public_url(), token), bot, new))
        except (Refused, httpx2.InvalidURL) as error:
            raise CommandError(str(error)) from None

import fcntl
import os
import shutil
import socket
import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import call_command
from django.core.management.base import BaseCommand, CommandError
from django.db import OperationalError, connections

import botsite
from botsite.console.links import sign_in_link
from botsite.first_run import local_owner
from botsite.management.addresses import add_address_arguments, url_of
from botsite.operations.keys import require_readable_to_start
from botsite.supervisor import Child, Supervisor
from policy.plumbing.full_disk import is_disk_full
from turns.actions.bots import create_tour
from turns.base.links import public_url, remember_served
from turns.llm import providers


class Command(BaseCommand):
    help = "Run the whole server on this machine, until Ctrl-C."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_address_arguments(parser)

    def handle(self, *_: Any, host: str, port: int, **__: Any) -> None:
        with Path(settings.HOME, "run", "up.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise CommandError(f"Botsite is already running, at {public_url()}.") from None
            _require_free(host, port)
            services = [] if settings.REDIS_URL else [_private_redis()]
            remember_served(url_of(host, port))
            welcome = _prepare()
            # So that a checkout works without being installed, from any folder.
            os.environ["PYTHONPATH"] = str(Path(botsite.__file__).parents[1])
            web = _role("serve", f"--host={host}", f"--port={port}")
            with Supervisor(
                [*services, _role("guesthost")], [web, _role("worker"), _role("beat")]
            ) as supervisor:
                while supervisor.tend():
                    if welcome and _is_listening(host, port):
                        self.stdout.write(welcome)
                        self.stdout.flush()
                        welcome = ""


def _prepare() -> str:
    """Bring the database up to date, and return what to say once the server answers."""
    require_readable_to_start()
    try:
        call_command("migrate", interactive=False, verbosity=0)
    except OperationalError as error:
        if is_disk_full(error):
            raise
        raise CommandError(f"The database cannot be used. Check DATABASE_URL. {error}") from None
    owner = local_owner()
    program = "botsite" if shutil.which("botsite") else _short(Path(sys.prefix, "bin", "botsite"))
    lines = [
        f"Botsite is running, with its data in {settings.HOME}. Ctrl-C stops it.",
        "",
        f"  Sign in as {owner} (the link works once):",
        f"    {sign_in_link(owner)}",
        "  Or talk from another terminal:",
        f"    {program} chat",
    ]
    if not providers.has_model():
        if not owner.bots.exists():
            create_tour(owner)
        lines += [
            "",
            "There is no model yet. Sign in and open Models, to give a hosted service's key or",
            "a local server's address. (ANTHROPIC_API_KEY in .env works too.)",
            "Until then only the bot named Tour can answer. Its words are a fixed script;",
            "its approval, its command and its sandbox are real.",
        ]
    connections.close_all()
    return "\n".join(["", *lines, "", ""])


def _short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _role(name: str, *options: str) -> Child:
    return Child(name, [sys.executable, "-P", "-m", "botsite", name, *options])


def _private_redis() -> Child:
    if not shutil.which("redis-server"):
        raise CommandError("redis-server is not installed. Install it, or set REDIS_URL.")
    folder = settings.REDIS_SOCKET.parent
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.geteuid():
        raise CommandError(f"{folder} belongs to another user. Remove it, or set REDIS_URL.")
    options = {
        "port": "0",
        "unixsocket": settings.REDIS_SOCKET,
        "unixsocketperm": "600",
        "dir": folder,
        "save": "",
        "logfile": folder / "redis.log",
        "loglevel": "warning",
    }
    words = [word for name, value in options.items() for word in (f"--{name}", str(value))]
    return Child("redis", ["redis-server", *words])


def _require_free(host: str, port: int) -> None:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        problem = f"Cannot listen on {host}:{port}: {error.strerror}. Try --port or --host."
        raise CommandError(problem) from None


def _is_listening(host: str, port: int) -> bool:
    try:
        socket.create_connection((host, port), timeout=1).close()
    except OSError:
        return False
    return True

"""Checks of a server. Each returns what it found, or raises with the way to mend it."""

import shutil
import socket
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import Error, connection
from django.urls import reverse
from django.utils import timezone

from botsite.operations import broker, keys, model_check, readiness
from botsite.operations.errors import Refused
from botsite.sign_on import configuration
from botsite.sign_on.errors import Refusal
from guests import allow_list, diagnosis
from guests.browser.trial import try_chromium
from guests.errors import GuestError
from guests.models import Guest, GuestHost
from policy.plumbing import full_disk
from turns.base.links import public_url
from turns.models import Artifact

LOW_DISK_BYTES = 2**30
# What each Debian package brings.
DESKTOP_PROGRAMS = {
    "tigervnc-standalone-server": "Xvnc",
    "openbox": "openbox",
    "xdotool": "xdotool",
    "chromium": "chromium",
}
CONNECT_SECONDS = 3


class Status(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAULT = "FAULT"
    SKIPPED = "skipped"


class Caution(Exception):
    """The server works, but not all of it."""


@dataclass(frozen=True)
class Finding:
    check: str
    status: Status
    text: str


def check_database() -> str:
    readiness.require_migrated()
    return f"{connection.display_name} ({connection.settings_dict['NAME']}) is migrated."


def check_redis() -> str:
    try:
        with broker.client() as redis:
            redis.ping()
    except broker.RedisDown as error:
        if settings.REDIS_URL:
            raise Refused(f"Redis does not answer: {error} Start it, or check REDIS_URL.") from None
        if not shutil.which("redis-server"):
            raise Refused("Install redis-server, or set REDIS_URL.") from None
        return "The private Redis is not running. `botsite up` starts it."
    return "Redis answers."


def check_disk() -> str:
    free = full_disk.free_bytes()
    text = f"{settings.HOME} has {free // 2**20:,} MB free."
    if free < full_disk.MIN_FREE_BYTES:
        raise Refused(f"The disk is full: {text} Free some space.")
    if free < LOW_DISK_BYTES:
        raise Caution(f"The disk is nearly full: {text}")
    return text


def check_keys() -> str:
    return f"This machine's keys open all {keys.require_readable()} encrypted values."


def check_files() -> str:
    newest = Artifact.objects.exclude(bot=None).exclude(file="").order_by("created_at").last()
    try:
        default_storage.delete(default_storage.save(f"doctor-{uuid.uuid4()}", ContentFile(b"?")))
        is_shared = newest is None or default_storage.exists(newest.file.name)
    except Exception as error:  # Each storage has errors of its own.
        if full_disk.is_disk_full(error):
            raise Refused("A file could not be stored: the disk or bucket is full.") from None
        advice = "Check BOTSITE_HOME's disk, or BOTSITE_S3_URL, its bucket and its keys."
        raise Refused(f"A file could not be stored: {error}. {advice}") from None
    if not is_shared:
        raise Refused("The newest artifact is not here. Give all machines one BOTSITE_S3_URL.")
    return "Artifacts and attachments can be stored."


def check_model_key() -> str:
    default, faults, warnings = model_check.try_models()
    if faults:
        raise Refused(" ".join([*faults, *warnings]))
    if warnings:
        raise Caution(" ".join(warnings))
    return f"{default} answers."


def check_sign_on() -> str:
    if not configuration.is_wanted():
        return "Single sign-on is not set up."
    from botsite.sign_on import provider  # Most servers never need Authlib.

    callback = public_url() + reverse("sign-on-callback")
    try:
        provider.try_client(callback)
    except Refusal as fault:
        raise Refused(str(fault)) from None
    groups = "".join(f", and the group {group!r}" for group in settings.OIDC_GROUPS)
    return (
        f"{settings.OIDC_ISSUER} answers, and does not refuse the client. It must allow the "
        f"redirect URI {callback}. Invited and linked users get in{groups}."
    )


def check_sandbox() -> str:
    works, text = diagnosis.check_sandbox()
    if not works:
        raise Refused(text)
    return text


def check_desktop() -> str:
    missing = [package for package, name in DESKTOP_PROGRAMS.items() if not shutil.which(name)]
    if missing:
        raise Caution(f"Bots have no whole desktop. Install {', '.join(missing)}.")
    return "The desktop's programs are installed."


def check_browser() -> str:
    if not shutil.which("chromium"):
        raise Caution("Bots have no browser. Install chromium.")
    try:
        try_chromium()
    except GuestError as error:
        advice = "It needs a working sandbox, and Debian's chromium: a snap cannot run there."
        raise Refused(f"{error} {advice}") from None
    return "Chromium opens a window in a sandbox."


def check_live_view() -> str:
    if not settings.NOVNC.is_dir():
        raise Caution("noVNC is missing, so the console shows no live desktop. Install novnc.")
    return "noVNC is installed."


def check_clock() -> str:
    if connection.vendor == "sqlite":
        return "SQLite serves one machine, which has one clock."
    with connection.cursor() as cursor:
        cursor.execute("SELECT clock_timestamp()")
        skew_seconds = abs(cursor.fetchone()[0] - timezone.now()).total_seconds()
    text = f"This machine's clock is {skew_seconds:.1f} s from the database's."
    # One machine writes a heartbeat's time, and another judges it.
    if skew_seconds > settings.LEASE_SECONDS / 4:
        raise Refused(f"{text} Live workers may be taken for dead. Run NTP on every machine.")
    return text


def check_workers() -> str:
    if not (names := broker.workers()):
        raise Refused("No worker answers. Start one with `botsite worker`.")
    return f"Answering: {', '.join(names)}."


def check_own_worker() -> str:
    if not any(name.endswith(f"@{socket.gethostname()}") for name in broker.workers()):
        raise Refused("No worker on this machine answers. Start one with `botsite worker`.")
    return "A worker on this machine answers."


def check_own_guest_host() -> str:
    name = settings.GUEST_HOST_NAME
    if not GuestHost.objects.alive().filter(name=name).exists():
        raise Refused(f"The guest host {name} is silent. Start it with `botsite guesthost`.")
    return f"The guest host {name} is alive."


def check_beat() -> str:
    if not (machine := broker.beat_machine()):
        raise Refused("No beat has run lately, so nothing is recovered. Start `botsite beat`.")
    return f"Beat runs on {machine}."


def check_guest_hosts() -> str:
    alive = GuestHost.objects.alive().order_by("name")
    if not alive.filter(draining=False):
        raise Refused("No guest host takes new guests. Start one with `botsite guesthost`.")
    if dead := GuestHost.objects.exclude(pk__in=alive).exclude(guests=None):
        names = ", ".join(host.name for host in dead)
        raise Refused(f"Silent: {names}. Its guests stay stopped until `botsite guesthost` runs.")
    relays = Guest.objects.filter(state="running", host__in=alive).exclude(relay="")
    for host, relay in set(relays.values_list("host", "relay")):
        name, port = allow_list.split(relay)
        try:
            socket.create_connection((name.strip("[]"), port), CONNECT_SECONDS).close()
        except OSError as error:
            advice = "Check its BOTSITE_GUEST_HOST_ADDRESS, and the firewall."
            raise Refused(f"{host} cannot be reached at {relay}: {error}. {advice}") from None
    names = ", ".join(f"{host} (draining)" if host.draining else host.name for host in alive)
    return f"Alive: {names}."


CHECKS: dict[str, Callable[[], str]] = {
    "database": check_database,
    "redis": check_redis,
    "disk": check_disk,
    "keys": check_keys,
    "files": check_files,
    "model-key": check_model_key,
    "sign-on": check_sign_on,
    "sandbox": check_sandbox,
    "desktop": check_desktop,
    "browser": check_browser,
    "live-view": check_live_view,
    "clock": check_clock,
    "workers": check_workers,
    "beat": check_beat,
    "guest-hosts": check_guest_hosts,
    "own-worker": check_own_worker,
    "own-guest-host": check_own_guest_host,
}
NEED_DATABASE = {"database", "keys", "files", "clock", "guest-hosts", "own-guest-host"}
_EVERYWHERE = "database", "redis", "disk", "keys", "files", "model-key", "sign-on"
FOR_A_MACHINE = *_EVERYWHERE, "sandbox", "desktop", "browser", "live-view"
FOR_A_FLEET = *_EVERYWHERE, "clock", "workers", "beat", "guest-hosts"


def examine(names: Sequence[str]) -> Iterator[Finding]:
    has_database = True
    if NEED_DATABASE.intersection(names):
        yield (finding := _run("database"))
        has_database = finding.status == Status.OK
    for name in names:
        if name == "database":
            continue
        can_run = has_database or name not in NEED_DATABASE
        yield _run(name) if can_run else Finding(name, Status.SKIPPED, "It needs the database.")


def _run(name: str) -> Finding:
    try:
        return Finding(name, Status.OK, CHECKS[name]())
    except Caution as caution:
        return Finding(name, Status.WARNING, str(caution))
    except broker.RedisDown:
        return Finding(name, Status.FAULT, "Redis does not answer, so this cannot be seen.")
    except (Refused, Error, OSError) as fault:
        return Finding(name, Status.FAULT, str(fault))

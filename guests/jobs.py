"""Commands that run in a guest at most once, and outlive the worker that started them."""

import hashlib
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from guests import helpers, lifecycle
from guests.agent.supervisor import MAX_OUTPUT_BYTES
from guests.errors import GuestError, Unreachable, WakeFailed
from guests.models import Guest, Provider, State
from policy.plumbing.waiting import Check, never, pause

# Outside the home, where a bot that tidies up would remove the record of what has run.
SANDBOX_FOLDER = "/var/lib/botsite"
# In the environment of a sandbox's commands, so that the host can tell what each left running.
MARK = "SANDBOX_COMMAND"
MAX_SECONDS = 86_400
RECONNECT_SECONDS = 30
RECONNECT_PAUSE_SECONDS = 0.2
STOP_SECONDS = 10
OUTCOME_UNKNOWN = "The command may have run, in whole or in part: look before you try it again."


@dataclass(frozen=True)
class Finished:
    """`exit_code` is None if the command timed out, was stopped, or was lost in a restart."""

    exit_code: int | None = None
    output: bytes = b""
    cut: bool = False
    timed_out: bool = False
    lost: bool = False


def run(
    guest: Guest,
    job_id: str,
    command: str,
    *,
    timeout_seconds: float,
    env: Mapping[str, str] | None = None,
    check: Check = never,
) -> Finished:
    """Run the command, or attach to the job if this id was ever run, and wait for its end."""
    mark = {MARK: job_id} if guest.provider == Provider.SANDBOX else {}
    request = {"command": command, "timeout_seconds": timeout_seconds}
    request |= {"env": {**(env or {}), **mark}, "has_secrets": bool(env)}
    machine, deadline = _machine(guest), time.monotonic() + timeout_seconds + RECONNECT_SECONDS
    while True:
        try:
            return _attach(guest, job_id, request, check)
        except Unreachable as error:
            # Waking a guest that was ordered to sleep would undo that order.
            is_wanted = Guest.objects.filter(pk=guest.pk, wanted=State.RUNNING).exists()
            if not is_wanted or time.monotonic() > deadline:
                raise Unreachable(f"{error} {OUTCOME_UNKNOWN}") from error
        pause(RECONNECT_PAUSE_SECONDS, check)
        try:
            lifecycle.wake(guest, check, patience_seconds=RECONNECT_SECONDS)
        except WakeFailed as error:
            raise WakeFailed(f"{error} {OUTCOME_UNKNOWN}") from error
        if _machine(guest) != machine:  # The record of the job is on the old one.
            return Finished(lost=True)


def stop(guest: Guest, job_id: str) -> None:
    """End the command and its descendants. If it has not started, it never will."""
    deadline = time.monotonic() + STOP_SECONDS

    def check() -> None:
        if time.monotonic() > deadline:
            raise GuestError("The command could not be stopped: the computer does not answer.")

    with suppress(Guest.DoesNotExist):
        guest.refresh_from_db()
    try:
        with helpers.borrow(guest, check) as helper:
            failure = "The command could not be stopped"
            helper.ask("stop", check, failure=failure, folder=_folder(guest, job_id))
    except GuestError:
        # A sandbox's commands end with it. An SSH host's run on, whether it answers or not.
        if guest.ssh_host_id or guest.state == State.RUNNING:
            raise


def _attach(guest: Guest, job_id: str, request: Mapping[str, object], check: Check) -> Finished:
    output = bytearray()
    with helpers.borrow(guest, check) as helper:
        reply = helper.ask(
            "run",
            check,
            failure="The command could not be started",
            sink=lambda chunk: output.extend(chunk[: MAX_OUTPUT_BYTES - len(output)]),
            content=None,
            folder=_folder(guest, job_id),
            **request,
        )
    return Finished(output=bytes(output), **reply)


def _folder(guest: Guest, job_id: str) -> str:
    jobs = SANDBOX_FOLDER if guest.provider == Provider.SANDBOX else f"~/.botsite/{guest.id}"
    return f"{jobs}/jobs/{hashlib.sha256(job_id.encode()).hexdigest()[:32]}"


def _machine(guest: Guest) -> tuple[object, ...]:
    return guest.provider, guest.disk, guest.ssh_host_id

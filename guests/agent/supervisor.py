"""Runs one command to its end, whatever becomes of the worker that asked for it."""

from __future__ import annotations

import ctypes
import os
import resource
import select
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from guests.agent.processes import children, reap

MAX_OUTPUT_BYTES = 64 * 1024 * 1024
MAX_ARGUMENT_BYTES = 100_000
PIPE_BYTES = 1024 * 1024
POLL_SECONDS = 0.05
# A descendant that became another user cannot be killed, and must not hold the job for ever.
KILL_SECONDS = 5
CANNOT_RUN = 126
PR_SET_NAME, PR_SET_CHILD_SUBREAPER = 15, 36


class Output:
    """Keeps what fits, and goes on reading so that the command is never held up."""

    def __init__(self, path: Path) -> None:
        self.file = os.open(path, os.O_WRONLY)
        self.pipe, self.inlet = os.pipe()
        self.size, self.cut = 0, False

    def take(self) -> bool:
        chunk = os.read(self.pipe, PIPE_BYTES)
        written = 0
        if not self.cut:
            with suppress(OSError):  # The disk is full.
                written = os.write(self.file, chunk[: MAX_OUTPUT_BYTES - self.size])
        self.size += written
        self.cut |= written < len(chunk)
        return bool(chunk)

    def finish(self) -> None:
        os.close(self.inlet)
        for _ in range(2):  # What is left, then the end.
            if select.select([self.pipe], [], [], 0)[0] and not self.take():
                return
        # A background process has the pipe, and would die of SIGPIPE if nothing read it.
        with suppress(OSError):
            subprocess.Popen(["cat"], stdin=self.pipe)


def supervise(
    job: Path, command: str, timeout_seconds: float, env: dict[str, str]
) -> dict[str, Any]:
    signalled = _take_charge()
    output = Output(job / "output")
    deadline = time.monotonic() + timeout_seconds
    try:
        shell = _spawn(job, command, env, output.inlet)
    except (OSError, ValueError) as error:
        os.write(output.file, f"The command could not be started: {error}\n".encode())
        return {"exit_code": CANNOT_RUN}
    exit_code, timed_out = None, False
    while exit_code is None:
        timed_out = time.monotonic() > deadline
        if timed_out or (job / "stop").exists():
            _kill_descendants(shell.pid)
            break
        ready = select.select([output.pipe, signalled], [], [], POLL_SECONDS)[0]
        if output.pipe in ready:
            output.take()
        if signalled in ready:
            os.read(signalled, PIPE_BYTES)
            exit_code = reap().get(shell.pid)
    output.finish()
    return {"exit_code": exit_code, "timed_out": timed_out, "cut": output.cut}


def _take_charge() -> int:
    """Adopt the command's orphans and outlive its signals. Returns a pipe that signals fill."""
    if sys.platform == "linux":
        libc = ctypes.CDLL(None)
        libc.prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0)
        libc.prctl(PR_SET_NAME, b"botsite-job", 0, 0, 0)
    signalled, inlet = os.pipe()
    os.set_blocking(inlet, False)
    signal.set_wakeup_fd(inlet)
    # A handler, because the command would inherit SIG_IGN.
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    return signalled


def _spawn(job: Path, command: str, env: dict[str, str], output: int) -> subprocess.Popen[bytes]:
    bash = shutil.which("bash")
    # Started over SSH, bash would read ~/.bashrc although it is not interactive.
    shell = [bash, "--norc"] if bash else ["/bin/sh"]
    arguments = ["-c", command]
    if len(command.encode()) > MAX_ARGUMENT_BYTES:
        (job / "script").write_bytes(command.encode())
        arguments = [str(job / "script")]
    home = str(Path.home())
    return subprocess.Popen(
        shell + arguments,
        cwd=home if os.access(home, os.X_OK) else "/",
        env={"LANG": "C.UTF-8", **os.environ, **env},
        stdout=output,
        stderr=output,
        start_new_session=True,
        preexec_fn=_leave_room_for_stop,
    )


def _leave_room_for_stop() -> None:
    """Stopping a command that forks without end takes a few processes too."""
    limit = resource.getrlimit(resource.RLIMIT_NPROC)[0]
    if limit != resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_NPROC, (limit * 9 // 10,) * 2)


def _kill_descendants(group: int) -> None:
    deadline = time.monotonic() + KILL_SECONDS
    # A descendant that called setsid has left the group, but is adopted here when its parent dies.
    targets = [-group, *children()]
    while targets and time.monotonic() < deadline:
        for pid in targets:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.002)
        reap()
        targets = children()

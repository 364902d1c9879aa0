"""The guest's side of jobs: each is a folder, whose lock its supervisor holds until it ends."""

from __future__ import annotations

import fcntl
import json
import os
import shutil
import signal
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from guests.agent import supervisor
from guests.agent.frames import CHUNK_BYTES, Wire

HEARTBEAT_SECONDS = 1
MEMORY_FOLDER = "/dev/shm"
TIDY_SECONDS = 60
KEPT_OUTPUT_BYTES = 2 * supervisor.MAX_OUTPUT_BYTES
KEPT_JOB_SECONDS = 7 * 24 * 3600


def run(
    wire: Wire,
    folder: str,
    command: str,
    timeout_seconds: float,
    env: dict[str, str],
    has_secrets: bool,
) -> dict[str, Any]:
    """Start the job unless it was ever started or stopped, and send its output when it ends."""
    job = _make(folder)
    with _locked(job, wire) as lock:
        if not os.path.lexists(job / "output") and not (job / "stop").exists():
            _mark_started(job, has_secrets)
            _start(job, lock, command, timeout_seconds, env)
    with _locked(job, wire):
        return _collect(job, wire)


def stop(wire: Wire, folder: str) -> dict[str, Any]:
    job = _make(folder)
    (job / "stop").touch()
    with _locked(job, wire):
        return {}


def _make(folder: str) -> Path:
    job = Path(folder).expanduser()
    job.parent.mkdir(0o700, parents=True, exist_ok=True)
    job.mkdir(exist_ok=True)
    return job


@contextmanager
def _locked(job: Path, wire: Wire) -> Iterator[int]:
    """Wait for the lock. The heartbeat also ends this helper once its worker is gone."""
    lock = os.open(job / "lock", os.O_CREAT | os.O_RDWR)
    try:
        signal.signal(signal.SIGALRM, lambda *_: wire.send_data(b""))
        signal.setitimer(signal.ITIMER_REAL, HEARTBEAT_SECONDS, HEARTBEAT_SECONDS)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
        yield lock
    finally:
        os.close(lock)


def _start(job: Path, lock: int, command: str, timeout_seconds: float, env: dict[str, str]) -> None:
    """Leave the job with a supervisor that shares the lock and nothing else with this process."""
    child = os.fork()
    if child:
        os.waitpid(child, 0)
        return
    try:
        os.setsid()
        if os.fork() == 0:
            nowhere = os.open(os.devnull, os.O_RDWR)
            for stream in range(3):
                os.dup2(nowhere, stream)
            result = supervisor.supervise(job, command, timeout_seconds, env)
            (job / "result").write_text(json.dumps(result))
            os.close(lock)
            _tidy(job)
    finally:
        os._exit(0)


def _mark_started(job: Path, has_secrets: bool) -> None:
    """The output file is the mark. It is on the disk before the command can have any effect."""
    if has_secrets and os.access(MEMORY_FOLDER, os.W_OK):
        # The command may print a secret, and a disk gets backed up.
        file, path = tempfile.mkstemp(prefix=".job-", dir=MEMORY_FOLDER)
        os.close(file)
        (job / "output").symlink_to(path)
    else:
        (job / "output").touch()
    folder = os.open(job, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def _collect(job: Path, wire: Wire) -> dict[str, Any]:
    try:
        with (job / "output").open("rb") as output:
            for chunk in iter(lambda: output.read(CHUNK_BYTES), b""):
                wire.send_data(chunk)
        return dict(json.loads((job / "result").read_text()))
    except (FileNotFoundError, ValueError):
        return {"lost": os.path.lexists(job / "output")}


def _tidy(newest: Path) -> None:
    """Empty the older outputs, and forget jobs that no worker can still be waiting for."""
    mark, now = newest.parent / ".tidied", time.time()
    was_small = (newest / "output").stat().st_size < CHUNK_BYTES
    if was_small and mark.exists() and now - mark.stat().st_mtime < TIDY_SECONDS:
        return
    mark.touch()
    ages = {job: now - job.stat().st_mtime for job in newest.parent.iterdir() if job != mark}
    kept_bytes = 0
    for job in sorted(ages, key=ages.__getitem__):
        output = job / "output"
        with suppress(FileNotFoundError):
            kept_bytes += output.stat().st_size
            if kept_bytes > KEPT_OUTPUT_BYTES and ages[job] > TIDY_SECONDS:
                # A job that still runs has no result, and so keeps its output.
                (job / "result").unlink()
                os.truncate(output, 0)
        if ages[job] > KEPT_JOB_SECONDS:
            with suppress(FileNotFoundError):
                output.resolve().unlink()
            shutil.rmtree(job, ignore_errors=True)

"""Keep a set of processes running, and leave none behind."""

import logging
import os
import signal
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass

logger = logging.getLogger(__name__)

# One that dies sooner than this after its start is restarted more and more slowly.
STEADY_SECONDS = 10
MAX_BACKOFF_SECONDS = 15
STOP_SECONDS = 10


@dataclass
class Child:
    name: str
    command: list[str]
    process: subprocess.Popen[bytes] | None = None
    started_at: float = 0
    restart_at: float = 0
    backoff_seconds: float = 0

    def tend(self) -> None:
        """Start the process if it is due, and notice if it has died."""
        now = time.monotonic()
        if self.process is None and now >= self.restart_at:
            # In a session of its own, so that Ctrl-C reaches only the supervisor, which stops them
            # in order. The death signal covers a supervisor that is killed outright.
            command = ["setpriv", "--pdeathsig", "TERM", *self.command]
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, start_new_session=True
            )
            self.started_at = now
        elif self.process and (status := self.process.poll()) is not None:
            logger.warning("%s ended with status %s, and will be restarted", self.name, status)
            doubled = min(self.backoff_seconds * 2 + 0.5, MAX_BACKOFF_SECONDS)
            self.backoff_seconds = doubled if now - self.started_at < STEADY_SECONDS else 0
            self.restart_at = now + self.backoff_seconds
            self.kill()

    def kill(self) -> None:
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        self.process = None


class Supervisor:
    def __init__(self, *stages: list[Child]) -> None:
        """Later stages depend on earlier ones, and are stopped before them."""
        self.stages = stages
        self.stop_requests = 0

    def __enter__(self) -> "Supervisor":
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, self._request_stop)
        return self

    def __exit__(self, *_: object) -> None:
        for stage in reversed(self.stages):
            running = [child.process for child in stage if child.process]
            for process in running:
                process.terminate()
            give_up, requests = time.monotonic() + STOP_SECONDS, self.stop_requests
            while any(process.poll() is None for process in running):
                if time.monotonic() > give_up or self.stop_requests > requests:
                    break
                time.sleep(0.05)
            for child in stage:
                child.kill()

    def tend(self) -> bool:
        """Look after the children for a moment. False once a stop has been asked for."""
        for stage in self.stages:
            for child in stage:
                child.tend()
        time.sleep(0.1)
        return not self.stop_requests

    def _request_stop(self, *_: object) -> None:
        self.stop_requests += 1

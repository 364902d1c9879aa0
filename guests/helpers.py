"""The worker's side of the helper that runs jobs and moves files in a guest.

A helper serves one request at a time over a connection of its own. So any number of calls can run
at once, whatever sshd allows on one connection, and hanging up abandons one call and no other.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from guests import shipping, ssh
from guests.agent.frames import GREETING, Garbled, Wire
from guests.agent.software import LIBRARIES, PROGRAMS
from guests.errors import Exists, GuestError, Missing, TooLarge, Unreachable
from guests.models import Guest
from policy.plumbing.waiting import CHECK_SECONDS, Check, release_connection

T = TypeVar("T")

SILENCE_SECONDS = 20
KEPT_SECONDS = 600
KEPT_FOR_A_GUEST = 2
MAX_LOGIN_LINES = 1000
ERRORS: dict[str, type[GuestError]] = {"missing": Missing, "too_large": TooLarge, "exists": Exists}


class Helper:
    def __init__(self, endpoint: ssh.Endpoint) -> None:
        self.endpoint = endpoint
        self.transport = ssh.connect(endpoint)
        self.used_at = time.monotonic()
        self.home = ""
        self.software: list[str] = []
        with self._hanging_up_on_failure(), ssh.network_errors():
            self._start()

    def _start(self) -> None:
        python = "/usr/bin/python3" if self.endpoint.disk else "python3"
        self.channel = ssh.execute(self.transport, f"{python} -I -S -c {shipping.LOADER}")
        self.channel.settimeout(SILENCE_SECONDS)
        with suppress(OSError):  # It has ended already, and says why below.
            self.channel.sendall(shipping.helper_source())
        output = self.channel.makefile("rb")
        if not any(output.readline(4096).endswith(GREETING) for _ in range(MAX_LOGIN_LINES)):
            complaint = self.channel.recv_stderr(4096).decode(errors="replace").strip()
            if not complaint:
                raise EOFError
            raise GuestError(f"Python 3 could not be run on the computer: {complaint[-300:]}")

    def ask(
        self,
        operation: str,
        check: Check,
        *,
        failure: str,
        sink: Callable[[bytes], object] = len,
        content: Iterator[bytes] | None = None,
        **arguments: object,
    ) -> dict[str, Any]:
        """Send a request, and `content` if it is accepted. `failure` begins an error's sentence."""
        wire = Wire(lambda size: self._read(size, check), self._write)
        with self._hanging_up_on_failure(), _expecting_frames():
            wire.send(operation=operation, **arguments)
            reply = wire.receive(sink)
            if content and "error" not in reply:
                # A write can block inside paramiko, beyond the reach of any timeout.
                patiently(lambda: self._upload(wire, content), check)
                reply = wire.receive()
        if "error" in reply:
            raise ERRORS.get(reply["kind"], GuestError)(f"{failure}: {reply['error']}.")
        return reply

    def ping(self, check: Check) -> None:
        reply = self.ask("ping", check, failure="The computer does not work")
        self.home = reply["home"]
        # Only names that we asked about, since the model is told them in the server's voice.
        self.software = [name for name in (*PROGRAMS, *LIBRARIES) if name in reply["software"]]

    def close(self) -> None:
        self.transport.close()

    @contextmanager
    def _hanging_up_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()
            raise

    def _read(self, size: int, check: Check) -> bytes:
        if data := ssh.receive(self.channel, size, SILENCE_SECONDS, check):
            return data
        raise Unreachable("The connection to the computer was lost.")

    def _write(self, data: bytes) -> None:
        self.channel.settimeout(SILENCE_SECONDS)
        with ssh.network_errors():
            self.channel.sendall(data)

    @staticmethod
    def _upload(wire: Wire, content: Iterator[bytes]) -> None:
        for chunk in content:
            wire.send_data(chunk)
        wire.send()


@contextmanager
def _expecting_frames() -> Iterator[None]:
    """The guest's own programs can write to the helper's output."""
    try:
        yield
    except Garbled as error:
        raise Unreachable("The computer's answer was garbled.") from error


class _Pool:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.idle: list[Helper] = []

    def take(self, endpoint: ssh.Endpoint) -> Helper | None:
        with self.lock:
            helper = next((h for h in reversed(self.idle) if h.endpoint == endpoint), None)
            if helper:
                self.idle.remove(helper)
            return helper

    def keep(self, helper: Helper) -> None:
        helper.used_at = now = time.monotonic()
        with self.lock:
            self.idle.append(helper)
            spare = [h for h in self.idle if h.endpoint == helper.endpoint][:-KEPT_FOR_A_GUEST]
            spare += [h for h in self.idle if now - h.used_at > KEPT_SECONDS]
            self.idle = [h for h in self.idle if h not in spare and h.transport.is_active()]
        for unwanted in spare:
            unwanted.close()


_pool = _Pool()
os.register_at_fork(after_in_child=lambda: _Pool.__init__(_pool))


@contextmanager
def borrow(guest: Guest, check: Check) -> Iterator[Helper]:
    """A helper that has just answered, so that a stale connection never fails a request."""
    endpoint = ssh.Endpoint.of(guest)
    release_connection()
    while helper := _pool.take(endpoint):
        with suppress(Unreachable):
            helper.ping(check)
            break
    else:
        helper = patiently(lambda: Helper(endpoint), check, if_abandoned=_pool.keep)
        helper.ping(check)
    try:
        yield helper
    finally:
        _pool.keep(helper)


def patiently(work: Callable[[], T], check: Check, if_abandoned: Callable[[T], object] = id) -> T:
    """Do blocking work in a thread, so that `check` can abandon the wait for it."""
    future: Future[T] = Future()

    def do() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=do, daemon=True).start()
    try:
        while not wait([future], CHECK_SECONDS).done:
            check()
    except BaseException:
        future.add_done_callback(lambda done: done.exception() or if_abandoned(done.result()))
        raise
    return future.result()

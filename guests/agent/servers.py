"""Keeps an MCP server that speaks on its standard streams, so that any worker can talk to it.

Each server has a keeper process with a Unix socket. A client sends one message and reads one
answer, whose first byte says what it is.
"""

from __future__ import annotations

import json
import os
import shutil
import signal
import socket
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from guests.agent.frames import CHUNK_BYTES, Wire

HEARTBEAT_SECONDS = 1
# A server is stopped when its turn ends. This is for one whose stop never came.
IDLE_SECONDS = 24 * 3600
GRACE_SECONDS = 2
MAX_LINE_BYTES = 20 * 2**20
KEPT_ERROR_BYTES = 1000
METHOD_NOT_FOUND = -32601
# The server's reply; why it ended before it replied; why it had ended before the message came.
REPLY, ENDED, GONE = b"R", b"E", b"G"


def start_server(wire: Wire, path: str, command: str, env: dict[str, str]) -> dict[str, Any]:
    stop_server(wire, path)
    with socket.socket(socket.AF_UNIX) as listener:
        with _beside(path) as name:
            listener.bind(name)
        listener.listen()
        if child := os.fork():
            os.waitpid(child, 0)
            return {}
        try:
            os.setsid()
            if os.fork() == 0:
                nowhere = os.open(os.devnull, os.O_RDWR)
                for stream in range(3):
                    os.dup2(nowhere, stream)
                Keeper(command, env).serve(listener)
        finally:
            os._exit(0)


def tell_server(wire: Wire, path: str, message: str) -> dict[str, Any]:
    """Send the keeper's answer as data. An empty message stops the server."""
    with socket.socket(socket.AF_UNIX) as keeper:
        try:
            with _beside(path) as name:
                keeper.connect(name)
        except (FileNotFoundError, ConnectionRefusedError):
            wire.send_data(GONE + b"It was stopped, as by a restart of the computer.")
            return {}
        keeper.sendall(message.encode())
        keeper.shutdown(socket.SHUT_WR)
        keeper.settimeout(HEARTBEAT_SECONDS)
        while True:
            try:
                chunk = keeper.recv(CHUNK_BYTES)
            except socket.timeout:  # noqa: UP041 - it is not TimeoutError before Python 3.10.
                wire.send_data(b"")
                continue
            if not chunk:
                return {}
            wire.send_data(chunk)


def stop_server(wire: Wire, path: str) -> dict[str, Any]:
    tell_server(wire, path, "")
    with _beside(path) as name:
        Path(name).unlink(missing_ok=True)
    return {}


@contextmanager
def _beside(path: str) -> Iterator[str]:
    """Go to the socket's folder, since a socket's whole path may have only about 100 bytes."""
    place, before = Path(os.path.expandvars(path)), os.open(".", os.O_RDONLY)
    try:
        place.parent.mkdir(0o700, parents=True, exist_ok=True)
        os.chdir(place.parent)
        yield place.name
    finally:
        os.fchdir(before)
        os.close(before)


class Keeper:
    def __init__(self, command: str, env: dict[str, str]) -> None:
        bash = shutil.which("bash")
        self.process: Any = subprocess.Popen(
            [*([bash, "--norc"] if bash else ["/bin/sh"]), "-c", command],
            cwd=Path.home(),
            env={"LANG": "C.UTF-8", **os.environ, **env},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        self.waiting: dict[str, socket.socket] = {}
        self.errors, self.ending, self.has_replied = b"", b"", False
        self.state_lock, self.input_lock = threading.Lock(), threading.Lock()
        self.error_reader = threading.Thread(target=self._read_errors, daemon=True)
        self.error_reader.start()
        threading.Thread(target=self._read_replies, daemon=True).start()

    def serve(self, listener: socket.socket) -> None:
        listener.settimeout(IDLE_SECONDS)
        try:
            while True:
                client = listener.accept()[0]
                with client.makefile("rb") as stream:
                    message = stream.read()
                if not message:
                    return
                threading.Thread(target=self._pass_on, args=[client, message], daemon=True).start()
        finally:
            self._end()

    def _pass_on(self, client: socket.socket, message: bytes) -> None:
        request_id = json.loads(message).get("id")
        with self.state_lock:
            if self.ending:
                return _answer(client, (GONE if self.has_replied else ENDED) + self.ending)
            if request_id is not None:
                self.waiting[str(request_id)] = client
        self._write(message)
        if request_id is None:
            _answer(client, REPLY)
        return None

    def _write(self, message: bytes) -> None:
        with self.input_lock, suppress(OSError):  # The reader reports a server that has ended.
            self.process.stdin.write(message + b"\n")
            self.process.stdin.flush()

    def _read_errors(self) -> None:
        while chunk := self.process.stderr.read1(CHUNK_BYTES):
            self.errors = (self.errors + chunk)[-KEPT_ERROR_BYTES:]

    def _read_replies(self) -> None:
        while 0 < len(line := self.process.stdout.readline(MAX_LINE_BYTES)) < MAX_LINE_BYTES:
            # Many servers print a banner or a log among their messages.
            with suppress(ValueError, TypeError, AttributeError, RecursionError):
                self._take(json.loads(line), line)
        self._end()
        self.error_reader.join(GRACE_SECONDS)
        ending = f"It ended with exit code {self.process.wait()}. ".encode() + self.errors.strip()
        with self.state_lock:
            self.ending = b"It was stopped, since its reply is over 20 MB." if line else ending
            for client in self.waiting.values():
                _answer(client, ENDED + self.ending)

    def _take(self, message: dict[str, Any], line: bytes) -> None:
        if "method" not in message:
            if client := self.waiting.pop(str(message.get("id")), None):
                self.has_replied = True
                _answer(client, REPLY + line)
        elif "id" in message:
            unknown = {"error": {"code": METHOD_NOT_FOUND, "message": "Method not found"}}
            outcome: dict[str, Any] = {"result": {}} if message["method"] == "ping" else unknown
            reply = json.dumps({"jsonrpc": "2.0", "id": message["id"], **outcome}).encode()
            threading.Thread(target=self._write, args=[reply], daemon=True).start()

    def _end(self) -> None:
        for number in (signal.SIGTERM, signal.SIGKILL):
            with suppress(OSError):
                os.killpg(self.process.pid, number)
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(GRACE_SECONDS)


def _answer(client: socket.socket, answer: bytes) -> None:
    with client, suppress(OSError):  # Its worker may be gone.
        client.sendall(answer)

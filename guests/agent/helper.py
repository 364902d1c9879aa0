"""Serves one worker's requests, one at a time, on its standard input and output."""

from __future__ import annotations

import errno
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from guests.agent import files, jobs, libreoffice, servers, skills, software
from guests.agent.frames import GREETING, Refusal, Wire


def ping(wire: Wire) -> dict[str, Any]:
    return {"home": str(Path.home()), "software": software.installed()}


OPERATIONS: dict[str, Callable[..., dict[str, Any]]] = {
    operation.__name__: operation
    for operation in (
        *(ping, files.read, files.write, files.stat, files.listing, jobs.run, jobs.stop),
        *(files.head, files.text_from, libreoffice.as_pdf),
        *(skills.skill_version, skills.place_skill),
        *(servers.start_server, servers.tell_server, servers.stop_server),
    )
}


def main() -> None:
    _write(GREETING)
    wire = Wire(sys.stdin.buffer.read, _write)
    try:
        while True:
            wire.send(**_answer(wire, **wire.receive()))
    except (EOFError, BrokenPipeError):
        return


def _answer(wire: Wire, operation: str, **arguments: object) -> dict[str, Any]:
    try:
        return OPERATIONS[operation](wire, **arguments)
    except Refusal as refusal:
        return {"error": str(refusal), "kind": refusal.kind}
    except OSError as error:
        is_missing = error.errno in (errno.ENOENT, errno.ENOTDIR)
        return {"error": str(error.strerror).lower(), "kind": "missing" if is_missing else ""}
    except ValueError as error:
        return {"error": str(error), "kind": ""}


def _write(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()

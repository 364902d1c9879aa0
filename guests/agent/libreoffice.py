"""Turn an office document into a PDF, if the computer has LibreOffice."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from guests.agent import files
from guests.agent.frames import Refusal, Wire

CONVERT_SECONDS = 120


def as_pdf(wire: Wire, path: str, max_bytes: int) -> dict[str, Any]:
    program = shutil.which("soffice")
    if not program:
        return {"installed": False}
    source = files.resolve(path)
    with tempfile.TemporaryDirectory() as folder:
        # A copy and a profile of its own: no lock file is left beside the document, and a
        # LibreOffice that is open on the desktop does not take the job over.
        copy = shutil.copyfile(source, Path(folder, "document" + source.suffix))
        profile = f"-env:UserInstallation={Path(folder, 'profile').as_uri()}"
        options = ["--headless", "--convert-to", "pdf", "--outdir", f"{folder}/pdf"]
        _run([program, profile, *options, str(copy)], wire)
        pdf = next(Path(folder).glob("pdf/*.pdf"), None)
        if not pdf:
            raise Refusal("LibreOffice could not open it. It may be damaged or password-protected")
        files.read(wire, str(pdf), max_bytes)
    return {"installed": True}


def _run(command: list[str], wire: Wire) -> None:
    nowhere, deadline = subprocess.DEVNULL, time.monotonic() + CONVERT_SECONDS
    process = subprocess.Popen(
        command, stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True
    )
    try:
        while time.monotonic() < deadline:
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
                return
            wire.send_data(b"")  # This fails once the worker has hung up.
        raise Refusal(f"LibreOffice took more than {CONVERT_SECONDS} seconds over it")
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()

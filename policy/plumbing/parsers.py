"""Run a parser of untrusted input as a process of its own, which is killed if it overruns."""

import asyncio
import sys
from asyncio.subprocess import PIPE
from pathlib import Path

IMPORT_ROOT = Path(__file__).parents[2]

# A worker has hundreds of slots, and memory for only a few parsers.
_running = asyncio.Semaphore(4)


class ParserFailed(Exception):
    """Its text is the end of what the program wrote to standard error."""


async def run(module: str, *arguments: str, given: bytes, seconds: float) -> bytes:
    """Return what the module prints. Raise TimeoutError if that takes too long."""
    command = sys.executable, "-m", module, *arguments
    async with _running:
        process = await asyncio.create_subprocess_exec(
            *command, stdin=PIPE, stdout=PIPE, stderr=PIPE, cwd=IMPORT_ROOT
        )
        try:
            output, fault = await asyncio.wait_for(process.communicate(given), seconds)
        finally:
            if process.returncode is None:
                process.kill()
                await process.wait()
    if process.returncode:
        raise ParserFailed(fault.decode(errors="replace").strip()[-200:] or "the parser crashed")
    return output

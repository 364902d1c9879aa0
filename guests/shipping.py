"""How the code under agent/ gets into a guest."""

import json
import shlex
from collections.abc import Iterator
from functools import cache
from pathlib import Path

SOURCE = Path(__file__).parent / "agent"
IMPORT_ROOT = "/opt/botsite"

# Each after those that it imports.
HELPER_MODULES = (
    "frames",
    "processes",
    "supervisor",
    "jobs",
    "files",
    "libreoffice",
    "skills",
    "servers",
    "software",
    "helper",
)

# The helper comes down the connection that will use it. So it always matches its worker, and an
# SSH host needs nothing installed. One line, because any login shell must pass it on.
LOADER = shlex.quote(
    "import json, sys, types; "
    "[exec(text, vars(sys.modules.setdefault(name, types.ModuleType(name)))) "
    "for name, text in json.loads(sys.stdin.buffer.readline())]; "
    'sys.modules["guests.agent.helper"].main()'
)


def agent_folder() -> str:
    """Where a sandbox has the files of agent/, read-only."""
    return f"{IMPORT_ROOT}/guests/agent"


def agent_files() -> Iterator[Path]:
    return (p for p in SOURCE.rglob("*") if p.is_file() and p.parent.name != "__pycache__")


@cache
def helper_source() -> bytes:
    modules = [
        (f"guests.agent.{name}", (SOURCE / f"{name}.py").read_text()) for name in HELPER_MODULES
    ]
    return json.dumps([("guests.agent", ""), *modules]).encode() + b"\n"

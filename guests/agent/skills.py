"""Skills' folders. A guest host writes a sandbox's, and the helper writes an SSH host's."""

from __future__ import annotations

import io
import os
import shutil
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from guests.agent.frames import Refusal, Wire

# Where a sandbox has its skills, read-only. ~/.skills is a link to it, since a mount inside the
# home would be in the way of everything that copies, restores or empties the home.
SANDBOX_SKILLS = "/opt/skills"
VERSION_FILE = ".botsite-version"


def version_of(folder: Path) -> str:
    try:
        return (folder / VERSION_FILE).read_text()
    except (OSError, ValueError):
        return ""


def unpack(folder: Path, version: str, archive: bytes) -> None:
    """Replace the folder with the one in the zip, whose paths the server has checked."""
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder.parent) as drafts:
        with zipfile.ZipFile(io.BytesIO(archive)) as parts:
            for part in parts.infolist():
                Path(parts.extract(part, f"{drafts}/new")).chmod(part.external_attr >> 16 & 0o755)
        draft = Path(drafts, "new", folder.name)
        (draft / VERSION_FILE).write_text(version)
        # Whatever the umask, a sandbox's user must be able to read what root wrote.
        for path in (draft / VERSION_FILE, draft, *filter(Path.is_dir, draft.rglob("*"))):
            path.chmod(0o755 if path.is_dir() else 0o644)
        with suppress(FileNotFoundError):
            folder.rename(Path(drafts, "old"))
        draft.rename(folder)


def link_home() -> None:
    """In a sandbox. Anything else of that name is moved aside."""
    link = Path.home() / ".skills"
    if link.is_symlink() and os.readlink(link) == SANDBOX_SKILLS:  # noqa: PTH115 - Python 3.8
        return
    if os.path.lexists(link):
        shutil.move(str(link), f"{link}-old-{os.urandom(4).hex()}")
    link.symlink_to(SANDBOX_SKILLS)


def skill_version(wire: Wire, name: str, in_sandbox: bool) -> dict[str, Any]:
    if in_sandbox:
        link_home()
    return {"version": version_of(Path.home() / ".skills" / name)}


def place_skill(wire: Wire, name: str, version: str) -> dict[str, Any]:
    folder = Path.home() / ".skills" / name
    if os.path.lexists(folder) and not version_of(folder):
        raise Refusal(f"~/.skills/{name} is there already, and is not the server's to replace")
    folder.parent.mkdir(exist_ok=True)
    archive = bytearray()
    wire.send()  # Asks for the content.
    wire.receive(archive.extend)
    unpack(folder, version, bytes(archive))
    return {}

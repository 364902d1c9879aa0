"""Which of the programs and libraries that jobs commonly need this computer has."""

from __future__ import annotations

import shutil
import site
from functools import lru_cache
from pathlib import Path

PROGRAMS = (
    *("python3", "git", "curl", "jq", "zip", "unzip", "pdftotext", "soffice", "pandoc"),
    *("sqlite3", "ffmpeg", "node", "gcc"),
)
LIBRARIES = "openpyxl", "docx", "pptx", "reportlab", "matplotlib", "numpy", "pandas", "PIL"


@lru_cache(maxsize=1)
def installed() -> list[str]:
    # The helper runs without site-packages on its path, so it looks for their folders.
    folders = [Path(folder) for folder in site.getsitepackages()]
    libraries = [name for name in LIBRARIES if any((one / name).is_dir() for one in folders)]
    return [*filter(shutil.which, PROGRAMS), *libraries]

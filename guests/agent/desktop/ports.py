"""Which ports the guest's own programs serve."""

from pathlib import Path

LISTENING = "0A"


def listening() -> list[int]:
    """Read from the kernel's tables, since a trial connection could use up a server's only one."""
    tables = [path for name in ("tcp", "tcp6") if (path := Path("/proc/net", name)).exists()]
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    return [int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == LISTENING]

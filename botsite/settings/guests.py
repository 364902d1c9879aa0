"""What an operator tunes about guests and their hosts. docs/computers.md describes each."""

from botsite.settings import environment as env

ARCHIVE_SECONDS = env.seconds("BOTSITE_ARCHIVE_SECONDS", 30 * 24 * 3600)

GUEST_MEMORY_MB = env.count("BOTSITE_GUEST_MEMORY_MB", 4096)
GUEST_PROCESSES = env.count("BOTSITE_GUEST_PROCESSES", 1024)
GUEST_DISK_MB = env.count("BOTSITE_GUEST_DISK_MB", 20_480)
GUEST_UNDO_MB = env.count("BOTSITE_GUEST_UNDO_MB", GUEST_DISK_MB)
GUEST_TMP_MB = env.count("BOTSITE_GUEST_TMP_MB", 1024)
# Neither Debian nor systemd gives this number to anyone.
GUEST_UID = env.count("BOTSITE_GUEST_UID", 65520)

GUEST_HOST_NAME = env.matching(
    "BOTSITE_GUEST_HOST_NAME", "local", r"[A-Za-z0-9_-]{1,50}", "up to 50 letters, digits, - or _"
)
GUEST_HOST_ADDRESS = env.matching(
    "BOTSITE_GUEST_HOST_ADDRESS",
    "",
    r"(([A-Za-z0-9_.-]+|\[[0-9A-Fa-f:]+\])(:[1-9]\d{0,4})?)?",
    "a host name or address, with or without :port",
)

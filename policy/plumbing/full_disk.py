"""Recognise a full disk, whichever database or storage reports it."""

import errno
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from django.conf import settings

DISK_FULL = "The server's disk is full. Whoever runs the server must free some space."
MIN_FREE_BYTES = 2**20

ERRNOS = errno.ENOSPC, errno.EDQUOT
POSTGRESQL_DISK_FULL = "53100"
HTTP_INSUFFICIENT_STORAGE = 507
# S3 itself never fills. These are the codes of MinIO and Ceph.
BUCKET_CODES = "XMinioStorageFull", "XMinioAdminBucketQuotaExceeded", "QuotaExceeded"


def is_disk_full(error: BaseException) -> bool:
    """Return whether this error, or one that led to it, came from a full disk or quota."""
    return any(map(_reports_it, _causes(error)))


def free_bytes() -> int:
    """Return the least free space on the disks of BOTSITE_HOME, whose folders may be mounts."""
    folders = (Path(settings.HOME, name) for name in ("", "database", "files", "guests"))
    disks = [os.statvfs(folder) for folder in folders if folder.exists()]
    # A disk with no inode left takes no new file. Some file systems do not count inodes.
    return min(0 if d.f_files and not d.f_favail else d.f_bavail * d.f_frsize for d in disks)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _reports_it(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno in ERRNOS
    if isinstance(error, sqlite3.Error):
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        # When it cannot make or grow its shared-memory file, SQLite does not say why.
        is_vague = code in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)
        return code == sqlite3.SQLITE_FULL or (is_vague and free_bytes() < MIN_FREE_BYTES)
    if hasattr(error, "sqlstate"):
        # A connection that PostgreSQL refuses has a message and no code.
        refused = error.sqlstate is None and os.strerror(errno.ENOSPC) in str(error)
        return refused or error.sqlstate == POSTGRESQL_DISK_FULL
    if isinstance(response := getattr(error, "response", None), dict):  # botocore's ClientError
        status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        code = response.get("Error", {}).get("Code")
        return status == HTTP_INSUFFICIENT_STORAGE or code in BUCKET_CODES
    return False

"""File storage, with one error for an outage of either a disk or a bucket."""

from collections.abc import Iterator
from contextlib import contextmanager

from botocore.exceptions import BotoCoreError, ClientError

from policy.plumbing.full_disk import DISK_FULL, is_disk_full
from policy.plumbing.waiting import release_connection


class StorageDown(Exception):
    """Trying again later may work. The message is a sentence for the owner."""


@contextmanager
def file_storage() -> Iterator[None]:
    """Use storage inside this. A file that is missing still raises FileNotFoundError."""
    release_connection()
    try:
        yield
    except FileNotFoundError:
        raise
    except (OSError, BotoCoreError, ClientError) as error:
        cause = f"The server's file storage failed ({type(error).__name__})."
        raise StorageDown(DISK_FULL if is_disk_full(error) else cause) from error

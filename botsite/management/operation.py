from typing import Any

from botocore.exceptions import BotoCoreError, ClientError
from django.core.management.base import BaseCommand, CommandError
from django.db import OperationalError

from botsite.operations.errors import Refused
from guests.errors import GuestError
from policy.plumbing.full_disk import is_disk_full


class Operation(BaseCommand):
    """A command whose expected failures end in a sentence."""

    requires_system_checks = []

    def execute(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super().execute(*arguments, **options)
        except (Refused, GuestError, OperationalError, OSError) as error:
            problem = f"A disk is full ({error}). Free some space, and run this again."
            raise CommandError(problem if is_disk_full(error) else str(error)) from error
        except (BotoCoreError, ClientError) as error:
            problem = f"The bucket failed: {error}. Check BOTSITE_S3_URL and its keys."
            raise CommandError(problem) from error

"""Keeps the folder that a sandbox sees, read-only, as ~/.skills."""

import logging
import shutil
from typing import Any

from guests.agent.skills import unpack, version_of
from guests.host.disk import Disk
from guests.models import Guest
from guests.signals import listing_skills

logger = logging.getLogger(__name__)


def place(guest: Guest) -> None:
    """The skills come from the database, so the host needs no disk in common with the server."""
    folder = Disk(guest.disk).skills
    answers: list[tuple[Any, Any]] = listing_skills.send(Guest, guest_id=guest.pk)
    packages = {package.name: package for _, answer in answers for package in answer}
    try:
        for unwanted in [one for one in folder.iterdir() if one.name not in packages]:
            shutil.rmtree(unwanted)
        for name, package in packages.items():
            if version_of(folder / name) != package.version:
                unpack(folder / name, package.version, package.zipped())
    except OSError as error:  # The computer still works, and `skill` says what is missing.
        logger.error("The skills of guest %s could not be written: %s", guest.pk, error)
    Guest.objects.filter(pk=guest.pk).update(skills_placed=guest.skills_ordered)

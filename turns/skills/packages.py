"""A stored skill as a folder again: for export, and for a bot's computer."""

from functools import partial
from typing import Any
from uuid import UUID

from django.dispatch import receiver

from guests.signals import listing_skills
from guests.skills import Package
from turns.models import Skill
from turns.skills.document import MAIN_FILE, File
from turns.skills.folders import to_zip


def files_of(skill: Skill) -> list[File]:
    """Those beside SKILL.md."""
    return [File(one.path, bytes(one.data), one.executable) for one in skill.files.order_by("path")]


def zipped(skill: Skill) -> bytes:
    return to_zip(skill.folder, [File(MAIN_FILE, skill.content.encode()), *files_of(skill)])


def package_of(skill: Skill) -> Package:
    return Package(skill.folder, str(skill.version), partial(zipped, skill))


@receiver(listing_skills)
def packages_for(guest_id: UUID, **_: Any) -> list[Package]:
    enabled = Skill.objects.filter(bots__guest_id=guest_id, needs_acknowledgement=False)
    return [package_of(skill) for skill in enabled]

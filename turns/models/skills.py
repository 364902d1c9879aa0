import re
import uuid
from typing import Any, Self

from django.conf import settings
from django.db import models
from django.db.models.functions import Lower

from turns.models.base import Record, model_hosts_field
from turns.models.bots import Bot


class SkillQuerySet(models.QuerySet["Skill"]):
    def owned_by(self, user: Any) -> Self:
        return self.filter(owner=user)

    def enabled_for(self, bot: Bot) -> Self:
        return self.filter(bots=bot, needs_acknowledgement=False).order_by("name")

    def with_listed_files(self) -> Self:
        return self.prefetch_related(models.Prefetch("files", _listing(), "_listed_files"))


def _listing() -> models.QuerySet["SkillFile"]:
    return SkillFile.objects.defer("data").order_by("path")


class Skill(Record):
    """A folder. `content` is its SKILL.md as it was given, and the other fields follow from it."""

    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="skills")
    content = models.TextField()
    model_hosts = model_hosts_field()
    name = models.CharField(max_length=64, editable=False)
    description = models.TextField(editable=False)
    findings = models.JSONField(default=list, editable=False)
    needs_acknowledgement = models.BooleanField(default=False, editable=False)
    # New at each change of any of its files.
    version = models.UUIDField(default=uuid.uuid4, editable=False)
    bots = models.ManyToManyField(Bot, related_name="skills", blank=True)

    objects = SkillQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint("owner", Lower("name"), name="skill_name_unique")]

    def __str__(self) -> str:
        return self.name

    @property
    def folder(self) -> str:
        """Its name, unless that could not be a folder's."""
        if re.fullmatch(r"\w[\w .:+@()-]*", self.name) and len(self.name.encode()) < 200:
            return self.name
        words = re.findall(r"\w+", self.name[:40])
        return "-".join([*words, self.pk.hex[:8]])

    @property
    def listed_files(self) -> list["SkillFile"]:
        """Its files, without their content."""
        listed = getattr(self, "_listed_files", None)
        return list(_listing().filter(skill=self) if listed is None else listed)


class SkillFile(models.Model):
    """A file beside SKILL.md. It is in the database, which is all that a guest host can read."""

    skill = models.ForeignKey(Skill, models.CASCADE, related_name="files", db_index=False)
    path = models.CharField(max_length=255)
    data = models.BinaryField()
    size = models.PositiveIntegerField()
    executable = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["skill", "path"], name="skill_file_unique")]

    def __str__(self) -> str:
        return self.path


class SkillProposalQuerySet(models.QuerySet["SkillProposal"]):
    def owned_by(self, user: Any) -> Self:
        return self.filter(bot__owner=user).select_related("bot")


class SkillProposal(Record):
    """A SKILL.md that a bot offers its owner. It is deleted once it is accepted or declined."""

    bot = models.ForeignKey(Bot, models.CASCADE, related_name="skill_proposals")
    name = models.CharField(max_length=64)
    content = models.TextField()
    findings = models.JSONField(default=list)
    needs_acknowledgement = models.BooleanField(default=False)

    objects = SkillProposalQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name

    def target(self) -> Skill | None:
        """The skill that it would change."""
        return Skill.objects.owned_by(self.bot.owner_id).filter(name__iexact=self.name).first()

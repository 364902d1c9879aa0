from django.conf import settings
from django.contrib.auth.models import Group
from django.db import models
from django.db.models import Q

from turns.models.base import Record
from turns.models.bots import Bot


class Role(models.TextChoices):
    """What a person may do with a bot. Each may do all that those before it may."""

    READER = "reader"
    MEMBER = "member"
    APPROVER = "approver"
    OWNER = "owner"

    @property
    def and_above(self) -> list["Role"]:
        roles = list(Role)
        return roles[roles.index(self) :]


class Member(Record):
    """A user or a group that a bot is shared with. `turns/access.py` says what follows from it."""

    bot = models.ForeignKey(Bot, models.CASCADE, related_name="members", db_index=False)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    group = models.ForeignKey(Group, models.CASCADE, null=True, related_name="+")
    role = models.CharField(max_length=10, choices=Role.choices[:-1])

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["bot", "user"], name="one_role_a_user"),
            models.UniqueConstraint(fields=["bot", "group"], name="one_role_a_group"),
            models.CheckConstraint(
                name="member_is_a_user_or_a_group",
                condition=Q(user=None, group__isnull=False) | Q(user__isnull=False, group=None),
            ),
        ]

    def __str__(self) -> str:
        return f"the group {self.group}" if self.group_id else str(self.user)


class ReadMark(models.Model):
    """How far one person has read a bot's thread."""

    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, related_name="+", db_index=False
    )
    bot = models.ForeignKey(Bot, models.CASCADE, related_name="read_marks")
    read_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "bot"], name="one_read_mark")]

    def __str__(self) -> str:
        return f"{self.user} in {self.bot}"

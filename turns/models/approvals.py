import json
from typing import Any, Self

from django.conf import settings
from django.db import models

from turns.models.base import Record
from turns.models.bots import Bot
from turns.models.turns import Call, Turn


class ApprovalQuerySet(models.QuerySet["Approval"]):
    def pending(self) -> Self:
        return self.filter(state=Approval.State.PENDING)


class Approval(Record):
    """People's say on a parked call."""

    class State(models.TextChoices):
        PENDING = "pending"
        ALLOWED = "allowed"
        DENIED = "denied"
        WITHDRAWN = "withdrawn"

    class Choice(models.TextChoices):
        ALLOW = "allow"
        DENY = "deny"
        JOB = "job"
        TURN = "turn"
        ALWAYS = "always"

    bot = models.ForeignKey(Bot, models.CASCADE, related_name="approvals")
    turn = models.ForeignKey(Turn, models.CASCADE, related_name="approvals")
    call = models.OneToOneField(Call, models.CASCADE, related_name="approval")
    state = models.CharField(max_length=10, choices=State, default=State.PENDING, db_index=True)
    reason = models.TextField(blank=True, help_text="The bot's reason.")
    ceiling = models.TextField(blank=True, help_text="Why staff require each such call to ask.")
    # What the call was judged by besides its arguments, such as the origin of a page.
    facts = models.JSONField(default=dict)
    # The guest's boot and changes of control, by which a call that is aimed at a screen goes stale.
    screen = models.CharField(max_length=40, blank=True)
    # What it would act on (each a guests.desktop.elements.Element), how to know each of those on
    # the desktop again, and the id of an artifact: the picture on which they are marked.
    elements = models.JSONField(default=list)
    pins = models.JSONField(default=list)
    picture = models.CharField(max_length=40, blank=True)
    decision = models.CharField(max_length=10, choices=Choice, blank=True)
    # The call's `input` as the bot wrote it, if the approver then edited it.
    proposed_input = models.TextField(blank=True)
    note = models.TextField(blank=True)
    settled_at = models.DateTimeField(null=True)
    # While it is pending, those who have allowed it so far.
    settled_by = models.ManyToManyField(settings.AUTH_USER_MODEL, related_name="+")
    # How many people had to allow it, when it was parked or last decided on.
    approvers = models.PositiveSmallIntegerField(default=1)
    # Counts edits, so that nobody allows another call than the one that they read.
    revision = models.PositiveIntegerField(default=0)
    reminded_at = models.DateTimeField(null=True)

    objects = ApprovalQuerySet.as_manager()

    CHANGING_FIELDS = "state", "note"

    class Meta:
        indexes = [
            models.Index(fields=["bot", "state"]),
            models.Index(fields=["bot", "settled_at"]),
        ]

    def __str__(self) -> str:
        return f"approval {str(self.id)[:8]}"

    @property
    def usernames(self) -> list[str]:
        """Those of `settled_by`, which a list can prefetch."""
        return sorted(person.username for person in self.settled_by.all())

    @property
    def tool(self) -> str:
        return self.call.tool

    @property
    def arguments(self) -> dict[str, Any]:
        """The call's exact arguments, less the reason that is shown beside them."""
        return self._less_reason(self.call.arguments)

    @property
    def proposed_arguments(self) -> dict[str, Any] | None:
        return self._less_reason(json.loads(self.proposed_input)) if self.proposed_input else None

    def _less_reason(self, arguments: dict[str, Any]) -> dict[str, Any]:
        if self.reason or not arguments.get("reason"):
            arguments.pop("reason", None)
        return arguments

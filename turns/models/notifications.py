import re

from django.conf import settings
from django.db import models
from django.utils import timezone

from policy.plumbing.encryption import EncryptedTextField
from turns.models.base import Record


class Receiver(models.Model):
    """One of an owner's notification URLs."""

    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="receivers")
    # It often holds a token.
    url = EncryptedTextField()
    tried_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True, help_text="Why the last try failed, if it did.")
    told_of_approval_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        """As much of the URL as is surely no secret."""
        web = re.match(r"(?i)(https?://)(?:[^/?#]*@)?([^/?#]*)", self.url)
        return f"{web[1]}{web[2]}/…" if web else f"{self.url.partition(':')[0]}://…"


class Notification(Record):
    """Something to tell a receiver. It is deleted once it is delivered, or given up."""

    receiver = models.ForeignKey(Receiver, models.CASCADE, related_name="notifications")
    event = models.CharField(max_length=32)
    bot_id = models.UUIDField(null=True)
    # It is sent only while this is pending, and together with the receiver's other approvals.
    approval = models.ForeignKey("turns.Approval", models.CASCADE, null=True, related_name="+")
    title = models.TextField()
    body = models.TextField()
    link = models.TextField()
    attempts = models.IntegerField(default=0)
    due_at = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return f"notification {str(self.id)[:8]}"

from django.db import models
from django.utils import timezone

from turns.models.bots import Bot


class FoundAddress(models.Model):
    """A URL that reached a bot from outside: in a search, a page, a hook's post or an app."""

    bot = models.ForeignKey(Bot, models.CASCADE, related_name="found_addresses", db_index=False)
    # Not the URL itself, which may hold a credential.
    digest = models.CharField(max_length=32)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["bot", "digest"], name="found_once")]

    def __str__(self) -> str:
        return f"address {self.digest[:8]}"

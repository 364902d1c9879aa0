from datetime import datetime, timedelta
from typing import Self

from django.db import models
from django.db.models import Q
from django.utils import timezone

from turns.models.bots import Bot
from turns.models.search import Searchable, TermsField

NOTE_LIFE = timedelta(hours=48)


def _expired() -> Q:
    return Q(tier=Memory.Tier.NOTE, created_at__lte=timezone.now() - NOTE_LIFE)


class MemoryQuerySet(models.QuerySet["Memory"]):
    def live(self) -> Self:
        return self.exclude(_expired())

    def expired(self) -> Self:
        return self.filter(_expired())


class Memory(Searchable):
    """One entry of a bot's memory."""

    class Tier(models.TextChoices):
        PROFILE = "profile"
        LOG = "log"
        NOTE = "note"

    bot = models.ForeignKey(Bot, models.CASCADE, related_name="memory", db_index=False)
    tier = models.CharField(max_length=8, choices=Tier)
    text = models.TextField()
    terms = TermsField(of=["text"])
    # Of the text, less its letter case and spacing.
    digest = models.CharField(max_length=64, editable=False)

    objects = MemoryQuerySet.as_manager()

    class Meta:
        verbose_name_plural = "memory"
        indexes = [
            models.Index(fields=["bot", "tier", "created_at"]),
            models.Index(fields=["bot", "created_at"]),
        ]
        constraints = [
            models.UniqueConstraint(fields=["bot", "tier", "digest"], name="no_duplicate_memory")
        ]

    def __str__(self) -> str:
        return f"{self.tier} entry {str(self.id)[:8]}"

    @property
    def expires_at(self) -> datetime | None:
        return self.created_at + NOTE_LIFE if self.tier == Memory.Tier.NOTE else None

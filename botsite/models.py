from uuid import UUID

from django.conf import settings
from django.db import models
from django.utils import timezone

from turns.access import Limits
from turns.models.base import Record
from turns.models.bots import one_line


class SignInAttempt(models.Model):
    """A password that was wrong, or is being checked. Here, every web process can count it."""

    # A hash: people type their password into the name's field by mistake.
    name = models.CharField(max_length=64)
    address = models.CharField(max_length=64)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return f"attempt from {self.address}"


class Token(Record):
    """An API token's name and limits. Its hash and its expiry are in `key`."""

    key = models.OneToOneField(settings.KNOX_TOKEN_MODEL, models.CASCADE, related_name="details")
    name = models.CharField(max_length=80, validators=[one_line])
    scopes = models.JSONField()
    # Their ids, or null for every bot that its user can reach.
    bots = models.JSONField(null=True)
    last_used_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.name

    @property
    def limits(self) -> Limits:
        bots = None if self.bots is None else frozenset(map(UUID, self.bots))
        return Limits(frozenset(self.scopes), bots, self.key.expiry)

from datetime import timedelta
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


class Identity(models.Model):
    """Who a user is at the sign-on provider. A name or an address there can change hands."""

    # The provider is heard only at a sign-on, and someone who has left makes no more of those.
    TRUSTED_FOR = timedelta(days=30)

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="identity")
    issuer = models.CharField(max_length=500)
    subject = models.CharField(max_length=255)
    needs_group = models.BooleanField(
        help_text="They were not invited, and get in only while in a group of BOTSITE_OIDC_GROUPS."
    )
    refused = models.BooleanField("refused at the last sign-on", default=False)
    signed_on_at = models.DateTimeField("last sign-on", default=timezone.now)
    # The memberships that sign-on made, and so may take away.
    granted = models.ManyToManyField("auth.Group", related_name="+", editable=False)

    class Meta:
        verbose_name_plural = "identities"
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="one_identity")]

    def __str__(self) -> str:
        return f"{self.user} at {self.issuer}"

    @property
    def has_lapsed(self) -> bool:
        is_stale = timezone.now() - self.signed_on_at > self.TRUSTED_FOR
        return self.needs_group and (self.refused or is_stale)

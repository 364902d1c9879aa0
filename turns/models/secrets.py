from django.core.validators import RegexValidator
from django.db import models

from policy.plumbing.encryption import EncryptedTextField
from turns.models.base import Record
from turns.models.bots import Bot
from turns.models.turns import Call

SECRET_NAME = r"[A-Za-z0-9_]{1,80}"
SECRET_CHARS = 4096


class Sealed(models.Manager["Secret"]):
    """A value is decrypted only when it is used, so one whose key is lost spoils nothing else."""

    def get_queryset(self) -> models.QuerySet["Secret"]:
        return super().get_queryset().defer("value")


class Secret(Record):
    bot = models.ForeignKey(Bot, models.CASCADE, related_name="secrets")
    name = models.CharField(
        max_length=80,
        validators=[RegexValidator(rf"\A{SECRET_NAME}\Z", "Use only letters, digits and _.")],
    )
    value = EncryptedTextField(editable=False)
    origins = models.JSONField(
        default=list, blank=True, help_text="If any: only the browser fills it in, and only there."
    )
    hosts = models.JSONField(
        default=list,
        blank=True,
        help_text="If any: commands get a placeholder, and only these hosts get the value.",
    )
    totp = models.BooleanField("TOTP seed", default=False)

    objects = Sealed()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["bot", "name"], name="secret_name_unique")]

    def __str__(self) -> str:
        return self.name


class Placeholder(models.Model):
    """Stands for a secret in a sandbox, until it expires or its call stops running."""

    token = models.CharField(max_length=64, primary_key=True)
    secret = models.ForeignKey(Secret, models.CASCADE, related_name="+")
    # Empty while a connected app is only asked for its tools.
    call = models.ForeignKey(Call, models.CASCADE, null=True, related_name="+")
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"a placeholder for secret {self.secret_id}"

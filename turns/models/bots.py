from decimal import Decimal
from typing import Any, Self

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxLengthValidator, MinValueValidator, RegexValidator
from django.db import models
from django.db.models.functions import Lower

from guests.models import Guest
from turns.models.base import DollarsField, Record, model_hosts_field

MISSION_CHARS = 4000
# Not by `inverse_match`, which the OpenAPI schema would show as its opposite.
one_line = RegexValidator(r"\A[^\x00-\x1f\x7f]+\Z", "Use no control characters.")
MAX_FALLBACK_MODELS = 8


def model_names(names: Any) -> None:
    if not isinstance(names, list) or len(names) > MAX_FALLBACK_MODELS:
        raise ValidationError(f"Give a list of at most {MAX_FALLBACK_MODELS} models.")
    for name in names:
        if not isinstance(name, str) or not 0 < len(name.strip()) <= 100:
            raise ValidationError("A model's name has 1 to 100 characters.")
        one_line(name)


class BotQuerySet(models.QuerySet["Bot"]):
    def owned_by(self, user: Any) -> Self:
        return self.filter(owner=user)


class Bot(Record):
    class Status(models.TextChoices):
        AWAKE = "awake"
        RESTING = "resting"
        HIBERNATING = "hibernating"

    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="bots")
    name = models.CharField(max_length=40, validators=[one_line])
    mission = models.TextField(
        blank=True, max_length=MISSION_CHARS, validators=[MaxLengthValidator(MISSION_CHARS)]
    )
    model_hosts = model_hosts_field()
    guest = models.OneToOneField(Guest, models.PROTECT, related_name="bot", editable=False)
    status = models.CharField(max_length=12, choices=Status, default=Status.RESTING)
    model = models.CharField(
        max_length=100,
        blank=True,
        validators=[one_line],
        help_text="Leave it empty for the server's default.",
    )
    fallback_models = models.JSONField(
        default=list,
        blank=True,
        validators=[model_names],
        help_text="Tried in order when the model fails. Leave it empty for the server's.",
    )
    scripted = models.BooleanField(
        default=False,
        editable=False,
        help_text="Its replies come from a fixed script, not a model.",
    )
    fetch_within_egress = models.BooleanField(default=False)
    daily_budget_usd = DollarsField(
        "daily cap ($)",
        max_digits=14,
        decimal_places=6,
        default=Decimal("20.00"),
        validators=[MinValueValidator(0)],
    )
    payer = models.ForeignKey(
        "self",
        models.SET_NULL,
        null=True,
        blank=True,
        editable=False,
        related_name="dependants",
        help_text="For a bot that another bot made: the bot whose cap it spends from.",
    )
    # The bot that made it. The one at the top of that chain is its payer.
    maker = models.ForeignKey(
        "self", models.SET_NULL, null=True, blank=True, editable=False, related_name="made"
    )

    objects = BotQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint("owner", Lower("name"), name="bot_name_unique")]

    def __str__(self) -> str:
        return f"{self.name} (scripted)" if self.scripted else self.name

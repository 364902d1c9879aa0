from typing import Any, Self

from django.conf import settings
from django.core.validators import MinValueValidator
from django.db import models
from django.utils import timezone


class UsageQuerySet(models.QuerySet["Usage"]):
    def visible_to(self, user: Any) -> Self:
        return self.all() if user.is_staff else self.filter(owner=user)

    def today(self) -> Self:
        return self.filter(day=timezone.now().date())


class Usage(models.Model):
    """What one bot spent on one model in one day. It outlives the bot, so a cap does too."""

    day = models.DateField()
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="usage")
    # The nil UUID for calls that a user made with no bot.
    bot_id = models.UUIDField()
    bot_name = models.CharField(max_length=40, blank=True)
    # The bot whose cap this counts toward.
    payer_id = models.UUIDField()
    model = models.CharField(max_length=100)
    calls = models.BigIntegerField(default=0)
    # Calls whose server did not report all their tokens, so that some were estimated.
    estimated_calls = models.BigIntegerField(default=0)
    input_tokens = models.BigIntegerField(default=0)
    cache_write_tokens = models.BigIntegerField(default=0)
    cache_read_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    cost_usd = models.DecimalField("cost ($)", max_digits=16, decimal_places=8, default=0)
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    objects = UsageQuerySet.as_manager()

    class Meta:
        verbose_name_plural = "usage"
        indexes = [models.Index(fields=["payer_id", "day"])]
        constraints = [
            models.UniqueConstraint(fields=["day", "owner", "bot_id", "model"], name="usage_unique")
        ]

    def __str__(self) -> str:
        return f"{self.day} {self.bot_name} {self.model}"


class Price(models.Model):
    """A model's price, set by staff. It outranks the one that Botsite ships."""

    model = models.CharField(max_length=100, unique=True)
    input_usd = models.DecimalField(
        "$ per million tokens in",
        max_digits=10,
        decimal_places=4,
        validators=[MinValueValidator(0)],
    )
    output_usd = models.DecimalField(
        "$ per million tokens out",
        max_digits=10,
        decimal_places=4,
        validators=[MinValueValidator(0)],
    )

    def __str__(self) -> str:
        return self.model


class ServerCap(models.Model):
    """The cap on all users together. There is one row, or none for no cap."""

    id = models.SmallIntegerField(primary_key=True, default=1, editable=False)
    daily_budget_usd = models.DecimalField(
        "daily cap ($)", max_digits=10, decimal_places=2, validators=[MinValueValidator(0)]
    )

    class Meta:
        verbose_name_plural = "server cap"
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="one_server_cap")]

    def __str__(self) -> str:
        return f"${self.daily_budget_usd} a day"


class CapWarning(models.Model):
    """An owner has been warned of a cap, and is not warned of it again that day."""

    day = models.DateField()
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    # Which cap, and how high: one that is raised earns a new warning.
    cap = models.CharField(max_length=64)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["day", "owner", "cap"], name="one_warning")]

    def __str__(self) -> str:
        return f"{self.day} {self.cap}"

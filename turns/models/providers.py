"""Where models come from, and what the server knows of them."""

import uuid
from typing import Any

from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.db.models.functions import Lower
from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver

from policy.plumbing.encryption import EncryptedTextField
from turns.models.base import Record
from turns.models.usage import Price

MIN_CONTEXT_TOKENS = 2048
MAX_CONTEXT_TOKENS = 100_000_000

model_prefix = RegexValidator(
    r"\A[A-Za-z0-9][A-Za-z0-9_.-]*\Z",
    "This starts the names of its models: use letters, digits, dots, hyphens and underscores.",
)


class ModelProvider(Record):
    """A server that runs models. Its models are named `PROVIDER:NAME`."""

    class Kind(models.TextChoices):
        ANTHROPIC = "anthropic", "Anthropic"
        OPENAI_CHAT = "openai-chat", "OpenAI-compatible (llama.cpp, Ollama, vLLM, OpenRouter…)"
        OPENAI_RESPONSES = "openai-responses", "OpenAI"
        BEDROCK = "bedrock", "Claude on Amazon Bedrock"
        VERTEX = "vertex", "Claude on Google Vertex AI"

    name = models.CharField(max_length=40, validators=[model_prefix])
    kind = models.CharField(max_length=20, choices=Kind)
    base_url = models.CharField(
        "address",
        max_length=500,
        blank=True,
        help_text="Leave it empty for Anthropic's or OpenAI's own service.",
    )
    api_key = EncryptedTextField("key", blank=True, max_length=10_000)
    context_tokens = models.PositiveIntegerField(
        "context window",
        null=True,
        blank=True,
        validators=[MinValueValidator(MIN_CONTEXT_TOKENS), MaxValueValidator(MAX_CONTEXT_TOKENS)],
        help_text="In tokens. Left empty, it is learnt from the server.",
    )
    vision = models.BooleanField(
        null=True,
        blank=True,
        help_text="Whether its models see pictures. Unless set, all but OpenAI-compatible ones do.",
    )
    free = models.BooleanField(default=False, help_text="Its calls cost nothing.")
    timeout_seconds = models.PositiveIntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(86_400)],
        help_text="How long it may stay silent. Left empty, the server's default applies.",
    )

    class Meta:
        verbose_name = "provider"
        constraints = [
            models.UniqueConstraint(
                Lower("name"),
                name="provider_name_unique",
                violation_error_message="Another provider has this name.",
            )
        ]

    def __str__(self) -> str:
        return self.name


class ModelLimit(models.Model):
    """What a model's server has said that it can take, in a listing or in an error."""

    model = models.CharField(max_length=300, unique=True)
    context_tokens = models.PositiveIntegerField(null=True)
    reply_tokens = models.PositiveIntegerField(null=True)
    # A limit learnt from an error expires, since the operator may have raised it since.
    expires_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.model


class ModelSettings(models.Model):
    """The server's choice of model. There is one row, or none."""

    id = models.SmallIntegerField(primary_key=True, default=1, editable=False)
    default_model = models.CharField(max_length=100, blank=True)
    # In lower case. A model that names one of these is refused, and not taken for Anthropic's.
    deleted_providers = models.JSONField(default=list, editable=False)
    # Changes with every provider, price and limit, so that workers can cache them all.
    version = models.CharField(max_length=32, editable=False)

    class Meta:
        verbose_name_plural = "model settings"
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="one_model_settings")]

    def __str__(self) -> str:
        return self.default_model

    @classmethod
    def change(cls, **fields: Any) -> None:
        cls.objects.update_or_create(id=1, defaults={**fields, "version": uuid.uuid4().hex})


@receiver([post_save, post_delete], sender=ModelProvider)
@receiver([post_save, post_delete], sender=ModelLimit)
@receiver([post_save, post_delete], sender=Price)
def _bump_version(*, raw: bool = False, **_: Any) -> None:
    if not raw:
        ModelSettings.change()

from django.db import models

from turns.models.bots import Bot
from turns.models.search import Searchable, TermsField

MAX_LABEL_CHARS = 200


class DroppedText(Searchable):
    """A call, result or message that a rewrite took out of a context, kept for `recall`."""

    bot = models.ForeignKey(Bot, models.CASCADE, related_name="dropped", db_index=False)
    # What it was, as the model is told: "result of shell".
    label = models.CharField(max_length=MAX_LABEL_CHARS)
    text = models.TextField()
    terms = TermsField(of=["text"])
    # Of the label and the text. A rewrite keeps some entries, so the next one meets them again.
    digest = models.CharField(max_length=64)

    class Meta:
        indexes = [models.Index(fields=["bot", "created_at"])]
        constraints = [models.UniqueConstraint(fields=["bot", "digest"], name="dropped_once")]

    def __str__(self) -> str:
        return self.label

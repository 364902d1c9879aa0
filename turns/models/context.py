import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any
from uuid import UUID

from django.db import models

from turns.base.text import to_json
from turns.models.bots import Bot

# One piece of an entry. By its "type", it has:
#   text     text
#   picture  picture (an artifact's id)
#   call     id, name, arguments
#   result   id (its call's), text, and maybe picture and failed
#   private  nothing else
# Any part of a reply may have "private": what its provider wants back untouched, such as signed
# reasoning, under the name of that provider's wire format.
Part = dict[str, Any]

# What a picture counts for in the size of a context.
PICTURE_CHARS = 5000
# What a wire format adds around a result, beyond its stored form.
RESULT_CHARS = 42


class Context(models.Model):
    """What a model is shown. A bot keeps one from turn to turn, and each child has its own."""

    bot = models.ForeignKey(Bot, models.CASCADE, related_name="contexts")
    is_main = models.BooleanField(default=False)
    # The model that the running turn is on, which may be a fallback.
    model = models.CharField(max_length=100, blank=True)
    # The system prompt and the tools, as JSON.
    preamble = models.TextField(blank=True)
    # Digests of what each briefing has told the model since the last rewrite.
    briefed = models.JSONField(default=dict)
    # The boot of the guest that the model last heard of.
    boot = models.IntegerField(default=0)
    # Requests in a row that the API turned away for what they held.
    rejections = models.IntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["bot"], condition=models.Q(is_main=True), name="one_main_context"
            )
        ]

    def __str__(self) -> str:
        return f"context {self.pk}"


class Entry(models.Model):
    """One message of a context. Entries are only appended, until a rewrite replaces them all."""

    class Kind(models.TextChoices):
        REQUEST = "request", "Something that the turn was asked to do"
        REMARK = "remark", "A word from the server"
        SUMMARY = "summary", "What a rewrite put in place of earlier entries"
        BRIEFING = "briefing", "Standing knowledge, which does not count toward a rewrite"
        REPLY = "reply", "The model's reply"
        RESULTS = "results", "The results of that reply's calls"

    context = models.ForeignKey(Context, models.CASCADE, related_name="entries", db_index=False)
    kind = models.CharField(max_length=10, choices=Kind)
    # A list of parts. It is JSON text, since PostgreSQL's jsonb reorders keys and refuses NUL.
    content = models.TextField()
    pictures = models.SmallIntegerField(default=0)
    # For a request: the turn that works on it, and whose rewrites therefore keep it.
    turn_id = models.UUIDField(null=True)

    class Meta:
        indexes = [models.Index(fields=["context", "id"])]

    def __str__(self) -> str:
        return f"{self.kind} {self.pk}"

    @classmethod
    def of(cls, kind: str, parts: Sequence[Part], turn_id: UUID | None = None) -> "Entry":
        pictures = sum("picture" in part for part in parts)
        return cls(kind=kind, content=to_json(parts), pictures=pictures, turn_id=turn_id)

    @classmethod
    def saying(cls, kind: str, text: str, turn_id: UUID | None = None) -> "Entry":
        return cls.of(kind, [{"type": "text", "text": text}], turn_id)

    @property
    def parts(self) -> list[Part]:
        """A fresh copy, which the caller may change."""
        return list(json.loads(self.content))

    @cached_property
    def chars(self) -> int:
        results = self.content.count('{"type":"result"')
        return len(self.content) + results * RESULT_CHARS + self.pictures * PICTURE_CHARS

    @cached_property
    def rendered(self) -> dict[str, list[tuple[str, str]]]:
        """Where adapters keep it written out in their formats, for as long as it is in memory."""
        return {}

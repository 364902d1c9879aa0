from typing import Self

from django.db import models
from django.db.models import Q

from turns.base.terms import parse_query
from turns.models.base import askers_field, person_field
from turns.models.bots import Bot
from turns.models.channels import Channel
from turns.models.search import Searchable, TermsField, matching
from turns.models.turns import Call, Cause, Turn


class RowQuerySet(models.QuerySet["Row"]):
    def for_clients(self) -> Self:
        return self.select_related("author", "answered_by").prefetch_related("files")

    def blocking(self) -> Self:
        """Open questions that hold up the conversation. Those of a routine's run do not."""
        return self.filter(state=Row.State.OPEN, turn__lane="")

    def containing(self, text: str) -> Self:
        """Rows with all of the text's words. Text that has none, such as `?!`, is sought as is."""
        if terms := parse_query(text):
            return matching(self, terms)
        return self.filter(Q(text__contains=text) | Q(answer__contains=text))


class Row(Searchable):
    class Kind(models.TextChoices):
        USER = "user"
        MESSAGE = "message"
        QUESTION = "question"
        SECRET_REQUEST = "secret_request"
        NOTICE = "notice"

    class State(models.TextChoices):
        OPEN = "open"
        ANSWERED = "answered"
        DISMISSED = "dismissed"

    # Empty only for what the owner writes in a channel.
    bot = models.ForeignKey(Bot, models.CASCADE, null=True, related_name="rows", db_index=False)
    channel = models.ForeignKey(
        Channel, models.CASCADE, null=True, related_name="rows", db_index=False
    )
    turn = models.ForeignKey(Turn, models.SET_NULL, null=True, related_name="rows")
    kind = models.CharField(max_length=16, choices=Kind)
    text = models.TextField(blank=True)
    terms = TermsField(of=["text", "answer"])

    # Of questions and secret requests.
    call = models.OneToOneField(Call, models.SET_NULL, null=True, related_name="row")
    state = models.CharField(max_length=10, choices=State, blank=True)
    options = models.JSONField(default=list)
    answer = models.TextField(blank=True)
    answered_by = person_field()
    secret_name = models.CharField(max_length=80, blank=True)

    # Of people's messages. A repeat gets the first reply, though `turn` may have moved on.
    author = person_field()
    idempotency_key = models.CharField(max_length=255, blank=True)
    first_turn_ids = models.JSONField(default=list)

    objects = RowQuerySet.as_manager()

    CHANGING_FIELDS = "state", "answer"

    class Meta:
        indexes = [
            models.Index(fields=["bot", "created_at"]),
            models.Index(fields=["channel", "created_at"]),
            models.Index(fields=["bot"], condition=Q(state="open"), name="open_rows"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["bot", "author", "idempotency_key"],
                condition=~Q(idempotency_key=""),
                name="one_message_for_a_key",
            ),
            models.UniqueConstraint(
                fields=["channel", "idempotency_key"],
                condition=~Q(idempotency_key="") & Q(channel__isnull=False),
                name="one_channel_message_for_a_key",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.kind} {str(self.id)[:8]}"

    @property
    def hosts(self) -> list[str]:
        """Where a requested secret goes unless the owner says otherwise.

        A secret that is bound already keeps its binding, whatever the bot proposes.
        """
        if self.kind != Row.Kind.SECRET_REQUEST or not (self.bot and self.call):
            return []
        old = self.bot.secrets.filter(name=self.secret_name).first()
        if old and (old.hosts or old.origins):
            return old.hosts
        return self.call.arguments.get("hosts") or []


class Arrival(models.Model):
    """Text that waits to be put before the model, and is deleted once it has been."""

    bot = models.ForeignKey(Bot, models.CASCADE, related_name="arrivals")
    # Empty while it waits for the conversation's next turn with the same destination.
    turn = models.ForeignKey(Turn, models.CASCADE, null=True, related_name="arrivals")
    channel = models.ForeignKey(Channel, models.CASCADE, null=True, related_name="+")
    # Empty for the server's own remarks.
    cause = models.CharField(max_length=16, choices=Cause, blank=True)
    text = models.TextField()
    row = models.ForeignKey(Row, models.CASCADE, null=True, related_name="+")
    # The turn that reads it takes these on.
    askers = askers_field()
    # Its author could not have allowed a call, so nothing that was allowed covers what they ask.
    ends_grants = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"arrival {self.pk}"

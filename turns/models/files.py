import secrets
from collections.abc import Iterator
from itertools import count
from pathlib import PurePosixPath

from django.db import models
from django.utils import timezone

from turns.models.base import Record
from turns.models.bots import Bot
from turns.models.thread import Row


def new_artifact_id() -> str:
    return f"art_{secrets.token_hex(10)}"


def inbox_paths(name: str) -> Iterator[str]:
    """Where in a guest a person's file can go, best first."""
    parts = PurePosixPath(name)
    yield f"~/Inbox/{name}"
    yield from (f"~/Inbox/{parts.stem}-{number}{parts.suffix}" for number in count(2))


class Artifact(models.Model):
    """A long result, a dropped part of a context, or a picture, which its bot can read again."""

    id = models.CharField(primary_key=True, max_length=40, default=new_artifact_id)
    # Emptied when the bot is deleted, so that beat finds the file and removes it.
    bot = models.ForeignKey(Bot, models.SET_NULL, null=True, related_name="artifacts")
    file = models.FileField(upload_to="artifacts")
    # Its content until beat has moved it to a file, if it could not be written to one at once.
    unfiled = models.BinaryField(null=True)
    media_type = models.CharField(max_length=40, default="text/plain")
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        indexes = [models.Index(fields=["created_at"], condition=models.Q(file=""), name="unfiled")]

    def __str__(self) -> str:
        return self.id

    @property
    def is_picture(self) -> bool:
        return self.media_type.startswith("image/")


class Attachment(Record):
    """A file that a row carries. The server keeps it, so it can be had while the guest sleeps."""

    # Empty until the row is written and after it is deleted. Beat removes those that stay so.
    row = models.ForeignKey(Row, models.SET_NULL, null=True, related_name="files")
    name = models.CharField(max_length=255)
    size = models.BigIntegerField()
    file = models.FileField(upload_to="attachments")
    # Where in the guest one of the owner's files goes, and whether it is still to be put there.
    path = models.CharField(max_length=300, blank=True)
    undelivered = models.BooleanField(default=False)

    class Meta:
        ordering = ["created_at"]

    def __str__(self) -> str:
        return self.name

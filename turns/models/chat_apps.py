from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from policy.plumbing.encryption import EncryptedTextField
from turns.models.approvals import Approval
from turns.models.base import Record
from turns.models.bots import Bot
from turns.models.files import Attachment
from turns.models.thread import Row


class ChatLink(Record):
    """A bot's account in a chat app."""

    class State(models.TextChoices):
        CONNECTING = "connecting"
        CONNECTED = "connected"
        FAILING = "failing"
        PAUSED = "paused"

    bot = models.ForeignKey(Bot, models.CASCADE, related_name="chat_links")
    kind = models.CharField(max_length=16)
    # The service's id for the account, which outlives any one token.
    account = models.CharField(max_length=100)
    handle = models.CharField(max_length=200)
    # A JSON object.
    tokens = EncryptedTextField()
    state = models.CharField(max_length=10, choices=State, default=State.CONNECTING)
    error = models.TextField(blank=True)

    # The beat that reads and writes for it, and until when.
    holder = models.UUIDField(null=True)
    held_until = models.DateTimeField(default=timezone.now)
    # Nothing that was written before the first is taken. All before the second has been.
    started_at = models.DateTimeField(default=timezone.now)
    read_until = models.DateTimeField(default=timezone.now)
    # The last of its owner's events that has been turned into posts.
    last_event = models.BigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["kind", "account"], name="one_reader")]

    def __str__(self) -> str:
        return f"{self.kind} {self.handle}"

    @property
    def shown_state(self) -> str:
        """A beat that died has left word that it was connected."""
        is_unheld = self.state == self.State.CONNECTED and self.held_until < timezone.now()
        return self.State.CONNECTING if is_unheld else self.state


class Pairing(Record):
    """An account in a chat app, which acts as this user with every bot."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="pairings")
    kind = models.CharField(max_length=16)
    person = models.CharField(max_length=100)
    name = models.CharField(max_length=200)

    class Meta:
        ordering = ["created_at"]
        constraints = [models.UniqueConstraint(fields=["kind", "person"], name="one_user_a_person")]

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


class PairingCode(models.Model):
    digest = models.CharField(max_length=64, primary_key=True)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"a code of {self.user}"


class Chat(Record):
    """A paired person's direct messages with a bot, or a group that its owner linked."""

    link = models.ForeignKey(ChatLink, models.CASCADE, related_name="chats", db_index=False)
    address = models.CharField(max_length=100)
    # Empty for a group.
    pairing = models.ForeignKey(Pairing, models.CASCADE, null=True, related_name="chats")
    title = models.CharField(max_length=200)
    error = models.TextField(blank=True, help_text="Why the last post failed, if it did.")

    class Meta:
        ordering = ["created_at"]
        constraints = [models.UniqueConstraint(fields=["link", "address"], name="one_chat")]

    def __str__(self) -> str:
        return self.title

    @property
    def is_group(self) -> bool:
        return self.pairing_id is None


class ChatPlace(models.Model):
    """Where a person hears of a bot's unattended work."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    bot = models.ForeignKey(Bot, models.CASCADE, related_name="chat_places", db_index=False)
    # Empty if they chose to hear in no chat.
    chat = models.ForeignKey(Chat, models.CASCADE, null=True, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["bot", "user"], name="one_place")]

    def __str__(self) -> str:
        return f"{self.user} hears in {self.chat}"


class ChatUpdate(models.Model):
    """A message or a press, stored before the service is told that it has arrived."""

    link = models.ForeignKey(ChatLink, models.CASCADE, related_name="updates", db_index=False)
    # The same in each delivery. The record is kept after it is taken, so that a repeat is known.
    key = models.CharField(max_length=200)
    address = models.CharField(max_length=100)
    thread = models.CharField(max_length=100, blank=True)
    message_id = models.CharField(max_length=100, blank=True)
    # It is not masked yet, and may be a stranger's. It is emptied once it is taken.
    content = EncryptedTextField(blank=True)
    due_at = models.DateTimeField(null=True, default=timezone.now)
    attempts = models.IntegerField(default=0)
    # It waits for the bot's question to be closed.
    is_held = models.BooleanField(default=False)
    # The message that it became or the question that it answered, by which replies come back.
    row = models.ForeignKey(Row, models.SET_NULL, null=True, related_name="+")
    chat = models.ForeignKey(Chat, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["link", "key"], name="taken_once")]
        indexes = [
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="due_updates")
        ]

    def __str__(self) -> str:
        return f"update {self.pk}"


class ChatPost(models.Model):
    """An outgoing message. A chat's are sent in the order of their ids."""

    link = models.ForeignKey(ChatLink, models.CASCADE, related_name="posts", db_index=False)
    address = models.CharField(max_length=100)
    thread = models.CharField(max_length=100, blank=True)
    # Empty for an answer to a stranger.
    chat = models.ForeignKey(Chat, models.CASCADE, null=True, related_name="posts")
    # It is sent only while this user has this role.
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    role = models.CharField(max_length=10, blank=True)
    # What it tells of. A chat is told of nothing twice.
    topic = models.CharField(max_length=100)

    text = models.TextField(blank=True)
    # The path of a page of the console, to link to.
    page = models.CharField(max_length=100, blank=True)
    file = models.ForeignKey(Attachment, models.CASCADE, null=True, related_name="+")
    # A card shows one of these as it is when it is sent, and is sent again as an edit.
    row = models.ForeignKey(Row, models.CASCADE, null=True, related_name="+")
    approval = models.ForeignKey(Approval, models.CASCADE, null=True, related_name="+")
    revision = models.PositiveIntegerField(default=0)
    # Its buttons carry this, which cannot be guessed.
    token = models.CharField(max_length=32, blank=True, db_index=True)

    # Empty while there is nothing to send.
    due_at = models.DateTimeField(null=True, default=timezone.now)
    # Counts changes of its subject, so that one during a send is not missed.
    version = models.IntegerField(default=0)
    attempts = models.IntegerField(default=0)
    tried_at = models.DateTimeField(null=True, help_text="When it was first tried.")
    message_id = models.CharField(max_length=100, blank=True)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        indexes = [
            models.Index(fields=["link", "address", "topic"]),
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="due_posts"),
        ]

    def __str__(self) -> str:
        return f"post {self.pk}"

import uuid
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone

from guests import allow_list, keys
from guests.signals import state_changed
from policy.plumbing.encryption import EncryptedTextField

SANDBOX_USER = "bot"
SANDBOX_HOME = f"/home/{SANDBOX_USER}"


def seconds_ago(seconds: float) -> datetime:
    return timezone.now() - timedelta(seconds=seconds)


def _normalise(row: models.Model, **cleaners: Callable[[Any], Any]) -> None:
    errors = {}
    for field, cleaner in cleaners.items():
        try:
            setattr(row, field, cleaner(getattr(row, field)))
        except ValidationError as error:
            errors[field] = error
    if errors:
        raise ValidationError(errors)


class Provider(models.TextChoices):
    SANDBOX = "sandbox"
    SSH = "ssh", "SSH"
    NONE = "none"


class State(models.TextChoices):
    STARTING = "starting"
    RUNNING = "running"
    HIBERNATED = "hibernated"
    STOPPED = "stopped"
    ARCHIVED = "archived"
    ERROR = "error"


class Controller(models.TextChoices):
    BOT = "bot"
    OWNER = "owner"


class GuestHostQuerySet(models.QuerySet["GuestHost"]):
    def alive(self) -> "GuestHostQuerySet":
        return self.filter(seen_at__gte=seconds_ago(settings.LEASE_SECONDS))


class GuestHost(models.Model):
    """A process that runs sandboxes, and the disk that has their files."""

    name = models.SlugField(primary_key=True)
    machine = models.CharField(max_length=32, editable=False)
    seen_at = models.DateTimeField(null=True, editable=False)
    draining = models.BooleanField(
        default=False, help_text="It takes no new guests, and its own sleep as soon as they idle."
    )

    objects = GuestHostQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name


class SshHost(models.Model):
    """A machine that staff registered, for one user's bots."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    name = models.CharField(max_length=80)
    host = models.CharField(max_length=allow_list.HOST_CHARS)
    port = models.PositiveIntegerField(
        default=22, validators=[MinValueValidator(1), MaxValueValidator(65535)]
    )
    username = models.CharField(max_length=80)
    private_key = EncryptedTextField()
    host_key = models.TextField(help_text="The machine's public key. No other is accepted.")
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.CASCADE,
        related_name="ssh_hosts",
        help_text="Who may attach it to a bot.",
    )
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        verbose_name = "SSH host"

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        _normalise(
            self, host=_clean_host, private_key=keys.clean_private, host_key=keys.clean_public
        )
        if SshHost.objects.filter(pk=self.pk).exclude(user=self.user_id).exists():
            problem = "It cannot change, since the user's bots may be attached. Register it again."
            raise ValidationError({"user": problem})


def _clean_host(host: str) -> str:
    try:
        return allow_list.spelling(host).strip("[]")
    except ValueError as error:
        raise ValidationError("Give a host name or an IP address, with no user or port.") from error


class GuestQuerySet(models.QuerySet["Guest"]):
    def become(self, state: str, **fields: Any) -> bool:
        """Put in `state` those that still match, and tell the listeners. True if any did."""
        changed = False
        for guest_id in list(self.values_list("pk", flat=True)):
            row = self.filter(pk=guest_id)
            if row.update(**{"state": state, "state_at": timezone.now(), "error": "", **fields}):
                state_changed.send(Guest, guest_id=guest_id, state=state)
                changed = True
        return changed


class Guest(models.Model):
    """A bot's computer. `wanted` is the order, and `state` is what has come of it."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    provider = models.CharField(max_length=8, choices=Provider, default=Provider.SANDBOX)
    egress = models.JSONField(default=list, blank=True)
    hibernate_when_idle = models.BooleanField(default=True)

    wanted = models.CharField(max_length=10, choices=State, default=State.STOPPED)
    state = models.CharField(max_length=10, choices=State, default=State.STOPPED, db_index=True)
    state_at = models.DateTimeField(default=timezone.now)
    error = models.TextField(blank=True)
    boot = models.PositiveIntegerField(default=0, help_text="How often its programs were started.")
    excess_mb = models.PositiveIntegerField(default=0, help_text="Its files, past their limit.")
    used_mb = models.PositiveIntegerField(default=0, help_text="Its files, as last measured.")
    sent_mb = models.PositiveIntegerField(default=0, help_text="Those that it sent to its owner.")
    may_only_delete = models.BooleanField(
        default=False, help_text="Its files were past their limit, and grew further."
    )
    out_of_memory_at = models.DateTimeField(null=True, blank=True)
    software = models.JSONField(default=list, blank=True, editable=False)
    wants_snapshot = models.BooleanField(default=False, help_text="A turn may need one soon.")
    used_at = models.DateTimeField(default=timezone.now)

    controller = models.CharField(max_length=5, choices=Controller, default=Controller.BOT)
    control_changes = models.PositiveIntegerField(default=0)
    watched_at = models.DateTimeField(null=True, blank=True)

    host = models.ForeignKey(GuestHost, models.PROTECT, "guests", null=True, blank=True)
    disk = models.UUIDField(default=uuid.uuid4, help_text="The name of its folder on the host.")
    relay = models.CharField(max_length=300, blank=True, help_text="Its host's TCP address.")
    client_key = EncryptedTextField(blank=True)
    private_host_key = EncryptedTextField(blank=True)
    host_key = models.TextField(blank=True)

    # Counts changes of its skills, and how many of them its host has carried out.
    skills_ordered = models.PositiveIntegerField(default=0, editable=False)
    skills_placed = models.PositiveIntegerField(default=0, editable=False)

    ssh_host = models.ForeignKey(SshHost, models.SET_NULL, "guests", null=True, blank=True)
    ssh_home = models.TextField(blank=True)

    objects = GuestQuerySet.as_manager()

    def __str__(self) -> str:
        return str(self.id)

    @property
    def has_computer(self) -> bool:
        return self.provider != Provider.NONE

    @property
    def has_desktop(self) -> bool:
        return self.provider == Provider.SANDBOX

    @property
    def home(self) -> str:
        """An SSH host's is known from its first wake; until then this is the usual place."""
        if self.ssh_host is None:
            return SANDBOX_HOME
        return self.ssh_home or f"/home/{self.ssh_host.username}"

    def clean(self) -> None:
        _normalise(self, egress=allow_list.clean)
        if self.provider == Provider.SSH and self.ssh_host_id is None:
            raise ValidationError({"ssh_host": "The ssh provider needs an SSH host."})
        if self.provider != Provider.SSH and self.ssh_host_id is not None:
            raise ValidationError({"ssh_host": "Only the ssh provider takes an SSH host."})


class DiscardedDisk(models.Model):
    """An order to remove a sandbox's files.

    A host never infers that from a missing row: pointed at the wrong database, it would remove all.
    """

    disk = models.UUIDField(primary_key=True)
    host = models.ForeignKey(GuestHost, models.CASCADE, "discarded_disks")

    def __str__(self) -> str:
        return str(self.disk)


class Step(models.TextChoices):
    """Where a change set stands. Those that end in -ing are orders for the guest's host."""

    OPENING = "opening"
    OPEN = "open"
    CLOSING = "closing"
    CLOSED = "closed"
    FAILED = "failed"
    EXPIRED = "expired"
    # Only for an undo. Once it is restoring, it is finished whatever crashes.
    UNDOING = "undoing"
    RESTORING = "restoring"
    DOUBTED = "doubted", "Refused unless forced"
    REFUSED = "refused"


class ChangeSetQuerySet(models.QuerySet["ChangeSet"]):
    def for_the_host(self) -> "ChangeSetQuerySet":
        return self.filter(step__in=[Step.OPENING, Step.CLOSING, Step.UNDOING, Step.RESTORING])

    def note_overlap(self, what: str) -> None:
        unfinished = self.filter(step__in=[Step.OPENING, Step.OPEN, Step.CLOSING])
        unfinished.filter(overlap="").update(overlap=what)

    def expire(self) -> None:
        FileChange.objects.filter(change_set__in=self).delete()
        self.update(step=Step.EXPIRED)


class ChangeSet(models.Model):
    """What changed in a sandbox's home between two snapshots. Its id is that of its turn."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    guest = models.ForeignKey(Guest, models.CASCADE, "change_sets")
    step = models.CharField(max_length=10, choices=Step, default=Step.OPENING, db_index=True)
    error = models.TextField(blank=True)
    began_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    overlap = models.TextField(blank=True, help_text="Work outside any turn, while it was open.")
    control_changes = models.PositiveIntegerField(default=0, help_text="The guest's, at the start.")

    undoes = models.ForeignKey("self", models.CASCADE, "undos", null=True)
    force = models.BooleanField(default=False)
    conflicts = models.JSONField(default=list)

    objects = ChangeSetQuerySet.as_manager()

    class Meta:
        constraints = (
            models.UniqueConstraint(
                fields=["undoes"],
                condition=models.Q(step__in=["undoing", "restoring"]),
                name="one_undo_at_a_time",
            ),
        )

    def __str__(self) -> str:
        return str(self.id)


class FileChange(models.Model):
    class Change(models.TextChoices):
        ADDED = "added"
        CHANGED = "changed"
        REMOVED = "removed"

    change_set = models.ForeignKey(ChangeSet, models.CASCADE, "files", db_index=False)
    path = models.TextField(help_text="From the home.")
    change = models.CharField(max_length=7, choices=Change)
    note = models.TextField(blank=True)
    # A file may hold a password.
    diff = EncryptedTextField(blank=True)
    created_at = models.DateTimeField()

    class Meta:
        indexes = (models.Index(fields=["change_set", "created_at"]),)

    def __str__(self) -> str:
        return self.path


class BlockedHostQuerySet(models.QuerySet["BlockedHost"]):
    def open(self) -> "BlockedHostQuerySet":
        return self.filter(dismissed=False)


class BlockedHost(models.Model):
    """A host that only the allow list refused. Allowing it removes the row."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    guest = models.ForeignKey(Guest, models.CASCADE, "blocked_hosts")
    host = models.CharField(max_length=300)
    dismissed = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    refused_at = models.DateTimeField(default=timezone.now)
    reported_at = models.DateTimeField(null=True)

    objects = BlockedHostQuerySet.as_manager()

    class Meta:
        constraints = (models.UniqueConstraint(fields=["guest", "host"], name="one_row_a_host"),)

    def __str__(self) -> str:
        return self.host


class EgressPreset(models.Model):
    """A named list of hosts, for owners to copy into an allow list."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    name = models.CharField(max_length=80, unique=True)
    hosts = models.JSONField(default=list)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        _normalise(self, hosts=allow_list.clean)

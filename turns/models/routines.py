from functools import cached_property
from typing import Any, Self
from zoneinfo import ZoneInfo

from django.core.validators import MaxLengthValidator
from django.db import models
from django.utils import timezone

from policy.plumbing.encryption import EncryptedTextField
from turns.base.links import public_url
from turns.base.text import quoted
from turns.models.accounts import validate_zone
from turns.models.base import Record, askers_field, model_hosts_field
from turns.models.bots import Bot, one_line
from turns.models.turns import Turn

INSTRUCTION_CHARS = 32_000


class RoutineQuerySet(models.QuerySet["Routine"]):
    def owned_by(self, user: Any) -> Self:
        return self.filter(bot__owner=user)

    def with_waiting_posts(self) -> Self:
        waiting = models.Q(posts__run=None)
        return self.annotate(waiting_posts=models.Count("posts", filter=waiting))


class Routine(Record):
    """A turn that starts by itself: on a cron schedule, at one time, or at a post to its hook."""

    bot = models.ForeignKey(Bot, models.CASCADE, related_name="routines")
    name = models.CharField(max_length=80, validators=[one_line])
    instruction = models.TextField(
        max_length=INSTRUCTION_CHARS, validators=[MaxLengthValidator(INSTRUCTION_CHARS)]
    )
    model_hosts = model_hosts_field()
    askers = askers_field()
    cron = models.CharField(max_length=200, blank=True)
    at = models.DateTimeField(null=True, blank=True)
    hook = models.BooleanField(default=False)
    hook_token = EncryptedTextField(blank=True, editable=False)
    hook_secret = EncryptedTextField(
        blank=True, max_length=500, help_text="If set, each post must be signed with it."
    )
    timezone = models.CharField(max_length=64, validators=[validate_zone])
    minutes = models.FloatField(null=True, blank=True, help_text="A run's deadline.")
    wait_limit_minutes = models.FloatField(
        null=True, blank=True, help_text="How long a run waits on its owner before it is cancelled."
    )
    paused = models.BooleanField(default=False)
    # It was running until its owner was deactivated, and runs again when the bot is handed on.
    orphaned = models.BooleanField(default=False, editable=False)
    # Empty while no slot is to come. The sweep reads this index, and no routine that is not due.
    next_run_at = models.DateTimeField(null=True, blank=True, editable=False, db_index=True)
    # The origin of its next run, if that is only a further step of the turn that armed it.
    origin = models.UUIDField(null=True, blank=True, editable=False)
    # What its last run left for the next.
    handover = models.TextField(blank=True, editable=False)

    objects = RoutineQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name

    @property
    def lane(self) -> str:
        return self.pk.hex

    @cached_property
    def waiting_posts(self) -> int:
        """For a list, `with_waiting_posts` counts them all in one query."""
        return self.posts.waiting().count()

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def hook_url(self) -> str | None:
        return f"{public_url()}/api/v1/hooks/{self.pk}/{self.hook_token}/" if self.hook else None


class Run(Record):
    """What came of one slot."""

    class State(models.TextChoices):
        STARTED = "started"
        SKIPPED = "skipped"

    routine = models.ForeignKey(Routine, models.CASCADE, related_name="runs", db_index=False)
    slot = models.DateTimeField()
    state = models.CharField(max_length=8, choices=State)
    turn = models.OneToOneField(Turn, models.CASCADE, null=True, related_name="run")
    detail = models.TextField(blank=True, help_text="Why it was skipped.")
    # The owner has been told that this run is in the way of later slots.
    reported = models.BooleanField(default=False, editable=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["routine", "slot"], name="one_run_a_slot")]

    def __str__(self) -> str:
        return f"run {str(self.id)[:8]}"


class HookPostQuerySet(models.QuerySet["HookPost"]):
    def waiting(self) -> Self:
        return self.filter(run=None)


class HookPost(models.Model):
    """One accepted post. Ids give the order, since posts are stored under the owner's lock."""

    routine = models.ForeignKey(Routine, models.CASCADE, related_name="posts")
    # Emptied once its run has ended. The row stays, so that a redelivery is still recognised.
    text = models.TextField(blank=True)
    event = models.CharField(max_length=100, blank=True)
    # A digest of the sender's id for this delivery, if it gave one.
    key = models.CharField(max_length=64, blank=True)
    # Empty while it waits.
    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="posts")
    created_at = models.DateTimeField(default=timezone.now)

    objects = HookPostQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["routine", "key"], condition=~models.Q(key=""), name="one_post_a_delivery"
            )
        ]

    def __str__(self) -> str:
        return f"post {self.pk}"

    @property
    def quoted_text(self) -> str:
        return quoted(self.text or "(It has no body.)")

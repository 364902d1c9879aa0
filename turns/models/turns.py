import json
import uuid
from typing import Any, Self

from django.db import models
from django.db.models import Q
from django.utils import timezone

from turns.models.base import Record, askers_field, person_field
from turns.models.bots import Bot
from turns.models.channels import Channel
from turns.models.context import Context
from turns.models.kinds import CODE_KIND, COMMAND_KIND, TASK, Traits, traits_of
from turns.models.search import Searchable, TermsField


class Cause(models.TextChoices):
    MESSAGE = "message"
    ROUTINE = "routine"
    AGENT = "agent"
    SKILL = "skill"
    # A person allowed a host that the bot had been refused.
    APPROVAL = "approval"
    TASK = "task"
    TASK_COMPLETED = "task_completed"
    TASK_FAILED = "task_failed"
    UNDO = "undo"


class StopReason(models.TextChoices):
    FINISHED = "finished"
    CANCELLED = "cancelled"
    DEADLINE = "deadline"
    STUCK = "stuck"
    MODEL_UNAVAILABLE = "model_unavailable"
    BUDGET = "budget"
    ERROR = "error"


class TurnQuerySet(models.QuerySet["Turn"]):
    def with_people(self) -> Self:
        return self.select_related("started_by", "stopped_by")

    def shown(self) -> Self:
        return self.exclude(kind=CODE_KIND)

    def tasks(self) -> Self:
        return self.shown().exclude(parent=None)

    def unfinished(self) -> Self:
        return self.filter(state__in=["queued", "running", "waiting"])

    def top_level(self) -> Self:
        return self.filter(parent=None)

    def oldest_first(self) -> list["Turn"]:
        """For a few turns. Asked to sort them, SQLite would walk all that their bot ever had."""
        return sorted(self, key=lambda turn: turn.created_at)


class Turn(Searchable):
    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        WAITING = "waiting"
        DONE = "done"

    class Phase(models.TextChoices):
        THINK = "think"
        ACT = "act"

    bot = models.ForeignKey(Bot, models.CASCADE, related_name="turns", db_index=False)
    cause = models.CharField(max_length=16, choices=Cause)
    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="children")
    kind = models.CharField(max_length=20, blank=True, help_text="A child's kind.")
    # Where its bubbles go, if not to the bot's own thread.
    channel = models.ForeignKey(Channel, models.SET_NULL, null=True, related_name="turns")
    # Shared by all turns that descend from one owner's message or routine run.
    origin = models.UUIDField(default=uuid.uuid4)
    context = models.ForeignKey(Context, models.SET_NULL, null=True, related_name="+")
    # Top-level turns run one at a time in each lane: empty for the conversation, or a routine's id.
    lane = models.CharField(max_length=32, blank=True)
    # No person is waiting for it, so it waits out an outage, and its bubbles are sent as alerts.
    unattended = models.BooleanField(default=False)
    # The person whose request it works on, and the one who cancelled it or cleared its failure.
    started_by = person_field()
    stopped_by = person_field()
    askers = askers_field()

    state = models.CharField(max_length=8, choices=State, default=State.QUEUED)
    doing = models.CharField(max_length=200, blank=True)
    stop_reason = models.CharField(max_length=20, choices=StopReason, blank=True)
    detail = models.TextField(blank=True)
    # The last prose of a task or of a routine's run.
    report = models.TextField(blank=True)
    terms = TermsField(of=["report"])
    # It failed, and nobody has retried or dismissed it yet.
    in_inbox = models.BooleanField(default=False)
    cost_usd = models.DecimalField("cost ($)", max_digits=16, decimal_places=8, default=0)
    started_at = models.DateTimeField(null=True)
    waiting_since = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)

    # The step that comes next. A broker message for any other is stale, and does nothing.
    round = models.IntegerField(default=0)
    phase = models.CharField(max_length=5, choices=Phase, default=Phase.THINK)
    # When the sweep next sends that step to the workers. Empty while there is nothing to send.
    due_at = models.DateTimeField(null=True)
    leased = models.BooleanField(default=False)
    # Goes up whenever the turn changes hands. Each write by a worker checks it.
    epoch = models.IntegerField(default=0)
    # A random number for each write, by which a worker finds out whether its commit was stored.
    write_id = models.BigIntegerField(default=0)
    # When a worker was last known to be on the turn.
    alive_at = models.DateTimeField(null=True)
    strikes = models.IntegerField(default=0, help_text="For workers that died at this step.")

    allowed_seconds = models.FloatField()
    # Empty until the clock starts, or starts afresh.
    deadline_at = models.DateTimeField(null=True)
    retries = models.IntegerField(default=0, help_text="Model calls in a row that got no answer.")
    setbacks = models.IntegerField(default=0, help_text="Answers in a row that could not be used.")
    failing_since = models.DateTimeField(null=True)

    # Names of the tools that were offered when the turn opened.
    tools = models.JSONField(default=list)
    # Names of the tools that the owner allowed for the rest of the turn.
    granted = models.JSONField(default=list)
    # A person chose Allow this job, in this turn or in its parent.
    job_allowed = models.BooleanField(default=False)
    repeated_call = models.CharField(max_length=32, blank=True)
    repeats = models.IntegerField(default=0)
    # When the model last had a word from the owner.
    heard_at = models.DateTimeField(null=True)
    reminded = models.BooleanField(default=False)
    wake_failed = models.BooleanField(default=False)
    has_desktop = models.BooleanField(default=False)

    objects = TurnQuerySet.as_manager()

    # Only in memory. It spares a worker the query for each later call.
    has_snapshot = False

    CHANGING_FIELDS = "state", "doing", "stop_reason", "detail", "in_inbox"

    class Meta:
        # Nothing that a round writes is indexed, so PostgreSQL updates the row in place.
        indexes = [
            models.Index(fields=["bot", "created_at"]),
            models.Index(fields=["state", "bot"]),
            models.Index(fields=["bot"], condition=Q(in_inbox=True), name="failed_turns"),
            models.Index(
                fields=["bot", "ended_at"], condition=~Q(stop_reason="finished"), name="bad_endings"
            ),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["bot", "lane"],
                condition=Q(parent=None, state__in=["running", "waiting"]),
                name="one_active_turn_a_lane",
            )
        ]

    def __str__(self) -> str:
        return f"turn {str(self.id)[:8]}"

    @property
    def traits(self) -> Traits:
        return traits_of(self.kind)

    @property
    def is_task(self) -> bool:
        return self.traits is TASK

    @property
    def asks_a_model(self) -> bool:
        return self.kind != COMMAND_KIND

    @property
    def is_opened(self) -> bool:
        """Whether its first step has chosen its tools, and read what started it."""
        return bool(self.tools)

    @property
    def seconds_left(self) -> float:
        now = timezone.now()
        return max(((self.deadline_at or now) - now).total_seconds(), 0.001)

    def shown_calls(self) -> "models.QuerySet[Call]":
        """Its own calls, and those of its code agents."""
        agents = self.children.filter(kind=CODE_KIND).values_list("pk", flat=True)
        return Call.objects.filter(turn__in=[self.pk, *agents])


class Call(Record):
    """One use of a tool. `created_at` keeps the order of a reply's calls."""

    class State(models.TextChoices):
        PENDING = "pending"
        PARKED = "parked"
        STARTED = "started"
        WAITING = "waiting"
        DONE = "done"
        FAILED = "failed"

    turn = models.ForeignKey(Turn, models.CASCADE, related_name="calls", db_index=False)
    round = models.IntegerField()
    use_id = models.CharField(max_length=128)
    tool = models.CharField(max_length=128)
    # JSON text, for the reasons that an entry's content is.
    input = models.TextField()
    state = models.CharField(max_length=8, choices=State, default=State.PENDING)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    result = models.TextField(blank=True)
    # Ids of artifacts: the whole of a long result, and the picture that goes with a result.
    artifact = models.CharField(max_length=40, blank=True)
    picture = models.CharField(max_length=40, blank=True)
    # What it acts on in a page or on the desktop: `button "Pay" in the row "Invoice 7"`.
    element = models.TextField(blank=True)
    # The child that this call dispatched.
    child_id = models.UUIDField(null=True)
    # Its turn ended while its command ran, and the guest has yet to be told.
    abandoned = models.BooleanField(default=False)

    class Meta:
        indexes = [
            models.Index(fields=["turn", "round"]),
            models.Index(fields=["turn"], condition=Q(abandoned=True), name="abandoned_calls"),
        ]

    def __str__(self) -> str:
        return self.tool

    @property
    def arguments(self) -> dict[str, Any]:
        return dict(json.loads(self.input))

    @property
    def is_open(self) -> bool:
        return self.state not in (Call.State.DONE, Call.State.FAILED)

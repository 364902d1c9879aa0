"""Stored rules, and the trail of decisions."""

import uuid
from collections.abc import Iterator
from enum import StrEnum
from typing import Any

from django.conf import settings
from django.contrib.auth.models import Group, User
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q
from django.utils import timezone

from policy import catalog
from policy.catalog import Category
from policy.decide import Action, Effect, Tier
from policy.matching import check_pattern

MAX_MATCHED_ARGUMENTS = 16
MAX_APPROVERS = 5


def choices(*members: StrEnum) -> list[tuple[str, str]]:
    return [(member.value, member.value) for member in members]


class RuleQuerySet(models.QuerySet["Rule"]):
    def reaching(self, owner_id: int, bots: Q) -> "RuleQuerySet":
        """Rules on the given bots, and those that cover all the bots of their owner."""
        groups = User.groups.through.objects.filter(user_id=owner_id).values("group_id")
        wider = Q(user=None, group=None) | Q(user_id=owner_id) | Q(group_id__in=groups)
        return self.filter(bots | (Q(bot=None) & wider))

    def visible_to(self, user: User, bots: models.QuerySet[Any]) -> "RuleQuerySet":
        own = Q(bot__in=bots)
        if user.is_staff:
            return self.filter(own | Q(tier=Tier.ADMIN))
        return self.reaching(user.pk, own)


class Rule(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    tier = models.CharField(
        max_length=10, choices=choices(Tier.OWNER, Tier.ADMIN), default=Tier.OWNER.value
    )
    bot = models.ForeignKey("turns.Bot", models.CASCADE, "rules", null=True, blank=True)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, blank=True)
    group = models.ForeignKey(Group, models.CASCADE, null=True, blank=True)
    effect = models.CharField(max_length=10, choices=choices(*Effect))
    tool = models.CharField(max_length=128, blank=True)
    connector = models.CharField(max_length=64, blank=True)
    category = models.CharField(max_length=20, choices=choices(*Category), blank=True)
    match = models.JSONField(
        default=dict, blank=True, help_text='A glob for each argument: {"command": "git push *"}'
    )
    approvers = models.PositiveSmallIntegerField(
        default=1,
        validators=[MinValueValidator(1), MaxValueValidator(MAX_APPROVERS)],
        help_text="For ask: how many different people must allow the call.",
    )
    reason = models.CharField(
        max_length=500, blank=True, help_text="Given with the verdict, to the bot and in the trail."
    )
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    objects = RuleQuerySet.as_manager()

    class Meta:
        ordering = ["created_at"]
        constraints = [
            # With no bot it would reach every bot on the server.
            models.CheckConstraint(
                name="owners_rule_has_a_bot",
                condition=Q(tier=Tier.ADMIN.value) | Q(bot__isnull=False),
            )
        ]

    def __str__(self) -> str:
        return f"{self.effect} {self.subject} for {self.reach}"

    @property
    def subject(self) -> str:
        if self.tool:
            return self.tool
        return f"connector {self.connector}" if self.connector else f"category {self.category}"

    @property
    def match_text(self) -> str:
        return ", ".join(f"{argument}: {pattern}" for argument, pattern in self.match.items())

    @property
    def reach(self) -> str:
        if self.bot:
            return f"{self.bot.owner}'s bot {self.bot.name}"
        if self.user:
            return f"{self.user}'s bots"
        return f"group {self.group}" if self.group else "every bot"

    def clean(self) -> None:
        if self.match is None:
            self.match = {}
        faults = [*self._reach_faults(), *self._subject_faults(), *self._match_faults()]
        if (self.approvers or 1) > 1 and self.effect != Effect.ASK:
            faults.append(("approvers", "Only an ask rule can want several approvers."))
        if faults:
            raise ValidationError(dict(reversed(faults)))

    def _reach_faults(self) -> Iterator[tuple[str, str]]:
        given = [name for name in ("bot", "user", "group") if getattr(self, f"{name}_id")]
        if self.tier == Tier.OWNER and given != ["bot"]:
            yield (given or ["bot"])[-1], "An owner's rule is for one bot, and no user or group."
        elif len(given) > 1:
            yield given[-1], "Give one of bot, user and group, or none for every bot."

    def _subject_faults(self) -> Iterator[tuple[str, str]]:
        if sum(map(bool, (self.tool, self.connector, self.category))) != 1:
            yield "tool", "Name exactly one of tool, connector and category."
        if self.tool and not catalog.knows(self.tool):
            yield "tool", catalog.unknown_tool(self.tool)
        if self.connector and not catalog.CONNECTOR_NAME.fullmatch(self.connector):
            yield "connector", "This is not a connector's name."
        if self.effect != Effect.ALLOW:
            return
        if self.connector or self.category == Category.CONNECTOR:
            field = "connector" if self.connector else "category"
            yield field, "To allow a connected app's tool, name that tool: CONNECTOR__TOOL."
        if catalog.connector_of(self.tool) and not (self.bot_id or self.user_id):
            yield "tool", "Each owner names their own connectors: allow this for one user or bot."

    def _match_faults(self) -> Iterator[tuple[str, str]]:
        match: Any = self.match
        if not isinstance(match, dict) or len(match) > MAX_MATCHED_ARGUMENTS:
            yield "match", f"Give an object of up to {MAX_MATCHED_ARGUMENTS} arguments and globs."
            return
        if match and not self.tool:
            yield "match", "Only a rule for a tool can match arguments."
        for argument, pattern in match.items():
            if unknown := catalog.unknown_argument(self.tool, argument):
                yield "match", unknown
            try:
                check_pattern(argument, pattern)
            except ValueError as fault:
                yield "match", str(fault)


class Decision(models.Model):
    """One entry of the trail. It outlives its turn and its rule, and never holds arguments."""

    bot = models.ForeignKey("turns.Bot", models.CASCADE, "decisions", db_index=False)
    turn_id = models.UUIDField("turn")
    tool = models.CharField(max_length=128)
    verdict = models.CharField(max_length=10, choices=choices(*Action))
    tier = models.CharField(max_length=10, choices=choices(*Tier))
    reason = models.TextField()
    rule_id = models.UUIDField("rule", null=True, blank=True)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        indexes = [models.Index(fields=["bot", "created_at"])]

    def __str__(self) -> str:
        return f"{self.verdict} {self.tool}"

from typing import Any
from uuid import UUID

import django_filters
from django.contrib.auth.models import Group, User
from django.db.models import Q
from django.urls import path
from rest_framework import generics, serializers
from rest_framework.request import Request

from botsite.api.base import View
from botsite.api.fields import NameOrId
from policy.catalog import Category
from policy.decide import Tier
from policy.models import MAX_APPROVERS, Decision, Rule, RuleQuerySet
from policy.rules import require_author
from turns import access
from turns.actions import rules
from turns.models import Bot, Connector, Role

SUBJECTS = "tool", "connector", "category"


class Reached(NameOrId):
    """Only staff may name a user or a group in a rule."""

    def get_queryset(self) -> Any:
        known: Any = super().get_queryset()
        return known if self.context["request"].user.is_staff else known.none()

    def to_representation(self, value: Any) -> str:
        return str(value.pk)


class Reachable(serializers.PrimaryKeyRelatedField):
    """A bot or a connector: the caller's own, or for staff, anyone's."""

    def __init__(self, **options: Any) -> None:
        super().__init__(pk_field=serializers.UUIDField(), **options)

    def get_queryset(self) -> Any:
        user = self.context["request"].user
        everyones: Any = super().get_queryset()
        if user.is_staff:
            return everyones
        return access.bots_of(user) if everyones.model is Bot else everyones.filter(owner=user)


class RuleSerializer(serializers.ModelSerializer):
    optional: dict[str, Any] = {"required": False, "allow_null": True}

    bot = Reachable(queryset=Bot.objects.all(), **optional)
    user = Reached("username", queryset=User.objects.all(), **optional)
    group = Reached("name", queryset=Group.objects.all(), **optional)
    tool = serializers.CharField(max_length=128, allow_blank=True, **optional)
    connector = serializers.CharField(
        max_length=64, allow_blank=True, help_text="Its name or its id.", **optional
    )
    category = serializers.ChoiceField([*map(str, Category)], allow_blank=True, **optional)
    match = serializers.DictField(help_text="A glob for each argument.", **optional)
    approvers = serializers.IntegerField(
        min_value=1,
        max_value=MAX_APPROVERS,
        help_text="For ask: how many different people must allow the call.",
        **optional,
    )
    warning = serializers.SerializerMethodField(help_text="Set if its bot has too few of them.")

    class Meta:
        model = Rule
        fields = (
            *("id", "tier", "bot", "user", "group", "effect", *SUBJECTS),
            *("match", "approvers", "warning", "reason", "created_at"),
        )

    def get_warning(self, rule: Rule) -> str | None:
        return (
            access.shortfall(access.bots_under(rule, self.context["request"].user), rule.approvers)
            or None
        )

    def validate_approvers(self, approvers: int | None) -> int:
        return approvers or 1

    def validate_tier(self, tier: str) -> str:
        require_author(self.context["request"].user, tier)
        return tier

    def validate_connector(self, given: str | None) -> str | None:
        try:
            UUID(given or "")
        except ValueError:
            return given
        by_id = Reachable(queryset=Connector.objects.all())
        by_id.bind("connector", self)
        return str(by_id.to_internal_value(given).name)

    def validate(self, fields: dict[str, Any]) -> dict[str, Any]:
        user, bot = self.context["request"].user, fields.get("bot")
        tier = fields.get("tier", getattr(self.instance, "tier", Tier.OWNER))
        if bot and tier == Tier.OWNER and access.role_of(user, bot):
            access.require_role(user, bot, Role.OWNER)
        return fields | {name: fields[name] or "" for name in SUBJECTS if name in fields}

    def create(self, fields: dict[str, Any]) -> Rule:
        return rules.create_rule(**fields, by=self.context["request"].user)

    def update(self, rule: Rule, fields: dict[str, Any]) -> Rule:
        return rules.update_rule(rule, **fields, by=self.context["request"].user)


class RuleFilter(django_filters.FilterSet):
    bot = django_filters.UUIDFilter(method="reaching", help_text="The rules that reach this bot.")

    def reaching(self, visible: RuleQuerySet, name: str, bot_id: UUID) -> RuleQuerySet:
        user = self.request.user
        bots = Bot.objects.all() if user.is_staff else access.bots_of(user, Role.OWNER)
        bot = bots.filter(pk=bot_id).first()
        return visible.reaching(bot.owner_id, Q(bot=bot)) if bot else visible.none()


class DecisionSerializer(serializers.ModelSerializer):
    id = serializers.CharField()
    turn = serializers.UUIDField(source="turn_id")
    rule = serializers.UUIDField(source="rule_id", allow_null=True)

    class Meta:
        model = Decision
        fields = "id", "turn", "tool", "verdict", "tier", "reason", "rule", "created_at"


class RuleView(View):
    model = Rule
    serializer_class = RuleSerializer
    keeps_to_bots = True

    def visible(self) -> Any:
        return Rule.objects.visible_to(self.user, self.bots).select_related("user", "group", "bot")

    def check_object_permissions(self, request: Request, rule: Rule) -> None:
        if not (rule.tier == Tier.ADMIN and self.user.is_staff):
            super().check_object_permissions(request, rule)


class Rules(RuleView, generics.ListCreateAPIView):
    filterset_class = RuleFilter


class OneRule(RuleView, generics.RetrieveUpdateDestroyAPIView):
    def perform_destroy(self, rule: Rule) -> None:
        rules.delete_rule(rule, by=self.user)


class Decisions(View, generics.ListAPIView):
    model = Decision
    serializer_class = DecisionSerializer
    reads = Role.READER

    def visible(self) -> Any:
        return self.bot.decisions.all()


urlpatterns = [
    path("rules/", Rules.as_view()),
    path("rules/<uuid:pk>/", OneRule.as_view()),
    path("bots/<uuid:bot_id>/decisions/", Decisions.as_view()),
]

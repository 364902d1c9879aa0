from typing import Any
from uuid import UUID

import django_filters
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from botsite.api.base import View
from botsite.api.fields import ShortDict
from botsite.api.turns import BlankAsNull
from turns import access
from turns.actions.approvals import NOTE_CHARS, Choice, decide_approval
from turns.actions.parked import ParkedCall
from turns.models import Approval, Role


class ApprovalSerializer(serializers.ModelSerializer):
    tool = serializers.CharField()
    arguments = serializers.DictField()
    facts = serializers.DictField()
    elements = serializers.ListField(child=serializers.DictField())
    picture = BlankAsNull()
    decision = BlankAsNull()
    proposed_arguments = serializers.DictField(
        allow_null=True, help_text="What the bot asked for, if the approver edited it."
    )
    settled_by = serializers.ListField(
        source="usernames",
        child=serializers.CharField(),
        help_text="While it is pending, those who have allowed it so far.",
    )
    approvers = serializers.SerializerMethodField(help_text="How many people must allow it.")
    warning = serializers.SerializerMethodField(help_text="Set if the bot has too few of them.")
    obstacle = serializers.SerializerMethodField(
        help_text="Why a pending call would fail even if it were allowed."
    )
    job_hosts = serializers.SerializerMethodField(
        help_text="The hosts that the computer can reach, if `job` is worth offering."
    )

    class Meta:
        model = Approval
        fields = (
            *("id", "bot", "turn", "tool", "arguments", "reason", "facts", "ceiling", "state"),
            *("elements", "picture", "note", "created_at", "settled_at", "decision"),
            *("proposed_arguments", "obstacle", "job_hosts"),
            *("settled_by", "approvers", "revision", "warning"),
        )

    def to_representation(self, approval: Approval) -> dict[str, Any]:
        is_pending = approval.state == Approval.State.PENDING
        self.parked = ParkedCall(approval) if is_pending else None
        return super().to_representation(approval)

    def get_approvers(self, approval: Approval) -> int:
        return (self.parked or approval).approvers

    def get_warning(self, approval: Approval) -> str | None:
        return (self.parked.shortfall or None) if self.parked else None

    def get_obstacle(self, approval: Approval) -> str | None:
        return (self.parked.obstacle or None) if self.parked else None

    def get_job_hosts(self, approval: Approval) -> list[str] | None:
        return approval.bot.guest.egress if self.parked and self.parked.offers_job else None


class ApprovalFilter(django_filters.FilterSet):
    bot = django_filters.UUIDFilter()
    state = django_filters.ChoiceFilter(choices=Approval.State.choices)


class ChoiceSerializer(serializers.Serializer):
    decision = serializers.ChoiceField(Choice.values)
    note = serializers.CharField(max_length=NOTE_CHARS, required=False, allow_blank=True)
    match = ShortDict(child=serializers.CharField(), required=False, allow_null=True)
    arguments = ShortDict(
        required=False,
        allow_null=True,
        help_text="Run it with this `command` (shell), `content` (write) or `new` (edit) instead.",
    )
    revision = serializers.IntegerField(
        required=False, min_value=0, help_text="The one that you read. 409 if it has been edited."
    )


class ApprovalView(View):
    model = Approval
    serializer_class = ApprovalSerializer
    reads, writes, keeps_to_bots = Role.READER, Role.APPROVER, True

    def visible(self) -> Any:
        return access.approvals_of(self.user)


class Approvals(ApprovalView, generics.ListAPIView):
    filterset_class = ApprovalFilter


class OneApproval(ApprovalView, generics.RetrieveAPIView):
    pass


class Decide(ApprovalView):
    @extend_schema(request=ChoiceSerializer)
    def post(self, request: Request, pk: UUID) -> Response:
        decide_approval(self.get_object(), **self.body(ChoiceSerializer), by=self.user)
        return Response(ApprovalSerializer(self.get_object()).data)


urlpatterns = [
    path("approvals/", Approvals.as_view()),
    path("approvals/<uuid:pk>/", OneApproval.as_view()),
    path("approvals/<uuid:pk>/decide/", Decide.as_view()),
]

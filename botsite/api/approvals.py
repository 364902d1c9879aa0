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
from turns.actions.approvals import NOTE_CHARS, Choice, decide_approval
from turns.actions.parked import ParkedCall
from turns.models import Approval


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
        )

    def get_obstacle(self, approval: Approval) -> str | None:
        is_pending = approval.state == Approval.State.PENDING
        return (ParkedCall(approval).obstacle or None) if is_pending else None

    def get_job_hosts(self, approval: Approval) -> list[str] | None:
        is_offered = approval.state == Approval.State.PENDING and ParkedCall(approval).offers_job
        return approval.bot.guest.egress if is_offered else None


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


class ApprovalView(View):
    model = Approval
    serializer_class = ApprovalSerializer

    def visible(self) -> Any:
        return Approval.objects.owned_by(self.user)


class Approvals(ApprovalView, generics.ListAPIView):
    filterset_class = ApprovalFilter


class OneApproval(ApprovalView, generics.RetrieveAPIView):
    pass


class Decide(ApprovalView):
    @extend_schema(request=ChoiceSerializer)
    def post(self, request: Request, pk: UUID) -> Response:
        decide_approval(approval := self.get_object(), **self.body(ChoiceSerializer), by=self.user)
        return Response(ApprovalSerializer(approval).data)


urlpatterns = [
    path("approvals/", Approvals.as_view()),
    path("approvals/<uuid:pk>/", OneApproval.as_view()),
    path("approvals/<uuid:pk>/decide/", Decide.as_view()),
]

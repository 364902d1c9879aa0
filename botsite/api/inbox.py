from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from botsite.api.approvals import ApprovalSerializer
from botsite.api.base import View
from botsite.api.connectors import ConnectorSerializer
from botsite.api.egress import BlockedHostSerializer
from botsite.api.skills import SkillProposalSerializer
from botsite.api.thread import RowSerializer
from botsite.api.turns import TurnSerializer
from guests.models import BlockedHost
from turns.actions.inbox import KINDS, InboxItem, inbox_of
from turns.models import Approval, Connector, Role, Row, SkillProposal, Turn

SUBJECTS: dict[type, type[serializers.ModelSerializer]] = {
    Approval: ApprovalSerializer,
    Connector: ConnectorSerializer,
    Turn: TurnSerializer,
    Row: RowSerializer,
    BlockedHost: BlockedHostSerializer,
    SkillProposal: SkillProposalSerializer,
}


class InboxItemSerializer(serializers.Serializer):
    id = serializers.UUIDField(help_text="That of its subject.")
    kind = serializers.ChoiceField(KINDS)
    bot = serializers.UUIDField(source="bot.pk")
    bot_name = serializers.CharField(source="bot.name")
    text = serializers.CharField()
    created_at = serializers.DateTimeField()
    subject = serializers.SerializerMethodField()

    def get_subject(self, item: InboxItem) -> dict[str, Any]:
        return SUBJECTS[type(item.subject)](item.subject).data


class InboxSerializer(serializers.Serializer):
    next = serializers.URLField(allow_null=True)
    previous = serializers.URLField(allow_null=True)
    results = InboxItemSerializer(many=True)


class Inbox(View):
    reads, keeps_to_bots = Role.READER, True

    @extend_schema(responses=InboxSerializer)
    def get(self, request: Request) -> Response:
        """Everything that waits on the caller, as a list of one page."""
        items = inbox_of(self.user)
        if request.query_params.get("ordering") == "-created_at":
            items.reverse()
        return Response(InboxSerializer({"next": None, "previous": None, "results": items}).data)


urlpatterns = [path("inbox/", Inbox.as_view())]

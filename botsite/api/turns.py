from typing import Any
from uuid import UUID

from django.core.files.base import ContentFile
from django.http import StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from botsite.api.base import View
from botsite.downloads import download, open_stored
from turns import access
from turns.actions.bots import cancel_turn
from turns.actions.failures import dismiss_failure, retry_turn
from turns.context.artifacts import content_of
from turns.models import Activity, Artifact, Call, Role, Turn


class BlankAsNull(serializers.CharField):
    def __init__(self, **options: Any) -> None:
        super().__init__(**{"read_only": True, "allow_null": True, **options})

    def to_representation(self, value: str) -> Any:
        return value or None


class TurnSerializer(serializers.ModelSerializer):
    stop_reason = BlankAsNull()
    started_by = serializers.CharField(source="started_by.username", allow_null=True)
    stopped_by = serializers.CharField(source="stopped_by.username", allow_null=True)
    routine = serializers.SerializerMethodField(help_text="The routine whose run it belongs to.")

    class Meta:
        model = Turn
        fields = (
            *("id", "bot", "cause", "parent", "kind", "channel", "state", "doing", "stop_reason"),
            *("detail", "report", "cost_usd", "created_at", "started_at", "ended_at", "in_inbox"),
            *("routine", "started_by", "stopped_by"),
        )

    def get_routine(self, turn: Turn) -> str | None:
        return str(UUID(turn.lane)) if turn.lane else None


class CallSerializer(serializers.ModelSerializer):
    arguments = serializers.DictField()
    artifact = BlankAsNull()
    picture = BlankAsNull()

    class Meta:
        model = Call
        fields = (
            *("id", "tool", "arguments", "state", "result", "artifact", "picture", "element"),
            *("created_at", "started_at", "finished_at"),
        )


class ActivitySerializer(serializers.ModelSerializer):
    class Meta:
        model = Activity
        fields = "id", "bot", "kind", "detail", "turn", "created_at"


class TurnView(View):
    model = Turn
    serializer_class = TurnSerializer
    reads, writes, keeps_to_bots = Role.READER, Role.MEMBER, True

    def visible(self) -> Any:
        return access.turns_of(self.user).with_people()


class Turns(TurnView, generics.ListAPIView):
    filterset_fields = ["state"]

    def visible(self) -> Any:
        return super().visible().filter(bot=self.bot)


class OneTurn(TurnView, generics.RetrieveAPIView):
    pass


class Cancel(TurnView):
    @extend_schema(request=None)
    def post(self, request: Request, pk: UUID) -> Response:
        cancel_turn(turn := self.get_object(), by=self.user)
        return Response(TurnSerializer(turn).data)


class RetriedSerializer(serializers.Serializer):
    turn = serializers.UUIDField(source="pk")


class Retry(TurnView):
    @extend_schema(request=None, responses={202: RetriedSerializer})
    def post(self, request: Request, pk: UUID) -> Response:
        """Start a turn that takes up the work of this failed one."""
        retry = retry_turn(self.get_object(), by=self.user)
        return Response(RetriedSerializer(retry).data, status=202)


class DismissFailure(TurnView):
    @extend_schema(request=None)
    def post(self, request: Request, pk: UUID) -> Response:
        """Take this failed turn out of the inbox."""
        dismiss_failure(turn := self.get_object(), by=self.user)
        return Response(TurnSerializer(turn).data)


class Calls(View, generics.ListAPIView):
    model = Call
    serializer_class = CallSerializer
    reads, keeps_to_bots = Role.READER, True

    def visible(self) -> Any:
        return self.find(access.turns_of(self.user)).shown_calls()


class Feed(View, generics.ListAPIView):
    model = Activity
    serializer_class = ActivitySerializer
    reads = Role.READER

    def visible(self) -> Any:
        return access.activity_of(self.user).filter(bot=self.bot)


class OneArtifact(View):
    reads, keeps_to_bots = Role.READER, True

    @extend_schema(responses={(200, "*/*"): OpenApiTypes.BINARY})
    def get(self, request: Request, id: str) -> StreamingHttpResponse:
        artifact = get_object_or_404(Artifact.objects.filter(bot__in=self.bots), pk=id)
        file = open_stored(artifact.file) if artifact.file else ContentFile(content_of(artifact))
        return download(file, artifact.id, file.size, artifact.media_type)


urlpatterns = [
    path("bots/<uuid:bot_id>/turns/", Turns.as_view()),
    path("bots/<uuid:bot_id>/activity/", Feed.as_view()),
    path("turns/<uuid:pk>/", OneTurn.as_view()),
    path("turns/<uuid:pk>/cancel/", Cancel.as_view()),
    path("turns/<uuid:pk>/retry/", Retry.as_view()),
    path("turns/<uuid:pk>/dismiss/", DismissFailure.as_view()),
    path("turns/<uuid:pk>/calls/", Calls.as_view()),
    path("artifacts/<slug:id>/", OneArtifact.as_view(), name="artifact"),
]

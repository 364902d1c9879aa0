from typing import Any
from uuid import UUID

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from botsite.api.base import View
from botsite.api.fields import Owned
from botsite.api.thread import KEY_HEADER, Thread, idempotency_key
from turns import access
from turns.actions.channels import create_channel, delete_channel, send_to_channel, update_channel
from turns.actions.thread import MESSAGE_CHARS
from turns.models import Bot, Channel, Role


class ChannelSerializer(serializers.ModelSerializer):
    members = Owned(queryset=Bot.objects.all(), many=True)

    class Meta:
        model = Channel
        fields = "id", "name", "members", "created_at"

    def create(self, fields: dict[str, Any]) -> Channel:
        return create_channel(self.context["request"].user, **fields)

    def update(self, channel: Channel, fields: dict[str, Any]) -> Channel:
        update_channel(channel, **fields, by=self.context["request"].user)
        return channel


class ChannelView(View):
    model = Channel
    serializer_class = ChannelSerializer

    def visible(self) -> Any:
        return access.channels_of(self.user).prefetch_related("members")


class Channels(ChannelView, generics.ListCreateAPIView):
    pass


class OneChannel(ChannelView, generics.RetrieveUpdateDestroyAPIView):
    def perform_destroy(self, channel: Channel) -> None:
        delete_channel(channel, by=self.user)


class ChannelThread(Thread):
    def visible(self) -> Any:
        channel = self.find(access.channels_of(self.user))
        return channel.rows.for_clients()


class ChannelMessageSerializer(serializers.Serializer):
    text = serializers.CharField(max_length=MESSAGE_CHARS, trim_whitespace=False)


class AddressedSerializer(serializers.Serializer):
    row = serializers.UUIDField()
    turn = serializers.UUIDField(allow_null=True, help_text="The first of `turns`.")
    turns = serializers.ListField(child=serializers.UUIDField(), help_text="One for each @name.")


class ChannelMessages(ChannelView):
    writes = Role.MEMBER

    @extend_schema(
        request=ChannelMessageSerializer,
        responses={202: AddressedSerializer},
        parameters=[KEY_HEADER],
    )
    def post(self, request: Request, pk: UUID) -> Response:
        channel, text = self.get_object(), self.body(ChannelMessageSerializer)["text"]
        row = send_to_channel(channel, text, idempotency_key(request), by=self.user)
        turns = row.first_turn_ids
        accepted = {"row": row.pk, "turn": next(iter(turns), None), "turns": turns}
        return Response(AddressedSerializer(accepted).data, status=202)


urlpatterns = [
    path("channels/", Channels.as_view()),
    path("channels/<uuid:pk>/", OneChannel.as_view()),
    path("channels/<uuid:pk>/thread/", ChannelThread.as_view()),
    path("channels/<uuid:pk>/messages/", ChannelMessages.as_view()),
]

from typing import Any
from uuid import UUID

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from botsite.api.base import View
from turns.actions.memory import forget, remember, revise
from turns.models import Memory


class MemorySerializer(serializers.ModelSerializer):
    expires_at = serializers.DateTimeField(read_only=True, allow_null=True)

    class Meta:
        model = Memory
        fields = "id", "tier", "text", "created_at", "expires_at"


class MemoryView(View):
    model = Memory
    serializer_class = MemorySerializer

    def visible(self) -> Any:
        return self.bot.memory.live()


class Entries(MemoryView, generics.ListAPIView):
    filterset_fields = ["tier"]

    @extend_schema(responses={200: MemorySerializer, 201: MemorySerializer})
    def post(self, request: Request, bot_id: UUID) -> Response:
        """A duplicate gets 200, with the entry that it repeats."""
        entry, is_new = remember(self.bot, **self.body(MemorySerializer), by=self.user)
        return Response(MemorySerializer(entry).data, status=201 if is_new else 200)


class OneEntry(MemoryView, generics.RetrieveUpdateDestroyAPIView):
    def perform_update(self, serializer: Any) -> None:
        revise(serializer.instance, **serializer.validated_data, by=self.user)

    def perform_destroy(self, entry: Memory) -> None:
        forget(entry, by=self.user)


urlpatterns = [
    path("bots/<uuid:bot_id>/memory/", Entries.as_view()),
    path("bots/<uuid:bot_id>/memory/<uuid:pk>/", OneEntry.as_view()),
]

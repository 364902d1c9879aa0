from typing import Any
from uuid import UUID

import django_filters
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from botsite.api.base import View
from guests.models import BlockedHost, EgressPreset
from turns.actions.hosts import allow_blocked_host, dismiss_blocked_host
from turns.models import Role


class PresetSerializer(serializers.ModelSerializer):
    hosts = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = EgressPreset
        fields = "id", "name", "hosts"


class Presets(View, generics.ListAPIView):
    model = EgressPreset
    serializer_class = PresetSerializer

    def visible(self) -> Any:
        return EgressPreset.objects.all()


class BlockedHostSerializer(serializers.ModelSerializer):
    bot = serializers.UUIDField(source="guest.bot.id")

    class Meta:
        model = BlockedHost
        fields = "id", "bot", "host", "created_at", "refused_at"


class BlockedHostFilter(django_filters.FilterSet):
    bot = django_filters.UUIDFilter("guest__bot")


class BlockedHostView(View):
    model = BlockedHost
    serializer_class = BlockedHostSerializer
    reads, writes, keeps_to_bots = Role.READER, Role.APPROVER, True

    def visible(self) -> Any:
        mine = BlockedHost.objects.open().filter(guest__bot__in=self.bots)
        return mine.select_related("guest__bot")

    def check_object_permissions(self, request: Request, blocked: BlockedHost) -> None:
        self.permit(blocked.guest.bot)


class BlockedHosts(BlockedHostView, generics.ListAPIView):
    filterset_class = BlockedHostFilter


class Allow(BlockedHostView):
    @extend_schema(request=None)
    def post(self, request: Request, pk: UUID) -> Response:
        blocked = self.get_object()
        allow_blocked_host(blocked, by=self.user)
        return Response(BlockedHostSerializer(blocked).data)


class Dismiss(BlockedHostView):
    @extend_schema(request=None)
    def post(self, request: Request, pk: UUID) -> Response:
        dismiss_blocked_host(blocked := self.get_object(), by=self.user)
        return Response(BlockedHostSerializer(blocked).data)


urlpatterns = [
    path("egress-presets/", Presets.as_view()),
    path("blocked-hosts/", BlockedHosts.as_view()),
    path("blocked-hosts/<uuid:pk>/allow/", Allow.as_view()),
    path("blocked-hosts/<uuid:pk>/dismiss/", Dismiss.as_view()),
]

from typing import Any
from uuid import UUID

import django_filters
from django.http import HttpResponse
from django.urls import path
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from botsite.api.base import View
from botsite.api.framework import JSONRenderer
from turns import access
from turns.actions.spending import COUNTS, usage_csv
from turns.llm.metering import NO_BOT
from turns.models import Usage


class UsageSerializer(serializers.ModelSerializer):
    user = serializers.CharField(source="owner.username")
    bot = serializers.SerializerMethodField()

    class Meta:
        model = Usage
        fields = "day", "user", "bot", "bot_name", "model", *COUNTS, "cost_usd", "estimated_calls"

    def get_bot(self, usage: Usage) -> UUID | None:
        return None if usage.bot_id == NO_BOT else usage.bot_id


class UsageFilter(django_filters.FilterSet):
    bot = django_filters.UUIDFilter("bot_id")
    user = django_filters.CharFilter("owner__username")
    model = django_filters.CharFilter()
    since = django_filters.DateFilter("day", "gte")
    until = django_filters.DateFilter("day", "lte")


class CsvOffered(JSONRenderer):
    """Lets a client ask for CSV. The view writes it, since a sheet is not paged."""

    media_type = "text/csv"
    format = "csv"


class UsageList(View, generics.ListAPIView):
    model = Usage
    serializer_class = UsageSerializer
    filterset_class = UsageFilter
    keeps_to_bots = True
    renderer_classes = JSONRenderer, CsvOffered

    def visible(self) -> Any:
        usage, only = Usage.objects.visible_to(self.user), access.limits_of(self.user).bots
        usage = usage if only is None else usage.filter(bot_id__in=only)
        return usage.select_related("owner").order_by("day", "pk")

    def list(self, request: Request, *arguments: Any, **options: Any) -> Any:
        if not isinstance(request.accepted_renderer, CsvOffered):
            return super().list(request)
        return HttpResponse(
            usage_csv(self.filter_queryset(self.visible()).iterator()),
            content_type="text/csv; charset=utf-8",
            headers={"Content-Disposition": 'attachment; filename="usage.csv"'},
        )

    def handle_exception(self, exc: Exception) -> Response:
        response = super().handle_exception(exc)
        response.content_type = JSONRenderer.media_type
        return response


urlpatterns = [path("usage/", UsageList.as_view())]

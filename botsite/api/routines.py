from datetime import datetime
from typing import Any
from uuid import UUID

import django_filters
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from botsite.api.base import View
from botsite.api.fields import OwnBot
from turns import access
from turns.models import Bot, Routine, Run
from turns.routines import schedule
from turns.routines.changes import create_routine, delete_routine, replace_hook_url, update_routine
from turns.routines.runs import run_now


class RoutineTime(serializers.DateTimeField):
    """A time as it was given. With no offset, it is read on the routine's clock."""

    default_error_messages = {"invalid": "Give a date and a time, in the format 2031-01-15T10:00."}

    def enforce_timezone(self, value: datetime) -> datetime:
        return value


class RoutineSerializer(serializers.ModelSerializer):
    bot = OwnBot(queryset=Bot.objects.all())
    cron = serializers.CharField(max_length=200, required=False, allow_blank=True, allow_null=True)
    at = RoutineTime(required=False, allow_null=True)
    timezone = serializers.CharField(max_length=64, required=False)
    hook_url = serializers.SerializerMethodField(help_text="Null for a token that cannot manage.")
    hook_secret = serializers.CharField(
        write_only=True, required=False, allow_blank=True, max_length=500
    )
    hook_is_signed = serializers.SerializerMethodField()
    waiting_posts = serializers.IntegerField(read_only=True)
    schedule = serializers.SerializerMethodField()

    class Meta:
        model = Routine
        fields = (
            *("id", "bot", "name", "instruction", "cron", "at", "hook", "timezone", "minutes"),
            *("wait_limit_minutes", "paused", "next_run_at", "hook_url", "schedule", "created_at"),
            *("hook_secret", "hook_is_signed", "waiting_posts"),
        )

    def get_hook_url(self, routine: Routine) -> str | None:
        scopes = access.limits_of(self.context["request"].user).scopes
        return routine.hook_url if access.Scope.MANAGE in scopes else None

    def get_hook_is_signed(self, routine: Routine) -> bool:
        return bool(routine.hook_secret)

    def get_schedule(self, routine: Routine) -> str:
        return schedule.in_words(routine)

    def create(self, fields: dict[str, Any]) -> Routine:
        return create_routine(**fields, by=self.context["request"].user)

    def update(self, routine: Routine, fields: dict[str, Any]) -> Routine:
        update_routine(routine, **fields, by=self.context["request"].user)
        return routine


class RunSerializer(serializers.ModelSerializer):
    class Meta:
        model = Run
        fields = "id", "slot", "turn", "state", "detail", "created_at"


class RoutineFilter(django_filters.FilterSet):
    bot = django_filters.UUIDFilter()


class RoutineView(View):
    model = Routine
    serializer_class = RoutineSerializer
    keeps_to_bots = True

    def visible(self) -> Any:
        return Routine.objects.filter(bot__in=self.bots)


class Routines(RoutineView, generics.ListCreateAPIView):
    filterset_class = RoutineFilter

    def visible(self) -> Any:
        return super().visible().with_waiting_posts()


class OneRoutine(RoutineView, generics.RetrieveUpdateDestroyAPIView):
    def perform_destroy(self, routine: Routine) -> None:
        delete_routine(routine, by=self.user)


class RunNow(RoutineView):
    @extend_schema(request=None, responses={202: RunSerializer})
    def post(self, request: Request, pk: UUID) -> Response:
        return Response(RunSerializer(run_now(self.get_object(), by=self.user)).data, status=202)


class NewHookUrl(RoutineView):
    @extend_schema(request=None)
    def post(self, request: Request, pk: UUID) -> Response:
        """Give the hook a new URL. The old one stops working at once."""
        replace_hook_url(routine := self.get_object(), by=self.user)
        return Response(self.get_serializer(routine).data)


class Runs(View, generics.ListAPIView):
    model = Run
    serializer_class = RunSerializer
    keeps_to_bots = True

    def visible(self) -> Any:
        return self.find(Routine.objects.filter(bot__in=self.bots)).runs.all()


class WindowSerializer(serializers.Serializer):
    after = RoutineTime(required=False)
    count = serializers.IntegerField(required=False, min_value=1, max_value=1000)


class TimesSerializer(serializers.Serializer):
    times = serializers.ListField(child=serializers.DateTimeField())


class Upcoming(RoutineView):
    @extend_schema(parameters=[WindowSerializer], responses=TimesSerializer)
    def get(self, request: Request, pk: UUID) -> Response:
        routine, window = self.get_object(), WindowSerializer(data=request.query_params)
        window.is_valid(raise_exception=True)
        times = schedule.upcoming(routine, **window.validated_data)
        return Response(TimesSerializer({"times": times}).data)


urlpatterns = [
    path("routines/", Routines.as_view()),
    path("routines/<uuid:pk>/", OneRoutine.as_view()),
    path("routines/<uuid:pk>/run/", RunNow.as_view()),
    path("routines/<uuid:pk>/new-hook-url/", NewHookUrl.as_view()),
    path("routines/<uuid:pk>/runs/", Runs.as_view()),
    path("routines/<uuid:pk>/upcoming/", Upcoming.as_view()),
]

"""The one route that takes no API token: its URL is the secret."""

from functools import cached_property
from typing import Any, Literal
from uuid import UUID

from django.http import Http404
from django.urls import path
from django.utils.crypto import constant_time_compare
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import exceptions, serializers, throttling
from rest_framework.request import Request
from rest_framework.response import Response

from botsite.api.base import View
from turns.models import HookPost, Routine
from turns.routines import senders
from turns.routines.hooks import TooManyPosts, accept_post

RETRY_AFTER_SECONDS = 60


class HookReplySerializer(serializers.Serializer):
    """The run that has the post. While the post waits for one, `id` and `turn` are null."""

    id = serializers.UUIDField(source="run_id", allow_null=True)
    slot = serializers.DateTimeField(source="created_at")
    turn = serializers.UUIDField(source="run.turn_id", allow_null=True)
    state = serializers.SerializerMethodField()

    def get_state(self, post: HookPost) -> Literal["started", "queued"]:
        return "started" if post.run_id else "queued"


class HookThrottle(throttling.UserRateThrottle):
    """Each hook has a user's rate, apart from its owner's, whom a flood must not lock out."""

    def get_cache_key(self, request: Request, view: Any) -> str:
        return f"throttle_hook_{view.routine.pk}"


class Hook(View):
    authentication_classes = ()
    permission_classes = ()
    throttle_classes = (HookThrottle,)

    @cached_property
    def routine(self) -> Routine:
        hooks = Routine.objects.filter(hook=True, bot__owner__is_active=True)
        routine = hooks.filter(pk=self.kwargs["pk"]).first()
        if routine is None or not constant_time_compare(routine.hook_token, self.kwargs["token"]):
            raise Http404("There is no such hook.")
        return routine

    @extend_schema(request={"*/*": OpenApiTypes.BINARY}, responses={202: HookReplySerializer})
    def post(self, request: Request, pk: UUID, token: str) -> Response:
        routine, headers, body = self.routine, request.headers, request.read()
        if routine.hook_secret and not senders.is_signed(headers, body, routine.hook_secret):
            raise exceptions.PermissionDenied("This post has no valid signature.")
        text = body.decode("utf-8-sig", errors="replace")
        try:
            post = accept_post(
                routine, text, senders.event_of(headers), senders.delivery_id_of(headers)
            )
        except TooManyPosts as error:
            raise exceptions.Throttled(RETRY_AFTER_SECONDS, str(error)) from None
        return Response(HookReplySerializer(post).data, status=202)


urlpatterns = [path("hooks/<uuid:pk>/<slug:token>/", Hook.as_view())]

"""Server-sent events."""

import json
from collections.abc import AsyncIterator, Iterator
from typing import Any
from uuid import UUID

from django.db import Error, connection
from django.http import StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.utils.encoders import JSONEncoder

from botsite import listening
from botsite.api.approvals import ApprovalSerializer
from botsite.api.base import View
from botsite.api.thread import RowSerializer
from botsite.api.turns import ActivitySerializer, TurnSerializer
from turns.models import Account, Activity, Approval, Bot, Event, Row, Turn

BATCH_EVENTS = 200
KEEPALIVE_SECONDS = 10
SUBJECTS: dict[str, tuple[Any, type[serializers.ModelSerializer]]] = {
    "row": (Row.objects.prefetch_related("files"), RowSerializer),
    "turn": (Turn.objects.all(), TurnSerializer),
    "approval": (Approval.objects.select_related("call"), ApprovalSerializer),
    "activity": (Activity.objects.all(), ActivitySerializer),
}


class PositionSerializer(serializers.Serializer):
    bot = serializers.UUIDField(required=False)
    after = serializers.IntegerField(
        required=False,
        min_value=0,
        max_value=2**62,
        help_text="Like `Last-Event-ID`, which outranks it, for a browser's first connection.",
    )


class Events(View):
    @extend_schema(
        parameters=[
            PositionSerializer,
            OpenApiParameter("Last-Event-ID", int, OpenApiParameter.HEADER),
        ],
        responses={(200, "text/event-stream"): OpenApiTypes.STR},
    )
    def get(self, request: Request) -> StreamingHttpResponse:
        given = request.query_params.dict()
        if resumed := request.headers.get("Last-Event-ID"):
            given["after"] = resumed
        query = PositionSerializer(data=given)
        query.is_valid(raise_exception=True)
        if bot_id := query.validated_data.get("bot"):
            get_object_or_404(Bot.objects.owned_by(self.user), pk=bot_id)
        newest = Account.objects.get(pk=self.user.pk).last_event
        # An id from the future is one from before a restore.
        after = min(query.validated_data.get("after", newest), newest)
        connection.close()
        return StreamingHttpResponse(
            _stream(listening.Listener.of(request), bot_id, after),
            content_type="text/event-stream",
            headers={"Cache-Control": "no-cache", "X-Accel-Buffering": "no"},
        )


async def _stream(
    listener: listening.Listener, bot_id: UUID | None, after: int
) -> AsyncIterator[str]:
    # With an id from the start, a browser that reconnects before any event misses nothing.
    yield f"retry: 1000\nid: {after}\n\n"
    try:
        while True:
            newest = await listening.newest_event(listener.user_id, after, KEEPALIVE_SECONDS)
            # After the wait, so that nothing that happened since a sign-out is sent.
            if not await listening.in_thread(listener.is_welcome):
                return
            upto = min(newest, after + BATCH_EVENTS)
            frames = await listening.in_thread(_frames, listener.user_id, bot_id, after, upto)
            yield frames or ": keepalive\n\n"
            after = upto
    except Error:
        return  # The client comes back with its last id.


def _frames(owner_id: int, bot_id: UUID | None, after: int, upto: int) -> str:
    events = Event.objects.filter(owner_id=owner_id, number__gt=after, number__lte=upto)
    wanted = events.filter(bot_id=bot_id) if bot_id else events
    return "".join(
        f"id: {event.number}\nevent: {event.kind}\ndata: {json.dumps(data, cls=JSONEncoder)}\n\n"
        for event, data in _with_data(list(wanted.order_by("number")))
    )


def _with_data(events: list[Event]) -> Iterator[tuple[Event, Any]]:
    subjects = {
        kind: queryset.in_bulk([event.subject_id for event in events if event.kind == kind])
        for kind, (queryset, _) in SUBJECTS.items()
    }
    for event in events:
        if subject := subjects[event.kind].get(event.subject_id):
            vars(subject).update(event.snapshot)
            yield event, SUBJECTS[event.kind][1](subject).data


urlpatterns = [path("events/", Events.as_view(), name="events")]

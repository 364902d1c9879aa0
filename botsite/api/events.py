"""Server-sent events."""

import json
from collections.abc import AsyncIterator, Iterator
from typing import Any
from uuid import UUID

from django.contrib.auth.models import User
from django.db import Error, connection
from django.db.models import Min
from django.http import StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path
from django.utils import timezone
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.utils.encoders import JSONEncoder

from botsite import listening, positions
from botsite.api.approvals import ApprovalSerializer
from botsite.api.base import View
from botsite.api.thread import RowSerializer
from botsite.api.turns import ActivitySerializer, TurnSerializer
from turns import access
from turns.models import Event, Role

BATCH_EVENTS = 200
KEEPALIVE_SECONDS = 10
# For each kind of event: what of that kind a user may see, and how it is shown.
SUBJECTS: dict[str, tuple[Any, type[serializers.ModelSerializer]]] = {
    "row": (lambda user: access.rows_of(user).for_clients(), RowSerializer),
    "turn": (lambda user: access.turns_of(user).with_people(), TurnSerializer),
    "approval": (access.approvals_of, ApprovalSerializer),
    "activity": (access.activity_of, ActivitySerializer),
}


class PositionSerializer(serializers.Serializer):
    bot = serializers.UUIDField(required=False)
    after = serializers.RegexField(
        positions.SPELLING,
        required=False,
        max_length=20_000,
        error_messages={"invalid": "Give an event's id."},
        help_text="Like `Last-Event-ID`, which outranks it, for a browser's first connection.",
    )


class Events(View):
    reads, keeps_to_bots = Role.READER, True

    @extend_schema(
        parameters=[
            PositionSerializer,
            OpenApiParameter("Last-Event-ID", str, OpenApiParameter.HEADER),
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
            get_object_or_404(self.bots, pk=bot_id)
        feed = Feed(request, bot_id, query.validated_data.get("after"))
        connection.close()
        return StreamingHttpResponse(
            _stream(feed),
            content_type="text/event-stream",
            headers={"Cache-Control": "no-cache", "X-Accel-Buffering": "no"},
        )


class Feed:
    """The events that one listener may see, by the roles that they have as each is read."""

    def __init__(self, request: Any, bot_id: UUID | None, after: str | None) -> None:
        self.listener, self.bot_id = listening.Listener.of(request), bot_id
        self.read_at = timezone.now()
        self.shared = self._shared_with(request.user)
        resumed = positions.parse(after, request.user.pk) if after else {}
        # An id from the future is one from before a restore.
        self.position = {
            owner: min(resumed.get(owner, newest), newest)
            for owner, newest in positions.newest(request.user).items()
        }

    @property
    def id(self) -> str:
        return positions.spell(self.position, self.listener.user_id)

    def read(self) -> str | None:
        """Return what is new, or None if the listener is signed out or has lost a bot."""
        now, user = timezone.now(), self.listener.person()
        if user is None or not self.shared <= (shared := self._shared_with(user)):
            return None
        newest = positions.newest(user)
        self.position = {
            owner: self.position[owner] if owner in self.position else self._start_of(owner, last)
            for owner, last in newest.items()
        }
        self.shared, self.read_at = shared, now
        return "".join(frame for log in newest.items() for frame in self._frames(user, *log))

    def _shared_with(self, user: User) -> set[UUID]:
        """The bots whose loss ends the stream. Deleting one of their own does not."""
        bots = access.bots_of(user)
        bots = bots.filter(pk=self.bot_id) if self.bot_id else bots.exclude(owner=user)
        return set(bots.values_list("pk", flat=True))

    def _start_of(self, owner_id: int, newest: int) -> int:
        """A bot of this owner's was shared since the last read."""
        since = Event.objects.filter(owner_id=owner_id, created_at__gte=self.read_at)
        return int(since.aggregate(first=Min("number", default=newest + 1))["first"]) - 1

    def _frames(self, user: User, owner_id: int, newest: int) -> Iterator[str]:
        after = self.position[owner_id]
        if (upto := min(newest, after + BATCH_EVENTS)) <= after:
            return
        events = Event.objects.filter(owner_id=owner_id, number__gt=after, number__lte=upto)
        wanted = events.filter(bot_id=self.bot_id) if self.bot_id else events
        for event, data in _with_data(user, list(wanted.order_by("number"))):
            self.position[owner_id] = event.number
            text = json.dumps(data, cls=JSONEncoder)
            yield f"id: {self.id}\nevent: {event.kind}\ndata: {text}\n\n"
        self.position[owner_id] = upto
        # A skipped number in their own log means that they have gained a bot, or lost one.
        if self.listener.session and owner_id == user.pk and events.count() < upto - after:
            yield f"id: {self.id}\nevent: bots\ndata: {{}}\n\n"


async def _stream(feed: Feed) -> AsyncIterator[str]:
    # With an id from the start, a browser that reconnects before any event misses nothing.
    yield f"retry: 1000\nid: {feed.id}\n\n"
    try:
        while True:
            await listening.wait_past(feed.position, feed.listener.user_id, KEEPALIVE_SECONDS)
            if (frames := await listening.in_thread(feed.read)) is None:
                return
            yield frames or ": keepalive\n\n"
    except Error:
        return  # The client comes back with its last id.


def _with_data(user: User, events: list[Event]) -> Iterator[tuple[Event, Any]]:
    subjects = {
        kind: SUBJECTS[kind][0](user).in_bulk(
            [one.subject_id for one in events if one.kind == kind]
        )
        for kind in {event.kind for event in events}
    }
    for event in events:
        if subject := subjects[event.kind].get(event.subject_id):
            vars(subject).update(event.snapshot)
            yield event, SUBJECTS[event.kind][1](subject).data


urlpatterns = [path("events/", Events.as_view(), name="events")]

import posixpath
from contextlib import ExitStack, nullcontext
from tempfile import TemporaryFile
from typing import IO, cast
from uuid import UUID

from django.http import HttpResponseBase
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from botsite.api.base import View
from botsite.downloads import download
from guests import change_sets, files, lifecycle
from guests.errors import NO_COMPUTER
from guests.models import Guest
from turns import access
from turns.actions.attachments import MAX_BYTES
from turns.actions.bots import recreate_computer, set_status
from turns.base.errors import Conflict
from turns.models import Bot, Role

BYTES = "application/octet-stream"
OUTSIDE_HOME = "/tmp/", "/dev/shm/"
ONLY_NEW = OpenApiParameter(
    "If-None-Match",
    str,
    OpenApiParameter.HEADER,
    description="With `*`, a file that exists is kept, and the answer is 412.",
)


class ComputerSerializer(serializers.ModelSerializer):
    has_desktop = serializers.BooleanField()

    class Meta:
        model = Guest
        fields = "provider", "state", "controller", "error", "has_desktop", "excess_mb"


class Computer(View):
    reads = Role.READER

    @extend_schema(responses=ComputerSerializer)
    def get(self, request: Request, bot_id: UUID) -> Response:
        return Response(ComputerSerializer(self.bot.guest).data)


class Order(View):
    def give(self) -> None:
        raise NotImplementedError

    @extend_schema(request=None, responses={202: ComputerSerializer})
    def post(self, request: Request, bot_id: UUID) -> Response:
        if not self.bot.guest.has_computer:
            raise Conflict(NO_COMPUTER)
        self.give()
        return Response(ComputerSerializer(self.bot.guest).data, status=202)


class Wake(Order):
    writes = Role.APPROVER

    def give(self) -> None:
        set_status(self.bot, Bot.Status.AWAKE, by=self.user)


class Hibernate(Order):
    def give(self) -> None:
        set_status(self.bot, Bot.Status.HIBERNATING, by=self.user)


class Recreate(Order):
    """Removes every file of a sandbox, and starts it afresh."""

    def give(self) -> None:
        recreate_computer(self.bot, by=self.user)


class FilePathSerializer(serializers.Serializer):
    path = serializers.CharField(max_length=files.PATH_CHARS, trim_whitespace=False)


class AnyPathSerializer(serializers.Serializer):
    path = serializers.CharField(
        max_length=files.PATH_CHARS, trim_whitespace=False, allow_blank=True, default=""
    )


class EntrySerializer(serializers.Serializer):
    name = serializers.CharField()
    is_folder = serializers.BooleanField()
    size = serializers.IntegerField()
    modified = serializers.DateTimeField()


class ListingSerializer(serializers.Serializer):
    entries = EntrySerializer(many=True)


class TakingOver(View):
    """Under a rule that wants several approvers, it is for the owner alone."""

    writes = Role.APPROVER

    def permit(self, bot: Bot) -> None:
        super().permit(bot)
        if not self.is_reading:
            access.require_to_take_over(self.user, bot)


class Files(TakingOver):
    http_method_names = ["get", "put", "head"]
    reads = Role.APPROVER

    def wake_for_path(self, serializer: type[serializers.Serializer]) -> tuple[Guest, str]:
        guest, query = self.bot.guest, serializer(data=self.request.query_params)
        query.is_valid(raise_exception=True)
        lifecycle.wake(guest)
        return guest, query.validated_data["path"]

    @extend_schema(
        parameters=[AnyPathSerializer],
        responses={(200, "application/json"): ListingSerializer, (200, BYTES): OpenApiTypes.BINARY},
    )
    def get(self, request: Request, bot_id: UUID) -> HttpResponseBase:
        guest, where = self.wake_for_path(AnyPathSerializer)
        entry = files.stat(guest, where)
        if entry.is_folder:
            return Response(ListingSerializer({"entries": files.listing(guest, where)}).data)
        # By way of a copy, so that a failure is an error and not a file that ends early.
        with ExitStack() as on_failure:
            copy = on_failure.enter_context(TemporaryFile())
            size = files.download(guest, where, copy, max_bytes=MAX_BYTES)
            copy.seek(0)
            on_failure.pop_all()
        return download(copy, entry.name, size)

    @extend_schema(
        parameters=[FilePathSerializer, ONLY_NEW],
        request={BYTES: OpenApiTypes.BINARY},
        responses=EntrySerializer,
    )
    def put(self, request: Request, bot_id: UUID) -> Response:
        guest, where = self.wake_for_path(FilePathSerializer)
        replace = request.headers.get(ONLY_NEW.name) != "*"
        is_outside = posixpath.normpath(where).startswith(OUTSIDE_HOME)
        what = f"{where} was uploaded meanwhile."
        with nullcontext() if is_outside else change_sets.other_work(guest, what):
            # Not `request.stream`, which is None for a body that came in chunks.
            files.write(guest, where, cast(IO[bytes], request), replace=replace)
        return Response(EntrySerializer(files.stat(guest, where)).data)


urlpatterns = [
    path("bots/<uuid:bot_id>/computer/", Computer.as_view()),
    path("bots/<uuid:bot_id>/computer/wake/", Wake.as_view()),
    path("bots/<uuid:bot_id>/computer/hibernate/", Hibernate.as_view()),
    path("bots/<uuid:bot_id>/computer/recreate/", Recreate.as_view()),
    path("bots/<uuid:bot_id>/computer/files/", Files.as_view()),
]

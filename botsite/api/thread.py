import re
from typing import Any
from uuid import UUID

import django_filters
from django.db.models import Q
from django.http import StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path, reverse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import generics, parsers, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from botsite.api.base import View
from botsite.api.fields import ShortList
from botsite.api.framework import JSONParser
from botsite.downloads import download, open_stored
from turns import access
from turns.actions.attachments import discard
from turns.actions.thread import MESSAGE_CHARS, answer_row, send_message
from turns.base.links import public_url
from turns.models import Attachment, Role, Row
from turns.models.secrets import SECRET_CHARS
from turns.secrets.vault import MAX_PLACES

KEY_CHARS = 255
KEY_HEADER = OpenApiParameter("Idempotency-Key", str, OpenApiParameter.HEADER)


class FileSerializer(serializers.ModelSerializer):
    url = serializers.SerializerMethodField()

    class Meta:
        model = Attachment
        fields = "name", "size", "url"

    def get_url(self, attachment: Attachment) -> str:
        return public_url() + reverse("attachment", args=[attachment.pk])


class RowSerializer(serializers.ModelSerializer):
    files = FileSerializer(many=True)
    author = serializers.CharField(source="author.username", allow_null=True, read_only=True)
    answered_by = serializers.CharField(
        source="answered_by.username", allow_null=True, required=False
    )
    name = serializers.CharField(source="secret_name", required=False)
    hosts = serializers.ListField(child=serializers.CharField(), required=False)
    options = serializers.ListField(child=serializers.CharField(), required=False)

    class Meta:
        model = Row
        fields = (
            *("id", "bot", "channel", "kind", "text", "turn", "created_at", "files", "author"),
            *("state", "options", "answer", "answered_by", "name", "hosts"),
        )

    def to_representation(self, row: Row) -> dict[str, Any]:
        added: dict[str, set[str]] = {
            Row.Kind.QUESTION: {"state", "options", "answer", "answered_by"},
            Row.Kind.SECRET_REQUEST: {"state", "name", "hosts", "answered_by"},
        }
        absent = set().union(*added.values()) - added.get(row.kind, set())
        return {k: v for k, v in super().to_representation(row).items() if k not in absent}


class RowFilter(django_filters.FilterSet):
    search = django_filters.CharFilter(method="containing", max_length=1000)

    def containing(self, rows: Any, _: str, text: str) -> Any:
        """The rows that have all the words, and those that have the text inside a word."""
        # SQLite's LIKE ignores the case of ASCII letters only.
        inside = Q(text__iregex=re.escape(text)) | Q(answer__iregex=re.escape(text))
        return rows.filter(inside | Q(pk__in=rows.containing(text).values("pk")))


class Thread(View, generics.ListAPIView):
    model = Row
    serializer_class = RowSerializer
    filterset_class = RowFilter
    reads = Role.READER

    def visible(self) -> Any:
        return self.bot.rows.filter(channel=None).for_clients()


class MessageSerializer(serializers.Serializer):
    text = serializers.CharField(
        required=False,
        allow_blank=True,
        trim_whitespace=False,
        help_text=f"At most {MESSAGE_CHARS:,} characters.",
    )
    files = ShortList(child=serializers.FileField(allow_empty_file=True), required=False)


class AcceptedSerializer(serializers.Serializer):
    row = serializers.UUIDField(source="id")
    turn = serializers.SerializerMethodField()

    def get_turn(self, row: Row) -> UUID:
        return UUID(row.first_turn_ids[0])


def idempotency_key(request: Request) -> str:
    key = request.headers.get(KEY_HEADER.name, "")
    if len(key) > KEY_CHARS:
        problem = f"A key has at most {KEY_CHARS} characters."
        raise serializers.ValidationError({KEY_HEADER.name: [problem]})
    return key


class Messages(View):
    writes = Role.MEMBER
    parser_classes = [JSONParser, parsers.MultiPartParser]

    @extend_schema(
        request=MessageSerializer,
        responses={202: AcceptedSerializer},
        parameters=[KEY_HEADER],
    )
    def post(self, request: Request, bot_id: UUID) -> Response:
        bot, text = self.bot, self.body(MessageSerializer).get("text", "")
        key = idempotency_key(request)
        if request.content_type.startswith("multipart/"):
            text = text.replace("\r\n", "\n")  # As a browser's form spells a line break.
        # Whatever the part is called, so that no file is dropped in silence.
        files = [file for _, named in request.FILES.lists() for file in named]
        return Response(
            AcceptedSerializer(send_message(bot, text, files, key, by=self.user)).data, status=202
        )


class AnswerSerializer(serializers.Serializer):
    text = serializers.CharField(max_length=MESSAGE_CHARS, required=False)
    value = serializers.CharField(max_length=SECRET_CHARS, required=False, trim_whitespace=False)
    hosts = ShortList(child=serializers.CharField(), required=False, max_length=MAX_PLACES)
    dismiss = serializers.BooleanField(required=False)


class Answer(View):
    writes, keeps_to_bots = Role.MEMBER, True

    @extend_schema(request=AnswerSerializer, responses=RowSerializer)
    def post(self, request: Request, pk: UUID) -> Response:
        row = self.find(access.rows_of(self.user))
        answer_row(row, **self.body(AnswerSerializer), by=self.user)
        return Response(RowSerializer(row).data)


class File(View):
    reads, keeps_to_bots = Role.READER, True

    def attachment(self, pk: UUID) -> Attachment:
        row = get_object_or_404(access.rows_of(self.user), files=pk)
        self.check_object_permissions(self.request, row)
        return row.files.get(pk=pk)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: UUID) -> Response:
        discard(self.attachment(pk))
        return Response(status=204)

    @extend_schema(responses={(200, "application/octet-stream"): OpenApiTypes.BINARY})
    def get(self, request: Request, pk: UUID) -> StreamingHttpResponse:
        attachment = self.attachment(pk)
        return download(open_stored(attachment.file), attachment.name, attachment.size)


urlpatterns = [
    path("bots/<uuid:bot_id>/thread/", Thread.as_view()),
    path("bots/<uuid:bot_id>/messages/", Messages.as_view()),
    path("rows/<uuid:pk>/answer/", Answer.as_view()),
    path("files/<uuid:pk>/", File.as_view(), name="attachment"),
]

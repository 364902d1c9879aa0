from typing import Any
from uuid import UUID

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from botsite.api.base import View
from botsite.api.turns import TurnView
from guests.models import FileChange, Step
from turns import access
from turns.actions.undo import Doubted, changes_of, undo_turn
from turns.models import Role


class FileChangeSerializer(serializers.ModelSerializer):
    class Meta:
        model = FileChange
        fields = "path", "change"


class Changes(View, generics.ListAPIView):
    """What a turn that has ended changed in its sandbox's home."""

    model = FileChange
    serializer_class = FileChangeSerializer
    reads, keeps_to_bots = Role.READER, True

    def visible(self) -> Any:
        turn = self.find(access.turns_of(self.user))
        return FileChange.objects.filter(change_set=changes_of(turn)).defer("diff")


class UndoSerializer(serializers.Serializer):
    force = serializers.BooleanField(default=False)


class UndoneSerializer(serializers.Serializer):
    turn = serializers.UUIDField(
        allow_null=True, help_text="The undo, which can be undone too. Null if nothing had changed."
    )


class Undo(TurnView):
    """Put back the files that a turn changed. 202 means that the host is still at it."""

    writes = Role.APPROVER

    @extend_schema(request=UndoSerializer, responses={200: UndoneSerializer, 202: UndoneSerializer})
    def post(self, request: Request, pk: UUID) -> Response:
        try:
            undo = undo_turn(self.get_object(), **self.body(UndoSerializer), by=self.user)
        except Doubted as doubt:
            return Response({"detail": str(doubt), "paths": doubt.undo.conflicts}, status=409)
        is_unfinished = undo and undo.step == Step.RESTORING
        return Response({"turn": undo and undo.pk}, status=202 if is_unfinished else 200)


urlpatterns = [
    path("turns/<uuid:pk>/changes/", Changes.as_view()),
    path("turns/<uuid:pk>/undo/", Undo.as_view()),
]

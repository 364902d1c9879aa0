from uuid import UUID

from django.http import HttpResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from botsite.api.base import View
from botsite.api.computer import ComputerSerializer, TakingOver
from guests import desktop
from guests.desktop import control
from turns.models import Role

MAX_TYPED_CHARS = 10_000


class Control(TakingOver):
    @extend_schema(request=None, responses=ComputerSerializer)
    def post(self, request: Request, bot_id: UUID) -> Response:
        """Take the mouse and keyboard. Control lapses after five minutes without a viewer."""
        control.take(self.bot.guest)
        return Response(ComputerSerializer(self.bot.guest).data)

    @extend_schema(responses={200: ComputerSerializer})
    def delete(self, request: Request, bot_id: UUID) -> Response:
        """Hand them back to the bot."""
        control.hand_back(self.bot.guest)
        return Response(ComputerSerializer(self.bot.guest).data)


class TypingSerializer(serializers.Serializer):
    text = serializers.CharField(max_length=MAX_TYPED_CHARS, trim_whitespace=False)


class Typing(TakingOver):
    @extend_schema(request=TypingSerializer, responses={204: None})
    def post(self, request: Request, bot_id: UUID) -> Response:
        """Type text on the desktop. 409 unless you have control."""
        control.type_for_owner(self.bot.guest, **self.body(TypingSerializer))
        return Response(status=204)


class Screenshot(View):
    reads = Role.READER

    @extend_schema(responses={(200, "image/png"): OpenApiTypes.BINARY})
    def get(self, request: Request, bot_id: UUID) -> HttpResponse:
        """The desktop as it is now. This wakes the computer."""
        desktop.wake(self.bot.guest)
        png = desktop.screenshot(self.bot.guest, settle=False)
        return HttpResponse(png, content_type="image/png", headers={"Cache-Control": "no-store"})


urlpatterns = [
    path("bots/<uuid:bot_id>/computer/control/", Control.as_view()),
    path("bots/<uuid:bot_id>/computer/type/", Typing.as_view()),
    path("bots/<uuid:bot_id>/computer/screenshot/", Screenshot.as_view()),
]

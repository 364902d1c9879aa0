from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from botsite import tokens
from botsite.api.base import View
from botsite.api.fields import ShortList, Visible
from botsite.models import Token
from turns.access import Scope
from turns.models import Bot
from turns.models.bots import one_line


class TokenSerializer(serializers.ModelSerializer):
    scopes = serializers.ListField(child=serializers.CharField())
    bots = serializers.ListField(child=serializers.UUIDField(), allow_null=True)
    expires_at = serializers.DateTimeField(source="key.expiry", allow_null=True)

    class Meta:
        model = Token
        fields = "id", "name", "scopes", "bots", "expires_at", "created_at", "last_used_at"


class NewTokenSerializer(TokenSerializer):
    token = serializers.CharField(help_text="It is shown only this once.")

    class Meta(TokenSerializer.Meta):
        fields = (*TokenSerializer.Meta.fields, "token")  # type: ignore[assignment]


class TokenInput(serializers.Serializer):
    name = serializers.CharField(max_length=80, validators=[one_line])
    scopes = ShortList(child=serializers.ChoiceField([*map(str, Scope)]), allow_empty=False)
    bots = Visible(
        queryset=Bot.objects.all(),
        many=True,
        required=False,
        allow_null=True,
        help_text="Leave it out for every bot that you can reach.",
    )
    expires_at = serializers.DateTimeField(required=False, allow_null=True)

    def validate_bots(self, bots: list[Bot] | None) -> list[Bot] | None:
        if bots == []:
            raise serializers.ValidationError("Name a bot, or leave this out for all of yours.")
        return bots


class TokenView(View):
    model = Token
    serializer_class = TokenSerializer
    keeps_to_bots = True

    def visible(self) -> Any:
        return tokens.tokens_of(self.user)


class Tokens(TokenView, generics.ListAPIView):
    @extend_schema(request=TokenInput, responses={201: NewTokenSerializer})
    def post(self, request: Request) -> Response:
        token, text = tokens.create_token(self.user, **self.body(TokenInput))
        return Response({**TokenSerializer(token).data, "token": text}, status=201)


class OneToken(TokenView, generics.DestroyAPIView):
    def perform_destroy(self, token: Token) -> None:
        tokens.revoke_token(token, by=self.user)


urlpatterns = [
    path("me/tokens/", Tokens.as_view()),
    path("me/tokens/<uuid:pk>/", OneToken.as_view()),
]

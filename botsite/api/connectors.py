import shlex
from typing import Any
from uuid import UUID

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from botsite.api.base import View
from botsite.api.fields import ShortDict, ShortList
from turns.connectors import changes
from turns.connectors.refresh import refresh_connector
from turns.models import Connector


class Command(serializers.CharField):
    """A line for the shell, or a list of a program and its arguments."""

    def to_internal_value(self, data: Any) -> str:
        if isinstance(data, list):
            data = shlex.join(ShortList(child=serializers.CharField()).run_validation(data))
        return super().to_internal_value(data)


class ConnectorSerializer(serializers.ModelSerializer):
    command = Command(required=False, allow_blank=True)
    secrets = ShortList(child=serializers.CharField(), required=False)
    client_secret = serializers.CharField(write_only=True, required=False, max_length=4096)
    headers = ShortDict(write_only=True, required=False)
    tools = serializers.ListField(child=serializers.CharField(), read_only=True)
    read_only_tools = serializers.SerializerMethodField()

    class Meta:
        model = Connector
        fields = (
            *("id", "name", "url", "headers", "trust_read_only", "tools", "read_only_tools"),
            *("command", "secrets", "sign_in", "client_id", "client_secret", "instructions"),
            *("error", "asked_at", "created_at"),
        )

    def validate(self, fields: dict[str, Any]) -> dict[str, Any]:
        """Other programs' settings for MCP have these two, which must not vanish in silence."""
        if self.initial_data.get("env"):
            problem = (
                "The bot's other commands could read these. Put a key in its vault, with hosts, "
                "and name it in `secrets`. Put a plain setting in the command, as NAME=value."
            )
            raise serializers.ValidationError({"env": problem})
        if self.initial_data.get("args"):
            raise serializers.ValidationError({"args": "Put the arguments in `command`."})
        return fields

    def get_read_only_tools(self, connector: Connector) -> list[str]:
        return [name for name, tool in connector.tools.items() if tool.read_only]

    def create(self, fields: dict[str, Any]) -> Connector:
        return changes.create_connector(self.context["request"].user, **fields)

    def update(self, connector: Connector, fields: dict[str, Any]) -> Connector:
        return changes.update_connector(connector, **fields)


class ConnectorView(View):
    model = Connector
    serializer_class = ConnectorSerializer

    def visible(self) -> Any:
        return Connector.objects.owned_by(self.user)


class Connectors(ConnectorView, generics.ListCreateAPIView):
    pass


class OneConnector(ConnectorView, generics.RetrieveUpdateDestroyAPIView):
    def perform_destroy(self, connector: Connector) -> None:
        changes.delete_connector(connector)


class Refresh(ConnectorView):
    @extend_schema(request=None)
    def post(self, request: Request, pk: UUID) -> Response:
        refresh_connector(connector := self.get_object())
        return Response(ConnectorSerializer(connector).data)


class SignIn(ConnectorView):
    """Signing in takes a browser, and is done in the console."""

    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: UUID) -> Response:
        changes.sign_out(self.get_object())
        return Response(status=204)


urlpatterns = [
    path("connectors/", Connectors.as_view()),
    path("connectors/<uuid:pk>/", OneConnector.as_view()),
    path("connectors/<uuid:pk>/refresh/", Refresh.as_view()),
    path("connectors/<uuid:pk>/sign-in/", SignIn.as_view()),
]

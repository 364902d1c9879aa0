from typing import Any

from django.urls import path
from rest_framework import generics, serializers

from botsite.api.base import View
from botsite.api.fields import ShortList
from turns.actions.secrets import delete_secret, save_secret
from turns.models import Secret
from turns.models.secrets import SECRET_CHARS
from turns.secrets.vault import MAX_PLACES


def _places() -> ShortList:
    place = serializers.CharField(max_length=300)
    return ShortList(child=place, required=False, max_length=MAX_PLACES)


class SecretSerializer(serializers.ModelSerializer):
    """A new secret needs a value. For a name that is stored, what is not given is kept."""

    value = serializers.CharField(
        write_only=True, required=False, max_length=SECRET_CHARS, trim_whitespace=False
    )
    hosts = _places()
    origins = _places()

    class Meta:
        model = Secret
        fields = "name", "value", "hosts", "origins", "totp", "created_at"


class SecretView(View):
    model = Secret
    serializer_class = SecretSerializer
    lookup_field = "name"

    def visible(self) -> Any:
        return self.bot.secrets.all()


class Secrets(SecretView, generics.ListCreateAPIView):
    def perform_create(self, serializer: Any) -> None:
        serializer.instance = save_secret(self.bot, **serializer.validated_data, by=self.user)


class OneSecret(SecretView, generics.UpdateAPIView, generics.DestroyAPIView):
    def perform_update(self, serializer: Any) -> None:
        name, changes = serializer.instance.name, serializer.validated_data
        if changes.pop("name", name) != name:
            raise serializers.ValidationError({"name": ["A secret cannot be renamed."]})
        serializer.instance = save_secret(self.bot, name, **changes, by=self.user)

    def perform_destroy(self, secret: Secret) -> None:
        delete_secret(secret, by=self.user)


urlpatterns = [
    path("bots/<uuid:bot_id>/secrets/", Secrets.as_view()),
    path("bots/<uuid:bot_id>/secrets/<slug:name>/", OneSecret.as_view()),
]

from typing import Any

from django.urls import path
from rest_framework import generics, serializers

from botsite.api.base import View
from botsite.api.fields import ShortList
from turns.models import Secret
from turns.models.secrets import SECRET_CHARS
from turns.secrets.vault import store_secret


class SecretSerializer(serializers.ModelSerializer):
    value = serializers.CharField(write_only=True, max_length=SECRET_CHARS, trim_whitespace=False)
    origins = ShortList(child=serializers.CharField(max_length=300), required=False, max_length=50)

    class Meta:
        model = Secret
        fields = "name", "value", "origins", "totp", "created_at"


class SecretView(View):
    model = Secret
    serializer_class = SecretSerializer
    lookup_field = "name"

    def visible(self) -> Any:
        return self.bot.secrets.all()


class Secrets(SecretView, generics.ListCreateAPIView):
    def perform_create(self, serializer: Any) -> None:
        serializer.instance = store_secret(self.bot, **serializer.validated_data)


class OneSecret(SecretView, generics.DestroyAPIView):
    pass


urlpatterns = [
    path("bots/<uuid:bot_id>/secrets/", Secrets.as_view()),
    path("bots/<uuid:bot_id>/secrets/<slug:name>/", OneSecret.as_view()),
]

from typing import Any
from uuid import UUID

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import generics, permissions, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from botsite.api.base import View
from turns.actions.providers import (
    change_provider,
    check_provider,
    delete_provider,
    set_default_model,
)
from turns.llm import providers
from turns.models import ModelProvider


class ProviderSerializer(serializers.ModelSerializer):
    has_key = serializers.SerializerMethodField()
    model = serializers.CharField(
        write_only=True,
        required=False,
        allow_blank=True,
        max_length=200,
        help_text="A model of it to try before saving. It is not stored.",
    )

    class Meta:
        model = ModelProvider
        fields = (
            *("id", "name", "kind", "base_url", "api_key", "has_key", "context_tokens", "vision"),
            *("free", "timeout_seconds", "model", "created_at"),
        )
        extra_kwargs = {"api_key": {"write_only": True}}

    def get_has_key(self, provider: ModelProvider) -> bool:
        return bool(provider.api_key)

    def create(self, fields: dict[str, Any]) -> ModelProvider:
        return self.update(ModelProvider(), fields)

    def update(self, provider: ModelProvider, fields: dict[str, Any]) -> ModelProvider:
        change_provider(provider, **fields)
        return provider


class ProviderView(View):
    model = ModelProvider
    serializer_class = ProviderSerializer
    permission_classes = [permissions.IsAdminUser]

    def visible(self) -> Any:
        return ModelProvider.objects.all()


class Providers(ProviderView, generics.ListCreateAPIView):
    pass


class OneProvider(ProviderView, generics.RetrieveUpdateDestroyAPIView):
    def perform_destroy(self, provider: ModelProvider) -> None:
        delete_provider(provider)


class ProviderModelsSerializer(serializers.Serializer):
    models = serializers.ListField(child=serializers.CharField())


class CheckProvider(ProviderView):
    @extend_schema(request=None, responses=ProviderModelsSerializer)
    def post(self, request: Request, pk: UUID) -> Response:
        """Try its address and its key, and list its models."""
        return Response({"models": check_provider(self.get_object())})


class DefaultModelSerializer(serializers.Serializer):
    model = serializers.CharField(allow_blank=True, help_text="Empty for BOTSITE_MODEL.")


class DefaultModel(View):
    """The model of every bot that names none."""

    serializer_class = DefaultModelSerializer
    permission_classes = [permissions.IsAdminUser]

    def get(self, request: Request) -> Response:
        return Response({"model": providers.current().default_model})

    def post(self, request: Request) -> Response:
        set_default_model(self.body(DefaultModelSerializer)["model"])
        return self.get(request)


urlpatterns = [
    path("providers/", Providers.as_view()),
    path("providers/<uuid:pk>/", OneProvider.as_view()),
    path("providers/<uuid:pk>/check/", CheckProvider.as_view()),
    path("default-model/", DefaultModel.as_view()),
]

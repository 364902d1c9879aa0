from typing import Any
from uuid import UUID

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from botsite.api.base import View
from botsite.api.fields import Owned, ShortList
from guests.models import Provider, SshHost
from turns import access
from turns.actions.bots import create_bot, delete_bot, set_enabled, update_bot
from turns.models import Bot, Connector, Role, Skill
from turns.models.base import trimmed
from turns.models.bots import model_names


class BotSerializer(serializers.ModelSerializer):
    owner = serializers.CharField(source="owner.username", read_only=True)
    role = serializers.SerializerMethodField(help_text="The caller's.")
    provider = serializers.ChoiceField(Provider.choices, source="guest.provider", required=False)
    ssh_host = Owned(
        owner_field="user",
        queryset=SshHost.objects.all(),
        source="guest.ssh_host",
        required=False,
        allow_null=True,
    )
    fallback_models = ShortList(
        child=serializers.CharField(max_length=100), validators=[model_names], required=False
    )
    egress = ShortList(child=serializers.CharField(), source="guest.egress", required=False)
    hibernate_when_idle = serializers.BooleanField(
        source="guest.hibernate_when_idle", required=False
    )
    skills = Owned(queryset=Skill.objects.all(), many=True, required=False)
    connectors = Owned(queryset=Connector.objects.all(), many=True, required=False)

    class Meta:
        model = Bot
        fields = (
            *("id", "name", "mission", "provider", "ssh_host", "status", "scripted"),
            *("model", "fallback_models"),
            *("egress", "fetch_within_egress", "hibernate_when_idle", "daily_budget_usd"),
            *("skills", "connectors", "created_at", "owner", "role"),
        )

    def get_role(self, bot: Bot) -> str | None:
        return access.role_of(self.context["request"].user, bot)

    def to_representation(self, bot: Bot) -> dict[str, Any]:
        cap_usd = f"{trimmed(bot.daily_budget_usd):f}"
        return {**super().to_representation(bot), "daily_budget_usd": cap_usd}

    def create(self, fields: dict[str, Any]) -> Bot:
        guest = fields.pop("guest", {})
        return create_bot(self.context["request"].user, **fields, **guest)

    def update(self, bot: Bot, fields: dict[str, Any]) -> Bot:
        guest = fields.pop("guest", {})
        update_bot(bot, **fields, **guest, by=self.context["request"].user)
        return bot


class BotView(View):
    model = Bot
    serializer_class = BotSerializer
    reads, keeps_to_bots = Role.READER, True

    def visible(self) -> Any:
        bots = self.bots.select_related("guest", "owner")
        return bots.prefetch_related("skills", "connectors")


class Bots(BotView, generics.ListCreateAPIView):
    def perform_create(self, serializer: Any) -> None:
        access.require_every_bot(self.user)
        serializer.save()


class OneBot(BotView, generics.RetrieveUpdateDestroyAPIView):
    def perform_destroy(self, bot: Bot) -> None:
        delete_bot(bot, by=self.user)


class Enabling(View):
    """Changes one item of a bot's list, so that two changes at once do not undo each other."""

    model: type[Skill | Connector]

    def visible(self) -> Any:
        return self.model.objects.owned_by(self.user)

    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request, bot_id: UUID, pk: UUID) -> Response:
        """Enable it for this bot."""
        set_enabled(self.bot, self.get_object(), enabled=True, by=self.user)
        return Response(status=204)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, bot_id: UUID, pk: UUID) -> Response:
        """Disable it for this bot."""
        set_enabled(self.bot, self.get_object(), enabled=False, by=self.user)
        return Response(status=204)


class EnabledSkill(Enabling):
    model = Skill


class EnabledConnector(Enabling):
    model = Connector


urlpatterns = [
    path("bots/", Bots.as_view()),
    path("bots/<uuid:pk>/", OneBot.as_view()),
    path("bots/<uuid:bot_id>/skills/<uuid:pk>/", EnabledSkill.as_view()),
    path("bots/<uuid:bot_id>/connectors/<uuid:pk>/", EnabledConnector.as_view()),
]

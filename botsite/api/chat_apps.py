from typing import Any
from uuid import UUID

from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from botsite.api.base import View
from botsite.api.fields import Owned, Visible
from turns.chat_apps import links, pairing
from turns.chat_apps.services import SERVICES, url_of
from turns.models import Bot, Chat, ChatLink, Pairing

TOKEN_NAMES = [name for service in SERVICES.values() for name in service.token_fields]


class ChatSerializer(serializers.ModelSerializer):
    is_group = serializers.BooleanField()

    class Meta:
        model = Chat
        fields = "id", "title", "is_group", "error"


class HandleSerializer(serializers.ModelSerializer):
    kind = serializers.CharField()
    url = serializers.SerializerMethodField(help_text="It opens a chat, where the app has links.")

    class Meta:
        model = ChatLink
        fields: tuple[str, ...] = ("bot", "kind", "handle", "url")

    def get_url(self, link: ChatLink) -> str:
        return url_of(link, self.context.get("code", ""))


class ChatLinkSerializer(HandleSerializer):
    state = serializers.CharField(
        source="shown_state", help_text="connecting, connected, failing or paused."
    )
    chats = ChatSerializer(many=True)

    class Meta(HandleSerializer.Meta):
        fields = ("id", *HandleSerializer.Meta.fields, "state", "error", "chats", "created_at")


@extend_schema_field({"type": "string", "enum": list(SERVICES)})
class KindField(serializers.ChoiceField):
    pass


class ChatLinkInput(serializers.Serializer):
    def get_fields(self) -> dict[str, Any]:
        tokens = {
            name: serializers.CharField(max_length=300, required=False) for name in TOKEN_NAMES
        }
        return {"kind": KindField(list(SERVICES)), **tokens}


class LinkView(View):
    model = ChatLink
    serializer_class = ChatLinkSerializer

    def visible(self) -> Any:
        return self.bot.chat_links.prefetch_related("chats")


class ChatLinks(LinkView, generics.ListAPIView):
    @extend_schema(request=ChatLinkInput, responses={201: ChatLinkSerializer})
    def post(self, request: Request, bot_id: UUID) -> Response:
        """Link the bot, or give new tokens for an account to which it is linked."""
        link = links.link_bot(self.bot, **self.body(ChatLinkInput), by=self.user)
        return Response(ChatLinkSerializer(link).data, status=201)


class OneChatLink(LinkView, generics.RetrieveDestroyAPIView):
    def perform_destroy(self, link: ChatLink) -> None:
        links.unlink(link, by=self.user)


class ResumeChatLink(LinkView):
    @extend_schema(request=None)
    def post(self, request: Request, bot_id: UUID, pk: UUID) -> Response:
        """Go on after a restore, or try a failing link again now."""
        links.resume(link := self.get_object(), by=self.user)
        return Response(ChatLinkSerializer(link).data)


class LinkedGroup(View):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, bot_id: UUID, pk: UUID) -> Response:
        groups = Chat.objects.filter(link__bot=self.bot, pairing=None)
        links.unlink_group(get_object_or_404(groups, pk=pk), by=self.user)
        return Response(status=204)


class PairingCodeSerializer(serializers.Serializer):
    code = serializers.CharField(help_text="Send it to a bot as `/start CODE`. It works once.")
    expires_at = serializers.DateTimeField()
    links = HandleSerializer(many=True)


class PairingCodes(View):
    @extend_schema(request=None, responses={201: PairingCodeSerializer})
    def post(self, request: Request) -> Response:
        code = pairing.make_code(self.user)
        made = {**code._asdict(), "links": pairing.links_of(self.user)}
        return Response(PairingCodeSerializer(made, context={"code": code.code}).data, status=201)


class PairingSerializer(serializers.ModelSerializer):
    class Meta:
        model = Pairing
        fields = "id", "kind", "name", "created_at"


class PairingView(View):
    model = Pairing
    serializer_class = PairingSerializer

    def visible(self) -> Any:
        return self.user.pairings.all()


class Pairings(PairingView, generics.ListAPIView):
    pass


class OnePairing(PairingView, generics.DestroyAPIView):
    pass


class OwnChat(Owned):
    def get_queryset(self) -> Any:
        return pairing.chats_of(self.context["request"].user)


class PlaceInput(serializers.Serializer):
    bot = Visible(queryset=Bot.objects.all())
    chat = OwnChat(queryset=Chat.objects.all(), allow_null=True, help_text="Null for none.")


class PlaceSerializer(serializers.Serializer):
    bot = serializers.UUIDField(source="bot.pk")
    links = HandleSerializer(many=True)
    chats = ChatSerializer(many=True)
    chat = serializers.UUIDField(source="chat.pk", allow_null=True)


class PlacesSerializer(serializers.Serializer):
    next = serializers.URLField(allow_null=True, help_text="Always null: it is one page.")
    results = PlaceSerializer(many=True)


class ChatPlaces(View):
    @extend_schema(responses=PlacesSerializer)
    def get(self, request: Request) -> Response:
        """Your bots that are in a chat app, and the chat in which you hear of each one's work."""
        return Response(PlacesSerializer({"results": pairing.reach_of(self.user)}).data)

    @extend_schema(request=PlaceInput, responses={204: None})
    def post(self, request: Request) -> Response:
        pairing.choose_place(**self.body(PlaceInput), by=self.user)
        return Response(status=204)


urlpatterns = [
    path("bots/<uuid:bot_id>/chat-apps/", ChatLinks.as_view()),
    path("bots/<uuid:bot_id>/chat-apps/<uuid:pk>/", OneChatLink.as_view()),
    path("bots/<uuid:bot_id>/chat-apps/<uuid:pk>/resume/", ResumeChatLink.as_view()),
    path("bots/<uuid:bot_id>/chat-apps/groups/<uuid:pk>/", LinkedGroup.as_view()),
    path("me/pairing-codes/", PairingCodes.as_view()),
    path("me/pairings/", Pairings.as_view()),
    path("me/pairings/<uuid:pk>/", OnePairing.as_view()),
    path("me/chat-places/", ChatPlaces.as_view()),
]

from typing import Any
from uuid import UUID

from django.contrib.auth.models import Group, User
from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from botsite.api.base import View
from botsite.api.bots import BotSerializer
from botsite.api.fields import NameOrId
from turns.actions.members import WARNING, leave, remove_member, share
from turns.actions.transfer import transfer_bot
from turns.models import Bot, Member

ACTIVE = User.objects.filter(is_active=True)


class MemberSerializer(serializers.ModelSerializer):
    user = NameOrId("username", queryset=ACTIVE, required=False, allow_null=True)
    group = NameOrId("name", queryset=Group.objects.all(), required=False, allow_null=True)
    warning = serializers.SerializerMethodField()

    class Meta:
        model = Member
        fields = "id", "user", "group", "role", "warning", "created_at"

    def get_warning(self, member: Member) -> str:
        return WARNING


class MemberView(View):
    model = Member
    serializer_class = MemberSerializer

    def visible(self) -> Any:
        return self.bot.members.select_related("user", "group")


class Members(MemberView, generics.ListAPIView):
    @extend_schema(responses={201: MemberSerializer})
    def post(self, request: Request, bot_id: UUID) -> Response:
        """Share the bot, or change a member's role. Members can learn whatever the bot knows."""
        member = share(self.bot, **self.body(MemberSerializer), by=self.user)
        return Response(MemberSerializer(member).data, status=201)


class RoleSerializer(serializers.ModelSerializer):
    class Meta:
        model = Member
        fields = ("role",)


class OneMember(MemberView, generics.DestroyAPIView):
    @extend_schema(request=RoleSerializer)
    def patch(self, request: Request, bot_id: UUID, pk: UUID) -> Response:
        member, role = self.get_object(), self.body(RoleSerializer)["role"]
        changed = share(self.bot, role, member.user, member.group, by=self.user)
        return Response(MemberSerializer(changed).data)

    def perform_destroy(self, member: Member) -> None:
        remove_member(member, by=self.user)


class Leave(View):
    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request, bot_id: UUID) -> Response:
        """Give up a bot that was shared with you."""
        leave(get_object_or_404(self.bots, pk=bot_id), by=self.user)
        return Response(status=204)


class TransferSerializer(serializers.Serializer):
    user = NameOrId("username", queryset=ACTIVE, help_text="The new owner.")


class Transfer(View):
    @extend_schema(request=TransferSerializer, responses=BotSerializer)
    def post(self, request: Request, bot_id: UUID) -> Response:
        """Hand the bot on. Staff can do so once its owner has been deactivated."""
        orphans = Bot.objects.filter(owner__is_active=False, pk=bot_id)
        bot = (orphans.first() if self.user.is_staff else None) or self.bot
        transfer_bot(bot, self.body(TransferSerializer)["user"], by=self.user)
        return Response(BotSerializer(bot, context=self.get_serializer_context()).data)


urlpatterns = [
    path("bots/<uuid:bot_id>/members/", Members.as_view()),
    path("bots/<uuid:bot_id>/members/<uuid:pk>/", OneMember.as_view()),
    path("bots/<uuid:bot_id>/leave/", Leave.as_view()),
    path("bots/<uuid:bot_id>/transfer/", Transfer.as_view()),
]

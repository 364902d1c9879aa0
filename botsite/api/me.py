from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from botsite.api.base import View
from botsite.api.fields import ShortList
from turns import access
from turns.actions.accounts import notify_urls_of, try_notify_urls, update_account
from turns.models import Account, Receiver


class MeSerializer(serializers.Serializer):
    id = serializers.CharField(read_only=True)
    username = serializers.CharField(read_only=True)
    is_staff = serializers.BooleanField(read_only=True)
    timezone = serializers.CharField(max_length=64)
    notify_urls = ShortList(child=serializers.CharField())
    daily_budget_usd = serializers.DecimalField(10, 2, read_only=True, allow_null=True)


class Me(View):
    serializer_class = MeSerializer
    keeps_to_bots = True

    def get(self, request: Request) -> Response:
        user, account = self.user, Account.objects.get(pk=self.user.pk)
        limits = access.limits_of(user)
        is_managing = access.Scope.MANAGE in limits.scopes and limits.bots is None
        me: dict[str, Any] = {
            "id": user.pk,
            "username": user.username,
            "is_staff": user.is_staff,
            "timezone": account.timezone,
            # They often hold another service's token.
            "notify_urls": notify_urls_of(user) if is_managing else [],
            "daily_budget_usd": account.daily_budget_usd,
        }
        return Response(MeSerializer(me).data)

    def patch(self, request: Request) -> Response:
        access.require_every_bot(self.user)
        update_account(self.user, **self.body(MeSerializer, partial=True))
        return self.get(request)


class ReceiverSerializer(serializers.ModelSerializer):
    receiver = serializers.CharField(source="__str__")

    class Meta:
        model = Receiver
        fields = "receiver", "error"


class TrialSerializer(serializers.Serializer):
    notify_urls = ShortList(
        child=serializers.CharField(), required=False, help_text="In place of the saved ones."
    )


class SendTest(View):
    pagination_class = None
    filter_backends = ()

    @extend_schema(request=TrialSerializer, responses=ReceiverSerializer(many=True))
    def post(self, request: Request) -> Response:
        """Try each notification URL now. An empty `error` means that it worked."""
        receivers = try_notify_urls(self.user, **self.body(TrialSerializer))
        return Response(ReceiverSerializer(receivers, many=True).data)


urlpatterns = [
    path("me/", Me.as_view()),
    path("me/test-notification/", SendTest.as_view()),
]

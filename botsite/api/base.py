"""What the API's views share. They look things up through the caller, then call one function."""

from functools import cached_property
from typing import Any, cast

from django.contrib.auth.models import User
from django.db.models import Model, QuerySet
from django.shortcuts import get_object_or_404
from rest_framework import generics, permissions, serializers
from rest_framework.request import Request

from turns import access
from turns.models import Bot, Role


class View(generics.GenericAPIView):
    # No route replaces a whole object, except those that say so. The schema stands for OPTIONS.
    http_method_names = ["get", "post", "patch", "delete", "head"]
    # Set by views that list or fetch it. `visible` says which ones the caller may see.
    model: type[Model]
    # The role that it takes to read here, and to change anything. A token's scope follows from it.
    reads = writes = Role.OWNER
    # Whether a token for some bots is let in. A route that names a bot always keeps to it.
    keeps_to_bots = False

    @property
    def user(self) -> User:
        return cast(User, self.request.user)

    @property
    def is_reading(self) -> bool:
        return self.request.method in permissions.SAFE_METHODS

    @property
    def role(self) -> Role:
        return self.reads if self.is_reading else self.writes

    def check_permissions(self, request: Request) -> None:
        super().check_permissions(request)
        if not self.user.is_authenticated:
            return
        scopes = [access.SCOPES[self.role]]
        if self.is_reading and self.role == Role.OWNER:
            scopes.insert(0, access.Scope.READ)
        access.require_scope(self.user, *scopes)
        if not (self.keeps_to_bots or "bot_id" in self.kwargs):
            access.require_every_bot(self.user)

    def permit(self, bot: Bot) -> None:
        if self.is_reading:
            access.require_role(self.user, bot, self.reads)
        else:
            access.require(self.user, bot, self.writes)

    def check_object_permissions(self, request: Request, thing: Any) -> None:
        if bot := thing if isinstance(thing, Bot) else getattr(thing, "bot", None):
            self.permit(bot)

    @cached_property
    def bot(self) -> Bot:
        """The bot that the route names as `bot_id`."""
        bots = access.bots_of(self.user).select_related("guest")
        self.permit(bot := get_object_or_404(bots, pk=self.kwargs["bot_id"]))
        return bot

    @property
    def bots(self) -> QuerySet[Bot]:
        """A list leaves out what the role does not open. A route to one thing finds it, for 403."""
        return access.bots_of(self.user, Role.READER if self.kwargs else self.role)

    def find(self, things: QuerySet[Any]) -> Any:
        """The one of these that the route names as `pk`."""
        thing = get_object_or_404(things, pk=self.kwargs["pk"])
        self.check_object_permissions(self.request, thing)
        return thing

    def visible(self) -> Any:
        raise NotImplementedError

    def get_queryset(self) -> Any:
        if getattr(self, "swagger_fake_view", False):
            return self.model._default_manager.none()
        return self.visible()

    def body(self, serializer: type[serializers.BaseSerializer], **options: Any) -> dict[str, Any]:
        given = serializer(data=self.request.data, context=self.get_serializer_context(), **options)
        given.is_valid(raise_exception=True)
        return dict(given.validated_data)

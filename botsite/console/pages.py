"""What every page behind the sign-in shares: the check, the owner's time zone, the side list."""

from collections.abc import Callable
from functools import wraps
from typing import Any
from uuid import UUID

from django.contrib.auth.models import User
from django.contrib.auth.views import redirect_to_login
from django.db.models import Exists, F, OuterRef, Subquery
from django.db.models.functions import Coalesce
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import ensure_csrf_cookie

from turns.actions import attachments
from turns.actions.inbox import inbox_of
from turns.llm import providers
from turns.models import Bot, Channel, ReadMark, Row, Turn


class Visit(HttpRequest):
    user: User


def signed_in(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    @never_cache
    @ensure_csrf_cookie
    @wraps(view)
    def checked(request: Visit, **route: Any) -> HttpResponse:
        if request.user.is_authenticated:
            # The account is read first, so the page is at least as new as its event number.
            with timezone.override(request.user.account.zone):
                return view(request, **route)
        # A script that followed the redirect would take the sign-in page for its answer.
        if "X-Refresh" in request.headers or "HX-Request" in request.headers:
            return HttpResponse(status=401)
        return redirect_to_login(request.get_full_path())

    return checked


def bot_of(request: Visit, bot_id: UUID) -> Bot:
    return get_object_or_404(Bot.objects.owned_by(request.user).select_related("guest"), pk=bot_id)


def channel_of(request: Visit, channel_id: UUID) -> Channel:
    return get_object_or_404(Channel.objects.owned_by(request.user), pk=channel_id)


def id_in(request: Visit, parameter: str) -> UUID | None:
    try:
        return UUID(request.GET.get(parameter, ""))
    except ValueError:
        return None


def page(request: Visit, template: str, **context: Any) -> HttpResponse:
    inbox = inbox_of(request.user)
    frame = {
        "inbox": inbox,
        "waiting_bots": {item.bot.pk for item in inbox if item.kind != "turn_failed"},
        "failed_bots": {item.bot.pk for item in inbox if item.kind == "turn_failed"},
        "blocked_hosts": [
            item
            for item in inbox
            if item.kind == "egress_blocked" and item.bot == context.get("bot")
        ],
        "bots": _listed_bots(request.user),
        "channels": _listed_channels(request.user),
        "has_model": _has_model(context.get("bot")),
        "most_bytes": attachments.MAX_BYTES,
    }
    return render(request, f"console/{template}.html", frame | context)


def _has_model(bot: Bot | None) -> bool:
    return providers.current().model_of(bot).is_configured if bot else providers.has_model()


def _listed_bots(owner: User) -> list[Bot]:
    marks = ReadMark.objects.filter(user=owner, bot=OuterRef("pk"))
    bots = Bot.objects.owned_by(owner).annotate(
        read_at=Subquery(marks.values("read_at")),
        unread=_unread(bot=OuterRef("pk"), channel=None),
        working=Exists(Turn.objects.unfinished().filter(bot=OuterRef("pk"))),
        computer=F("guest__state"),
    )
    return list(bots.order_by("created_at"))


def _listed_channels(owner: User) -> list[Channel]:
    channels = Channel.objects.owned_by(owner).annotate(unread=_unread(channel=OuterRef("pk")))
    return list(channels.order_by("created_at"))


def _unread(**thread: Any) -> Exists:
    since = Coalesce(OuterRef("read_at"), OuterRef("created_at"))
    return Exists(Row.objects.filter(created_at__gt=since, **thread).exclude(kind=Row.Kind.USER))

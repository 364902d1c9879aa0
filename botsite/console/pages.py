"""What every page behind the sign-in shares: the check, the visitor's time zone, the side list."""

from collections.abc import Callable
from functools import wraps
from typing import Any
from uuid import UUID

from django.contrib.auth.models import User
from django.contrib.auth.views import redirect_to_login
from django.db.models import Exists, F, OuterRef, Q, Subquery
from django.db.models.functions import Coalesce
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import ensure_csrf_cookie

from botsite import positions
from botsite.console.rights import rights_on
from turns import access
from turns.actions import attachments
from turns.actions.inbox import inbox_of
from turns.llm import providers
from turns.models import Approval, Bot, Channel, ReadMark, Role, Row, Turn


class Visit(HttpRequest):
    user: User
    last_event: str


def signed_in(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    @never_cache
    @ensure_csrf_cookie
    @wraps(view)
    def checked(request: Visit, **route: Any) -> HttpResponse:
        if request.user.is_authenticated:
            # It is read first, so the page is at least as new as this event.
            request.last_event = positions.spell(positions.newest(request.user), request.user.pk)
            with timezone.override(request.user.account.zone):
                return view(request, **route)
        # A script that followed the redirect would take the sign-in page for its answer.
        if "X-Refresh" in request.headers or "HX-Request" in request.headers:
            return HttpResponse(status=401)
        return redirect_to_login(request.get_full_path())

    return checked


def bot_of(request: Visit, bot_id: UUID, role: Role = Role.OWNER) -> Bot:
    """404 for an outsider, and 403 for a lower role."""
    bots = access.bots_of(request.user).select_related("guest", "owner")
    bot = get_object_or_404(bots, pk=bot_id)
    if role != Role.READER:
        access.require_role(request.user, bot, role)
    return bot


def channel_of(request: Visit, channel_id: UUID) -> Channel:
    return get_object_or_404(access.channels_of(request.user), pk=channel_id)


def id_in(request: Visit, parameter: str) -> UUID | None:
    try:
        return UUID(request.GET.get(parameter, ""))
    except ValueError:
        return None


def page(request: Visit, template: str, **context: Any) -> HttpResponse:
    inbox, bot = inbox_of(request.user), context.get("bot")
    frame = {
        "can": rights_on(request, bot and bot.pk),
        "inbox": inbox,
        "waiting_bots": {item.bot.pk for item in inbox if item.kind != "turn_failed"},
        "failed_bots": {item.bot.pk for item in inbox if item.kind == "turn_failed"},
        "blocked_hosts": [
            item for item in inbox if item.kind == "egress_blocked" and item.bot == bot
        ],
        "bots": _listed_bots(request.user),
        "channels": _listed_channels(request.user),
        "has_model": _has_model(bot),
        "most_bytes": attachments.MAX_BYTES,
    }
    return render(request, f"console/{template}.html", frame | context)


def _has_model(bot: Bot | None) -> bool:
    return providers.current().model_of(bot).is_configured if bot else providers.has_model()


def _listed_bots(user: User) -> list[Bot]:
    """Their own, and then those that are shared with them, by owner."""
    marks = ReadMark.objects.filter(user=user, bot=OuterRef("pk"))
    bots = access.bots_of(user).annotate(
        read_at=Subquery(marks.values("read_at")),
        unread=_unread(user, bot=OuterRef("pk"), channel=None),
        working=Exists(Turn.objects.unfinished().filter(bot=OuterRef("pk"))),
        waiting=Exists(Approval.objects.pending().filter(bot=OuterRef("pk"))),
        computer=F("guest__state"),
        owner_name=F("owner__username"),
    )
    by_owner = bots.order_by("owner_name", "created_at")
    return sorted(by_owner, key=lambda bot: bot.owner_id != user.pk)


def _listed_channels(user: User) -> list[Channel]:
    channels = access.channels_of(user).annotate(unread=_unread(user, channel=OuterRef("pk")))
    return list(channels.order_by("created_at"))


def _unread(user: User, **thread: Any) -> Exists:
    since = Coalesce(OuterRef("read_at"), OuterRef("created_at"))
    from_others = ~Q(kind=Row.Kind.USER) | (Q(author__isnull=False) & ~Q(author=user))
    return Exists(Row.objects.filter(from_others, created_at__gt=since, **thread))

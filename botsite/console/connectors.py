"""Signing in to a connected app."""

from typing import Any
from urllib.parse import unquote, urlsplit
from uuid import UUID

from django.conf import settings
from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse

from botsite.console.pages import Visit, page, signed_in
from turns.base.errors import Conflict
from turns.connectors.changes import update_connector
from turns.connectors.refresh import refresh_connector
from turns.models import Bot, Connector


@signed_in
def start_sign_in(request: Visit, connector_id: UUID) -> HttpResponse:
    """Ends in a link and not a redirect, so that the owner sees where the server sends them."""
    from turns.connectors import sign_in  # The MCP SDK takes a second to import.

    connector = get_object_or_404(Connector.objects.owned_by(request.user), pk=connector_id)
    if request.method != "POST":
        return _page(request, connector)
    client: dict[str, Any] = {"client_id": request.POST.get("client_id", "").strip()}
    if secret := request.POST.get("client_secret", "").strip():
        client["client_secret"] = secret
    callback = unquote(reverse("connector-signed-in", args=[connector.pk, "{issuer_hash}"]))
    try:
        update_connector(connector, **client)
        link = sign_in.start(connector, _origin(request) + callback, _session(request))
    except ValidationError as error:
        return _page(request, connector, problem=error.messages[0])
    except Conflict as error:
        return _page(request, connector, problem=str(error))
    return _page(request, connector, link=link, host=urlsplit(link).netloc)


@signed_in
def finish_sign_in(request: Visit, connector_id: UUID, issuer_hash: str) -> HttpResponse:
    from turns.connectors import sign_in

    connector = get_object_or_404(Connector.objects.owned_by(request.user), pk=connector_id)
    try:
        sign_in.finish(connector, _origin(request) + request.get_full_path(), _session(request))
    except Conflict as error:
        return _page(request, connector, problem=str(error))
    refresh_connector(connector)
    return redirect("connector-sign-in", connector.pk)


def _origin(request: Visit) -> str:
    return str(settings.PUBLIC_URL or f"{request.scheme}://{request.get_host()}")


def _session(request: Visit) -> str:
    return request.session.session_key or ""


def _page(request: Visit, connector: Connector, **context: Any) -> HttpResponse:
    bot = connector.bots.first() or Bot.objects.owned_by(request.user).first()
    return page(request, "connector_sign_in", connector=connector, back_to=bot, **context)

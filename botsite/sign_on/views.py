"""Going to the provider and coming back: to sign in, accept an invitation or link an account."""

import logging
from datetime import timedelta
from typing import Any, cast

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.models import User
from django.contrib.auth.views import redirect_to_login
from django.db import IntegrityError
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from botsite.console.links import holder_of
from botsite.console.pages import Visit, signed_in
from botsite.console.sign_in import spent_link
from botsite.sign_on import admission
from botsite.sign_on.errors import Fault, Refusal
from botsite.users import adopt_zone

log = logging.getLogger(__name__)

# After this the provider is asked again, so whoever it has dropped is out.
SESSION_LIFE = timedelta(days=1)

Purpose = dict[str, Any]


@require_POST
@never_cache
def start(request: HttpRequest) -> HttpResponse:
    place = request.POST.get("next", "")
    is_ours = url_has_allowed_host_and_scheme(place, request.get_host(), request.is_secure())
    return _leave(request, {"next": place} if is_ours else {})


@require_POST
@never_cache
def accept(request: HttpRequest, user_id: int, token: str) -> HttpResponse:
    if not (user := holder_of(user_id, token)):
        return spent_link(request)
    return _leave(request, {"invitee": [user.pk, user.password]})


@require_POST
@signed_in
def link(request: Visit) -> HttpResponse:
    # Otherwise whoever last used the provider in this browser would be linked, unseen.
    return _leave(request, {"link": request.user.pk}, prompt="login")


def _leave(request: HttpRequest, purpose: Purpose, **asks: str) -> HttpResponse:
    from botsite.sign_on import provider  # Most servers never need Authlib.

    origin = settings.PUBLIC_URL or f"{request.scheme}://{request.get_host()}"
    purpose["zone"] = request.POST.get("timezone", "")[:100]
    try:
        if settings.PUBLIC_URL and request.headers.get("Origin", origin) != origin:
            raise Refusal(f"Sign-on works only at {origin}, where the provider sends you back.")
        url = provider.begin(request, origin + reverse("sign-on-callback"), purpose, **asks)
    except Refusal as refusal:
        return _turn_back(request, purpose, refusal)
    # A browser holds every redirect that follows a form to the policy's `form-action`, and a
    # provider may pass people on to any other. A page that moves on by itself ends the form's part.
    response = render(request, "console/sign_on.html", {"url": url})
    response["Refresh"] = f"0; url={url}"
    return response


@require_GET
@never_cache
def callback(request: HttpRequest) -> HttpResponse:
    from botsite.sign_on import provider

    purpose: Purpose = {}
    try:
        purpose = provider.purpose_of(request)
        person = provider.finish(request)
        if "link" in purpose:
            if request.user.pk != purpose["link"]:
                raise Refusal("You were signed out meanwhile, so nothing was linked.")
            admission.link(person, cast(User, request.user))
            messages.success(request, "Your account is linked. You can now use single sign-on.")
            return redirect("account")
        if "invitee" in purpose:
            user = admission.accept_invitation(person, *purpose["invitee"])
        else:
            user = admission.admit(person)
    except IntegrityError:
        return _turn_back(request, purpose, Refusal("Two sign-ons crossed. Start again."))
    except Refusal as refusal:
        return _turn_back(request, purpose, refusal)
    if "invitee" in purpose or user.last_login is None:
        adopt_zone(user, purpose["zone"])
    login(request, user)
    request.session.set_expiry(SESSION_LIFE)
    return HttpResponseRedirect(purpose.get("next") or reverse("home"))


def _turn_back(request: HttpRequest, purpose: Purpose, refusal: Refusal) -> HttpResponse:
    text = str(refusal).strip()
    if isinstance(refusal, Fault):
        log.error("Single sign-on failed. %s `botsite doctor sign-on` checks it.", text)
        text = f"Single sign-on is not working. Tell whoever runs this server: {text}"
    else:
        log.warning("A sign-on was refused: %s", text)
    if "invitee" in purpose:
        text += " To try again, or to choose a password, open an invitation link."
    messages.error(request, text)
    if "link" in purpose:
        return redirect("account")
    return redirect_to_login(purpose["next"]) if purpose.get("next") else redirect("login")


urlpatterns = [
    path("", start, name="sign-on"),
    path("invitation/<int:user_id>/<token>/", accept, name="sign-on-invitation"),
    path("link/", link, name="sign-on-link"),
    path("callback/", callback, name="sign-on-callback"),
]

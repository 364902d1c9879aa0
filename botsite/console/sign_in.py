"""Getting in: by link, by invitation and by password."""

from typing import cast

from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_required
from django.contrib.auth.forms import SetPasswordForm
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from botsite.console.links import holder_of
from botsite.users import adopt_zone, invited_users, needs_group


@require_GET
@never_cache
def welcome(request: HttpRequest, user_id: int, token: str) -> HttpResponse:
    if user := holder_of(user_id, token):
        login(request, user)
    elif request.user.pk != user_id:
        return spent_link(request)
    return redirect("first-password")


@login_required
def first_password(request: HttpRequest) -> HttpResponse:
    user = cast(User, request.user)
    return redirect("home") if user.has_usable_password() else _choose_password(request, user)


@never_cache
def invitation(request: HttpRequest, user_id: int, token: str) -> HttpResponse:
    user = holder_of(user_id, token)
    if not user:
        return spent_link(request)
    is_invited = invited_users().filter(pk=user_id).exists()
    action = reverse("sign-on-invitation", args=[user_id, token]) if is_invited else ""
    return _choose_password(request, user, action)


def _choose_password(request: HttpRequest, user: User, sign_on_url: str = "") -> HttpResponse:
    if needs_group(user):  # With a password they would never have to ask the provider again.
        messages.error(request, "You get in by single sign-on, so you have no password here.")
        return redirect("account")
    form = SetPasswordForm(user, request.POST or None)
    form.fields["new_password1"].label = "Password"
    form.fields["new_password2"].label = "Password again"
    if not form.is_valid():
        context = {"form": form, "holder": user, "action": sign_on_url}
        return render(request, "console/first_password.html", context)
    login(request, form.save())
    adopt_zone(user, request.POST.get("timezone", ""))
    return redirect("home")


def spent_link(request: HttpRequest) -> HttpResponse:
    return render(request, "console/spent_link.html", status=403)


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    return render(request, "console/stale_form.html", {"reason": reason}, status=403)

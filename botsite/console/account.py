"""A person's account and tokens, and staff's invitations."""

from django import forms
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm, UsernameField
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.views.decorators.http import require_POST

from botsite.console.links import invitation_link
from botsite.console.pages import Visit, page, signed_in
from botsite.tokens import tokens_of
from botsite.users import WITHDRAWN, invite, invited_users, withdraw_invitation
from turns import access
from turns.actions.accounts import notify_urls_of
from turns.models.accounts import zone_names


@signed_in
def account(request: Visit) -> HttpResponse:
    names = {str(pk): name for pk, name in access.bots_of(request.user).values_list("pk", "name")}
    tokens = [
        (token, [names.get(pk, "a bot that you no longer have") for pk in token.bots or ()])
        for token in tokens_of(request.user).order_by("-created_at")
    ]
    return page(
        request,
        "account",
        tokens=tokens,
        now=timezone.now(),
        notify_urls="\n".join(notify_urls_of(request.user)),
        zones=sorted(zone_names()),
    )


@signed_in
def change_password(request: Visit) -> HttpResponse:
    if not request.user.has_usable_password():
        return redirect("first-password")
    form = PasswordChangeForm(request.user, request.POST or None)
    if not form.is_valid():
        return page(request, "password", form=form)
    update_session_auth_hash(request, form.save())
    messages.success(request, "Your password is changed, and your other browsers are signed out.")
    return redirect("account")


class Invitation(forms.Form):
    username = UsernameField(max_length=150, validators=[User.username_validator])

    def clean_username(self) -> str:
        name = self.cleaned_data["username"]
        taken = User.objects.filter(username__iexact=name).exists()
        if taken and not invited_users().filter(username=name).exists():
            raise forms.ValidationError("A user has this name already.")
        return str(name)


@signed_in
def people(request: Visit) -> HttpResponse:
    if not request.user.is_staff:
        raise PermissionDenied
    form, invitation = Invitation(request.POST or None), {}
    if form.is_valid():
        invitee = invite(form.cleaned_data["username"])
        form, invitation = Invitation(), {"invitee": invitee, "link": invitation_link(invitee)}
    everyone = User.objects.select_related("identity").order_by("username")
    invited = invited_users()
    lists = {
        "people": everyone,
        "invited": invited,
        "withdrawn": invited.filter(password=WITHDRAWN),
    }
    return page(request, "people", form=form, **lists, **invitation)


@require_POST
@signed_in
def withdraw(request: Visit, user_id: int) -> HttpResponse:
    if not request.user.is_staff:
        raise PermissionDenied
    if withdraw_invitation(user_id):
        messages.success(request, "The invitation is withdrawn. Its link no longer works.")
    else:
        messages.error(request, "They have joined already. You can deactivate them in the admin.")
    return redirect("people")

"""The owner's account and tokens, and staff's invitations."""

from django import forms
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm, UsernameField
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST
from knox.models import AuthToken

from botsite.console.links import invitation_link
from botsite.console.pages import Visit, page, signed_in
from botsite.tokens import issue_token
from botsite.users import WITHDRAWN, invite, invited_users, withdraw_invitation
from turns.actions.accounts import notify_urls_of
from turns.models.accounts import zone_names


@signed_in
def account(request: Visit) -> HttpResponse:
    """A post makes a token, which this one answer shows."""
    token = issue_token(request.user) if request.method == "POST" else ""
    return page(
        request,
        "account",
        token=token,
        tokens=AuthToken.objects.filter(user=request.user).order_by("-created"),
        notify_urls="\n".join(notify_urls_of(request.user)),
        zones=sorted(zone_names()),
    )


@require_POST
@signed_in
def revoke_token(request: Visit, key: str) -> HttpResponse:
    get_object_or_404(AuthToken, user=request.user, token_key=key).delete()
    return HttpResponse(status=204)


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

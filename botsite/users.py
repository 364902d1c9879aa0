"""Users, and the tokens and sessions that let them in."""

from typing import Any

from django.contrib.auth import SESSION_KEY
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.signals import post_save
from django.dispatch import receiver
from knox.models import AuthToken

# A link is signed over its user's password, so any new unusable password voids it. This one also
# records that no link is out.
WITHDRAWN = "!withdrawn"


@transaction.atomic
def ensure_user(username: str, *, staff: bool = False) -> User:
    user = User.objects.filter(username=username).first()
    if user is None:
        user = User(username=username)
        user.set_unusable_password()
        user.full_clean()
    if not user.is_active:
        raise ValidationError(f"{username} is deactivated. Activate them in the admin first.")
    if staff:
        user.is_staff = user.is_superuser = True
    user.save()
    return user


def invited_users() -> QuerySet[User]:
    """Users who have never been in. A link to anyone else's account would hand it to staff."""
    return User.objects.filter(
        is_active=True,
        is_staff=False,
        last_login=None,
        password__startswith="!",
        auth_token_set=None,
        bots=None,
    )


def invite(username: str) -> User:
    """Return the user to make an invitation link for. Their earlier links stop working."""
    invitee = invited_users().filter(pk=ensure_user(username).pk)
    invitee.update(password=make_password(None))
    return invitee.get()


def withdraw_invitation(user_id: int) -> bool:
    """Return False if there is no such invitation, as when it has been accepted."""
    return bool(invited_users().filter(pk=user_id).update(password=WITHDRAWN))


@receiver(post_save, sender=User)
def shut_out_deactivated(instance: User, raw: bool, **_: Any) -> None:
    """Both are refused anyway while the user is inactive. Gone, they cannot come back to life."""
    if instance.is_active or raw:
        return
    AuthToken.objects.filter(user=instance).delete()
    for session in Session.objects.iterator():
        if session.get_decoded().get(SESSION_KEY) == str(instance.pk):
            session.delete()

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

from botsite.models import Identity
from turns.models import Account, Pairing, PairingCode
from turns.models.accounts import zone_names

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
    if staff and not user.is_staff and user.pk and needs_group(user):
        # They may have chosen the name at the provider, in the hope of just this.
        raise ValidationError(f"{username} came in by sign-on. Make them staff in the admin.")
    if staff:
        user.is_staff = user.is_superuser = True
    user.save()
    return user


def adopt_zone(user: User, zone: str) -> None:
    """Start a new account in its browser's time zone."""
    if zone in zone_names():
        Account.objects.filter(user=user, timezone="UTC").update(timezone=zone)


def needs_group(user: User) -> bool:
    """Whether all that lets them in is a group at the sign-on provider."""
    return Identity.objects.filter(user=user, needs_group=True).exists()


def has_lapsed(user: User) -> bool:
    """Whether they need such a group, and are not known to be in it any more."""
    identity = Identity.objects.filter(user=user).first()
    return identity is not None and identity.has_lapsed


def invited_users() -> QuerySet[User]:
    """Users who have never been in. A link to anyone else's account would hand it to staff."""
    return User.objects.filter(
        is_active=True,
        is_staff=False,
        last_login=None,
        password__startswith="!",
        auth_token_set=None,
        bots=None,
        identity=None,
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
    """Each is refused anyway while the user is inactive. Gone, they cannot come back to life."""
    if instance.is_active or raw:
        return
    for model in (AuthToken, Pairing, PairingCode):
        model.objects.filter(user=instance).delete()
    for session in Session.objects.iterator():
        if session.get_decoded().get(SESSION_KEY) == str(instance.pk):
            session.delete()

"""Who gets in by sign-on, and as which user."""

import re
import unicodedata
from itertools import count

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from botsite.models import Identity
from botsite.sign_on import groups
from botsite.sign_on.claims import Person
from botsite.sign_on.errors import Refusal
from botsite.users import invited_users
from turns.events.log import wake_streams

MAX_NAME_CHARS = 140


def admit(person: Person) -> User:
    """Return the person's user, who is made now if a named group lets them in."""
    with transaction.atomic():
        identity = _identity_of(person) or _enrol(person)
        if not identity.user.is_active:
            raise Refusal("Your account here has been deactivated. Ask this server's staff.")
        _record(identity, person)
    # Out here, so that what a refusal takes away is committed.
    if identity.refused:
        raise Refusal(f"You are no longer in a group that may use this server. {_advice(person)}")
    return identity.user


@transaction.atomic
def accept_invitation(person: Person, user_id: int, password: str) -> User:
    """`password` is the unusable one that the link was signed over. A newer link replaced it."""
    _require_no_other_user(person, user_id)
    invitee = invited_users().filter(pk=user_id, password=password)
    if not invitee.update(last_login=timezone.now()):
        raise Refusal("This invitation has been used, replaced or withdrawn. Ask for a new link.")
    return link(person, User.objects.get(pk=user_id))


@transaction.atomic
def link(person: Person, user: User) -> User:
    _require_no_other_user(person, user.pk)
    identity = Identity.objects.filter(user=user).first() or Identity(user=user, needs_group=False)
    if identity.issuer == person.issuer and identity.subject != person.subject:
        raise Refusal("Your account is linked to another at the provider. Staff can unlink it.")
    if identity.needs_group and not person.is_in_a_named_group:
        raise Refusal(f"That account is in no group that may use this server. {_advice(person)}")
    identity.issuer, identity.subject = person.issuer, person.subject
    _record(identity, person)
    return user


def _identity_of(person: Person) -> Identity | None:
    known = Identity.objects.filter(issuer=person.issuer, subject=person.subject)
    return known.select_for_update().first()


def _require_no_other_user(person: Person, user_id: int) -> None:
    if (identity := _identity_of(person)) and identity.user_id != user_id:
        raise Refusal(f"That account at the provider already signs in here as {identity.user}.")


def _enrol(person: Person) -> Identity:
    if not person.is_in_a_named_group:
        raise Refusal(
            "You have not been invited, and are in no group that may use this server. "
            f"{_advice(person)} If you have a password here, sign in with it, and link "
            "your account under Account."
        )
    user = User.objects.create_user(_free_username(person.name))
    return Identity(user=user, issuer=person.issuer, subject=person.subject, needs_group=True)


def _advice(person: Person) -> str:
    if person.groups is None and settings.OIDC_GROUPS:
        return (
            f"The provider sent no claim named {settings.OIDC_GROUPS_CLAIM}: ask this server's "
            "staff to check BOTSITE_OIDC_GROUPS_CLAIM and BOTSITE_OIDC_SCOPES."
        )
    return "Ask this server's staff."


def _record(identity: Identity, person: Person) -> None:
    identity.refused = identity.needs_group and not person.is_in_a_named_group
    identity.signed_on_at = timezone.now()
    identity.save()
    groups.keep_in_step(identity, () if identity.refused else person.groups or ())
    if identity.refused:
        # Sessions and links are signed over the password, so this ends them too. Tokens are only
        # suspended, as the cause may be a mistake in the settings.
        identity.user.set_unusable_password()
        identity.user.save(update_fields=["password"])
        identity.user.pairings.all().delete()
        wake_streams([identity.user_id])


def _free_username(suggested: str) -> str:
    """In ASCII, so that it cannot pass for another's in an approval or the trail."""
    plain = unicodedata.normalize("NFKD", suggested).encode("ascii", "ignore").decode()
    stem = re.sub(r"[^\w.@+-]+", "-", plain)[:MAX_NAME_CHARS].strip("-.")
    if not re.search("[A-Za-z]", stem):  # The API would take a number for an id.
        stem = f"user{stem}"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if not User.objects.filter(username__iexact=name).exists())

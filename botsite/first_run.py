"""What `up` provides for the person at this machine."""

from pathlib import Path

from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import Q
from rest_framework.exceptions import AuthenticationFailed

from botsite.api.framework import BearerAuthentication
from botsite.tokens import issue_token
from botsite.users import ensure_user

FIRST_USERNAME = "owner"


def token_file() -> Path:
    """Return where the token that `chat` reads is saved."""
    return Path(settings.HOME, "keys", "chat-token")


def local_owner() -> User:
    """Return the user of the saved token. If none works, save one for the first of the staff."""
    try:
        return BearerAuthentication().authenticate_credentials(token_file().read_bytes().strip())[0]
    except (FileNotFoundError, AuthenticationFailed):
        staff = User.objects.filter(is_staff=True, is_active=True).order_by("pk")
        # Its link would offer a password to the account of someone who uses only sign-on.
        staff = staff.filter(Q(identity=None) | ~Q(password__startswith="!"))
        owner = staff.exclude(identity__needs_group=True).first() or ensure_user(
            _free_username(), staff=True
        )
    token_file().touch(mode=0o600)
    token_file().write_text(issue_token(owner))
    return owner


def _free_username() -> str:
    """Never an existing user's, who would become staff."""
    taken = set(User.objects.values_list("username", flat=True))
    names = (f"{FIRST_USERNAME}{number or ''}" for number in range(len(taken) + 1))
    return next(name for name in names if name not in taken)

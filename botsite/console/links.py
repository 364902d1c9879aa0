"""Links that let one user in, once."""

from typing import Any

from django.contrib.auth.models import User
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.urls import reverse

from turns.base.links import public_url


class _OneTimeTokens(PasswordResetTokenGenerator):
    """Signing in changes `last_login`, which voids every token that was made before."""

    key_salt = "botsite.console.links"

    def _make_hash_value(self, user: Any, timestamp: int) -> str:
        return f"{user.pk}{user.password}{user.last_login}{timestamp}"


_tokens = _OneTimeTokens()


def sign_in_link(user: User) -> str:
    """Opening it signs the user in, and asks for a password if they have none."""
    return _link("welcome", user)


def invitation_link(user: User) -> str:
    """Only choosing a password uses it up, so a chat app's link preview does not."""
    return _link("invitation", user)


def _link(route: str, user: User) -> str:
    return public_url() + reverse(route, args=[user.pk, _tokens.make_token(user)])


def holder_of(user_id: int, token: str) -> User | None:
    user = User.objects.filter(pk=user_id, is_active=True).first()
    return user if _tokens.check_token(user, token) else None

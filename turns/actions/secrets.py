"""What an owner does to a bot's vault."""

from typing import Any

from django.contrib.auth.models import User

from turns.events.lock import change_by
from turns.models import Bot, Secret
from turns.secrets import vault


def save_secret(bot: Bot, name: str, *, by: User, **fields: Any) -> Secret:
    with change_by(by, bot):
        return vault.store_secret(bot, name, **fields)


def delete_secret(secret: Secret, *, by: User) -> None:
    with change_by(by, secret.bot):
        secret.delete()

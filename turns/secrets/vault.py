"""A bot's secrets: storing them, and letting tools use them."""

import re
import time
import warnings
from collections.abc import Iterator, Sequence
from uuid import UUID

import pyotp
from cryptography.fernet import InvalidToken
from django.core.exceptions import ValidationError
from django.db.models import TextField
from django.db.models.functions import Cast
from pyotp.exceptions import InsecureSecretWarning

from guests import allow_list
from policy.matching.urls import Url
from policy.plumbing.encryption import decrypt
from turns.base.errors import CallFailed
from turns.base.text import storable
from turns.events.lock import owner_lock
from turns.models import Bot, Secret
from turns.models.secrets import SECRET_CHARS
from turns.secrets.masking import mask, mask_for

# A code that was typed into a page is still there a few periods later.
MASKED_TOTP_PERIODS = 4
# A shorter value would be found in every message.
MIN_IN_WORDS = 4
MAX_PLACES = 50

# A secret's name, its value still encrypted, and whether it is a TOTP seed.
Sealed = tuple[str, str, bool]

# The site chooses how long a seed is, and many choose 80 bits.
warnings.filterwarnings("ignore", category=InsecureSecretWarning)


def store_secret(
    bot: Bot,
    name: str,
    value: str | None = None,
    origins: Sequence[str] | None = None,
    totp: bool | None = None,
    hosts: Sequence[str] | None = None,
) -> Secret:
    """Add the secret, or change the one of that name. What is not given is kept."""
    with owner_lock(bot.owner_id):
        secret = bot.secrets.filter(name=name).first() or Secret(bot=bot, name=name)
        if origins is not None:
            secret.origins = _clean_origins(origins)
        if hosts is not None:
            secret.hosts = clean_hosts(hosts)
        if totp is not None:
            secret.totp = totp
        try:
            secret.value = _clean_value(secret.value if value is None else value, secret)
        except InvalidToken:
            problem = "The server lacks the key to this secret. Give its value again."
            raise ValidationError({"value": problem}) from None
        secret.clean_fields(exclude=["bot"])
        secret.save()
        return secret


def clean_hosts(hosts: Sequence[str]) -> list[str]:
    try:
        cleaned = sorted(allow_list.clean(list(hosts)))
    except ValidationError as error:
        raise ValidationError({"hosts": error.message.replace(" or *,", ",")}) from None
    if any(allow_list.split(host)[0] == "*" for host in cleaned):
        raise ValidationError({"hosts": "* would send the secret anywhere. Name its hosts."})
    return cleaned


def _clean_origins(origins: Sequence[str]) -> list[str]:
    if bad := [origin for origin in origins if not origin_of(origin)]:
        raise ValidationError({"origins": f"{bad[0]!r} is not like https://example.com."})
    return sorted({*map(origin_of, origins)})


def _clean_value(value: str, secret: Secret) -> str:
    if not 0 < len(value) <= SECRET_CHARS or storable(value) != value:
        problem = f"A value has 1 to {SECRET_CHARS:,} characters, and no NUL."
        raise ValidationError({"value": problem})
    if secret.totp:
        value = value.strip() if "://" in value else "".join(value.split()).upper()
        try:
            _generator(value).now()
        except (ValueError, TypeError, ArithmeticError):
            problem = "A TOTP seed is base32 text, or an otpauth://totp/ address."
            raise ValidationError({"value": problem}) from None
    elif secret.hosts:
        value = value.rstrip("\r\n")  # As it is read from a file.
        if not value or re.search(r"[\x00-\x1f\x7f]", value):
            problem = "A secret with hosts is sent in a header, so its value must be one line."
            raise ValidationError({"hosts": problem})
    return value


def origin_of(url: str) -> str:
    """Return a web address's origin as a browser spells it, or nothing if it has none."""
    origin = Url(url, is_origin=True).suggest()
    return origin if "://" in url and "*" not in origin else ""


def find(bot: Bot, name: str) -> Secret:
    secret = bot.secrets.filter(name=name).first()
    if secret is None:
        known = ", ".join(bot.secrets.values_list("name", flat=True)) or "none"
        raise CallFailed(f"The vault has no secret named {name}. It has: {known}.")
    return secret


def describe(secret: Secret) -> str:
    """Return its name, and what the model must know to use it."""
    text = secret.name + (" (gives the current one-time code)" if secret.totp else "")
    if secret.hosts:
        return (
            f"{text} (shell only, in headers or Basic credentials sent to {', '.join(secret.hosts)}"
            ". The variable is a placeholder that ends with its command, so never save it)"
        )
    return text + (f" (browser only, at {', '.join(secret.origins)})" if secret.origins else "")


def reveal(bot: Bot, name: str, origin: str | None = None) -> str:
    """Return what a tool should use. Only the browser has an `origin` to give."""
    secret = find(bot, name)
    if secret.hosts:
        raise CallFailed(
            f"{name} cannot be typed or filled in. It works only through shell's `secrets`, in "
            f"the headers of requests to {', '.join(secret.hosts)}."
        )
    if secret.origins and origin_of(origin or "") not in secret.origins:
        places = ", ".join(secret.origins)
        raise CallFailed(f"{name} can be filled in only by the browser tool, and only at {places}.")
    return current_value(secret)


def current_value(secret: Secret) -> str:
    try:
        return _generator(secret.value).now() if secret.totp else secret.value
    except InvalidToken:
        problem = f"The server lacks the key to {secret.name}. Ask for the secret again."
        raise CallFailed(problem) from None


def sealed_secrets(bot_id: UUID) -> list[Sealed]:
    token = Cast("value", TextField())
    secrets = Secret.objects.filter(bot_id=bot_id).order_by("name")
    return list(secrets.values_list("name", token, "totp"))


def values_to_mask(bot: Bot) -> Iterator[tuple[str, str]]:
    return values_in(sealed_secrets(bot.pk))


def values_in(secrets: Sequence[Sealed]) -> Iterator[tuple[str, str]]:
    for name, token, totp in secrets:
        try:
            value = decrypt(token)
        except InvalidToken:
            continue
        yield name, value
        if totp:
            generator = _generator(value)
            yield name, generator.secret
            for periods in range(MASKED_TOTP_PERIODS):
                yield name, generator.at(int(time.time()) - periods * generator.interval)


def masked(bot: Bot, words: str) -> str:
    """Return what the owner or the bot wrote, without any value that slipped into it."""
    return mask(words, (pair for pair in values_to_mask(bot) if len(pair[1]) >= MIN_IN_WORDS))


def refuse_masks(bot: Bot, text: str) -> None:
    """Stop text that was read masked from being written back over the real value."""
    for name in bot.secrets.values_list("name", flat=True):
        if mask_for(name) in text:
            raise CallFailed(
                f"{mask_for(name)} only stands in for the secret's value, and must not be written "
                "in its place. Edit around it, or use the shell with `secrets`."
            )


def _generator(seed: str) -> pyotp.TOTP:
    generator = pyotp.parse_uri(seed) if "://" in seed else pyotp.TOTP(seed)
    if not isinstance(generator, pyotp.TOTP) or not generator.secret:
        raise ValueError("not a TOTP seed")
    return generator

"""Whether the operator's settings are enough for sign-on."""

from urllib.parse import urlsplit

from django.conf import settings

LOOPBACK = "localhost", "127.0.0.1", "::1"


def _required() -> dict[str, str]:
    return {
        "BOTSITE_OIDC_ISSUER": settings.OIDC_ISSUER,
        "BOTSITE_OIDC_CLIENT_ID": settings.OIDC_CLIENT_ID,
        "BOTSITE_OIDC_CLIENT_SECRET": settings.OIDC_CLIENT_SECRET,
    }


def is_wanted() -> bool:
    return any(_required().values()) or bool(settings.OIDC_GROUPS)


def fault() -> str:
    """Say what is wrong with the settings, if anything, without asking the provider."""
    if missing := [name for name, value in _required().items() if not value]:
        return f"{' and '.join(missing)} must be set."
    if garbled := [name for name, value in _required().items() if not _is_plain(value)]:
        return f"{' and '.join(garbled)} must be printable ASCII. Look for curly quotes."
    if not is_safe_url(settings.OIDC_ISSUER) or set(settings.OIDC_ISSUER) & set("?#@ "):
        return "BOTSITE_OIDC_ISSUER must be like https://HOST or https://HOST/PATH."
    if "/.well-known/" in settings.OIDC_ISSUER:
        return "BOTSITE_OIDC_ISSUER must end before /.well-known/."
    return ""


def _is_plain(value: str) -> bool:
    return value.isascii() and value.isprintable()


def is_safe_url(url: object) -> bool:
    """The client's secret and people's tokens travel to it, so only loopback may go without TLS."""
    if not isinstance(url, str) or not _is_plain(url):
        return False
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    schemes = ("http", "https") if parts.hostname in LOOPBACK else ("https",)
    return bool(parts.hostname) and parts.scheme in schemes

"""The address at which people reach this server."""

from pathlib import Path

from django.conf import settings


def _served_file() -> Path:
    return Path(settings.HOME, "run", "address")


def remember_served(url: str) -> None:
    """Leave word of the web process's address for the other processes of this machine."""
    _served_file().write_text(url)


def public_url() -> str:
    if settings.PUBLIC_URL:
        return str(settings.PUBLIC_URL)
    return _served_file().read_text() if _served_file().exists() else "http://127.0.0.1:8000"

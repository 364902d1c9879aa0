"""What each process writes to its standard error."""

import json
import logging
import re
from datetime import UTC, datetime

from botsite.settings import environment as env

URL = re.compile(r"(?i)([a-z][a-z0-9+]{0,20})://(?:[^\s/?#]*@)?([\w.:\[\]-]*)(\S*)")
# In the URL of a notification service, such as tgram://, what looks like the host is a token.
SCHEMES_WITH_HOSTS = "http", "https", "ws", "wss", "redis", "rediss", "postgres", "postgresql"
PUNCTUATION = "/.,;:)'\""
# How HTTP libraries quote a request without its host.
PATH = re.compile(r"""(url: |\b(?:GET|POST|PUT|PATCH|DELETE|HEAD|WebSocket) ['"]?)/\S+""")


def _without_credentials(text: str, record: logging.LogRecord) -> str:
    """Cut every URL down to its host: any other part of it may be a credential."""
    request = getattr(record, "request", None)
    if len(path := getattr(request, "path", "")) > 1:
        # A hook's path or a sign-in link's is its key. The route says as much, without that.
        route = getattr(getattr(request, "resolver_match", None), "route", "...")
        for spelling in (path, path.encode("unicode_escape").decode()):
            text = text.replace(spelling, f"/{route}")
    return PATH.sub(r"\1/...", URL.sub(_host_only, text))


def _host_only(url: re.Match[str]) -> str:
    scheme, host, rest = url.groups()
    if scheme.lower() not in SCHEMES_WITH_HOSTS:
        return f"{scheme}://..."
    return f"{scheme}://{host}{'/...' if rest.strip(PUNCTUATION) else rest}"


def _turn_of(record: logging.LogRecord) -> str:
    """The turn that the call named in `extra`, or else the one whose step made the call."""
    return str(getattr(record, "turn", "") or getattr(record, "step_of", ""))


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _without_credentials(super().format(record), record)

    def formatMessage(self, record: logging.LogRecord) -> str:
        turn = _turn_of(record)
        source = f"{record.name} turn={turn}" if turn else record.name
        return f"{self.formatTime(record)} {record.levelname} {source}: {record.message}"


class JSONFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname,
            "logger": record.name,
            "turn": _turn_of(record),
            "message": record.getMessage(),
            "traceback": self.formatException(record.exc_info) if record.exc_info else "",
        }
        return json.dumps(
            {name: _without_credentials(value, record) for name, value in fields.items() if value}
        )


_format = env.matching("BOTSITE_LOG_FORMAT", "text", "(?i)text|json", "text or json").lower()
_level = env.matching(
    "BOTSITE_LOG_LEVEL", "info", "(?i)debug|info|warning|error", "debug, info, warning or error"
).upper()

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"text": {"()": TextFormatter}, "json": {"()": JSONFormatter}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": _format}},
    # The level is for Botsite's own packages. Below a warning, libraries log what they send.
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        **{package: {"level": _level} for package in ("botsite", "turns", "guests", "policy")},
        "django": {"handlers": [], "level": "ERROR"},
        # paramiko logs a traceback for each dropped connection, which its callers report anyway.
        "paramiko": {"level": "CRITICAL"},
        # These quote parts of a notification URL in ways that no pattern could find.
        "apprise": {"level": "CRITICAL"},
        # It logs whole requests when one fails, which its caller reports anyway.
        "slack_sdk": {"level": "CRITICAL"},
        "urllib3": {"level": "CRITICAL"},
    },
}

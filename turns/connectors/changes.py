"""What an owner does with connectors."""

import json
import re
from collections.abc import Iterable
from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction

from policy import rules
from turns.base.text import storable
from turns.connectors.refresh import refresh_connector
from turns.models import Bot, Connector
from turns.models.secrets import SECRET_NAME
from turns.web import http
from turns.web.http import WebError

URL_CHARS = 2000
MAX_HEADERS = 20
MAX_COMMAND_CHARS = 4000
MAX_SECRETS = 20
HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]{1,100}")
HEADER_VALUE = re.compile(r"[ -~]{1,8000}")
RESERVED_HEADER = re.compile(r"host|connection|content-.*|transfer-encoding|mcp-.*", re.IGNORECASE)
# What was given to one server, or learnt from it, and must not pass to another.
OF_ONE_SERVER = (
    *("url", "command", "headers_json", "secrets", "trust_read_only", "tools_json", "error"),
    *("instructions", "uses_sse", "sign_in", "sign_in_error", "wanted_scopes"),
    *("client_id", "client_secret", "client_issuer"),
)


def create_connector(owner: User, **fields: Any) -> Connector:
    return update_connector(Connector(owner=owner), **fields)


def update_connector(
    connector: Connector,
    *,
    url: str | None = None,
    command: str | None = None,
    headers: object = None,
    **plain: Any,
) -> Connector:
    """Change any of the fields that an owner sets. A server that is down is no fault."""
    if url and command:
        raise ValidationError({"command": "Give a URL or a command, not both."})
    moved = {}
    if url is not None and url.strip() != connector.url:
        moved["url"] = url and _checked_url(url)
    if command is not None and command.strip() != connector.command:
        moved["command"] = _checked_command(command)
    if moved:
        blank = Connector()
        plain = {field: getattr(blank, field) for field in OF_ONE_SERVER} | moved | plain
    if headers is not None:
        plain["headers_json"] = json.dumps(_checked_headers(headers))
    if "secrets" in plain:
        plain["secrets"] = _checked_secrets(plain["secrets"])
    if plain.get("client_id", connector.client_id) != connector.client_id:
        plain = {"client_secret": "", "client_issuer": ""} | plain
    try:
        _store(connector, plain)
    except IntegrityError:
        raise ValidationError({"name": "You already have a connector with this name."}) from None
    if connector.url and "headers_json" in plain:
        refresh_connector(connector)
    return connector


@transaction.atomic
def _store(connector: Connector, changes: dict[str, Any]) -> None:
    if not (new := connector._state.adding):
        connector.refresh_from_db(from_queryset=Connector.objects.select_for_update())
    old_name, old_secrets = connector.name, connector.secrets
    for field, value in changes.items():
        setattr(connector, field, value)
    _check_kind(connector)
    connector.clean_fields()
    connector.save()
    if new:
        return
    if connector.name != old_name:
        rules.follow_connector_rename(connector.owner_id, old_name, connector.name)
    if "url" in changes:
        rules.void_connector_allows(connector.owner_id, connector.name)
        connector.sign_in_records.all().delete()
    if "url" in changes or connector.secrets != old_secrets:
        connector.local_listings.all().delete()
        connector.sessions.update(connector=None)


def _check_kind(connector: Connector) -> None:
    if not (connector.url or connector.command):
        raise ValidationError({"url": "Give the server's URL, or the command that starts it."})
    if connector.url and connector.secrets:
        raise ValidationError({"secrets": "These are for a command. Give a URL's key in headers."})
    if connector.command and (connector.headers or connector.client_id):
        raise ValidationError({"headers": "A command takes secrets, not headers or a client id."})


def sign_out(connector: Connector) -> None:
    if connector.has_tokens:
        from turns.connectors import sign_in  # The MCP SDK takes a second to import.

        sign_in.sign_out(connector)


def delete_connector(connector: Connector) -> None:
    sign_out(connector)
    with transaction.atomic():
        rules.void_connector_allows(connector.owner_id, connector.name)
        connector.delete()


def enable_connectors(bot: Bot, connectors: Iterable[Connector]) -> None:
    """Make these, and no others, the bot's connectors."""
    connectors = list(connectors)
    if any(connector.owner_id != bot.owner_id for connector in connectors):
        raise ValidationError({"connectors": "You have no such connector."})
    bot.connectors.set(connectors)


def _checked_url(text: str) -> str:
    try:
        url = http.parse_url(text)
        if url.userinfo or len(text) > URL_CHARS:
            raise WebError(f"Use up to {URL_CHARS} characters, and headers for a password.")
        http.require_public(url)
    except WebError as error:
        raise ValidationError({"url": str(error)}) from None
    return text.strip()


def _checked_command(command: str) -> str:
    if len(command) > MAX_COMMAND_CHARS or storable(command) != command:
        problem = f"A command has up to {MAX_COMMAND_CHARS:,} characters, and no NUL."
        raise ValidationError({"command": problem})
    return command.strip()


def _checked_secrets(names: list[str]) -> list[str]:
    if len(names) > MAX_SECRETS or not all(re.fullmatch(SECRET_NAME, name) for name in names):
        problem = f"Give up to {MAX_SECRETS} names of secrets in a bot's vault, and no values."
        raise ValidationError({"secrets": problem})
    return sorted(set(names))


def _checked_headers(headers: object) -> dict[str, str]:
    if not isinstance(headers, dict) or len(headers) > MAX_HEADERS:
        raise ValidationError({"headers": f"Give an object of up to {MAX_HEADERS} headers."})
    for name, value in headers.items():
        if not HEADER_NAME.fullmatch(name) or RESERVED_HEADER.fullmatch(name):
            raise ValidationError({"headers": "One of these names is not a header you can set."})
        if not isinstance(value, str) or not HEADER_VALUE.fullmatch(value.strip()):
            raise ValidationError({"headers": f"{name} needs one line of ASCII text."})
    return {name: value.strip() for name, value in headers.items()}

"""What an owner does with connectors."""

import json
import re
from collections.abc import Iterable
from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction

from policy import rules
from turns.connectors.refresh import refresh_connector
from turns.models import Bot, Connector
from turns.web import http
from turns.web.http import WebError

URL_CHARS = 2000
MAX_HEADERS = 20
HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]{1,100}")
HEADER_VALUE = re.compile(r"[ -~]{1,8000}")
RESERVED_HEADER = re.compile(r"host|connection|content-.*|transfer-encoding|mcp-.*", re.IGNORECASE)


def create_connector(owner: User, *, url: str, **fields: Any) -> Connector:
    return update_connector(Connector(owner=owner), url=url, **fields)


def update_connector(
    connector: Connector, *, url: str | None = None, headers: object = None, **plain: Any
) -> Connector:
    """Change `url`, `headers`, `name` or `trust_read_only`. A server that is down is no fault."""
    if url is not None and url.strip() != connector.url:
        plain |= {"url": _checked_url(url), "headers_json": "{}", "tools_json": "[]"}
        plain.setdefault("trust_read_only", False)
    if headers is not None:
        plain["headers_json"] = json.dumps(_checked_headers(headers))
    try:
        _store(connector, plain)
    except IntegrityError:
        raise ValidationError({"name": "You already have a connector with this name."}) from None
    if "headers_json" in plain:
        refresh_connector(connector)
    return connector


@transaction.atomic
def _store(connector: Connector, changes: dict[str, Any]) -> None:
    if not (new := connector._state.adding):
        connector.refresh_from_db(from_queryset=Connector.objects.select_for_update())
    old_name = connector.name
    for field, value in changes.items():
        setattr(connector, field, value)
    connector.clean_fields()
    connector.save()
    if new:
        return
    if connector.name != old_name:
        rules.follow_connector_rename(connector.owner_id, old_name, connector.name)
    if "url" in changes:
        rules.void_connector_allows(connector.owner_id, connector.name)


@transaction.atomic
def delete_connector(connector: Connector) -> None:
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


def _checked_headers(headers: object) -> dict[str, str]:
    if not isinstance(headers, dict) or len(headers) > MAX_HEADERS:
        raise ValidationError({"headers": f"Give an object of up to {MAX_HEADERS} headers."})
    for name, value in headers.items():
        if not HEADER_NAME.fullmatch(name) or RESERVED_HEADER.fullmatch(name):
            raise ValidationError({"headers": "One of these names is not a header you can set."})
        if not isinstance(value, str) or not HEADER_VALUE.fullmatch(value.strip()):
            raise ValidationError({"headers": f"{name} needs one line of ASCII text."})
    return {name: value.strip() for name, value in headers.items()}

"""Keeping a connector's list of tools current, without letting a slow server hold up a turn."""

import json
import time
from collections.abc import Sequence
from dataclasses import asdict
from importlib import import_module
from typing import Any

from django.db import transaction
from django.utils import timezone

from policy.plumbing.threads import start_once
from policy.plumbing.waiting import CHECK_SECONDS, Check, release_connection
from turns.models import Connector
from turns.web.http import WebError

PATIENCE_SECONDS = 1.0


def refresh_connector(connector: Connector) -> None:
    """Ask the server for its tools. If that fails, keep those it had and note why."""
    from turns.connectors import client  # The MCP SDK takes a second to import.

    began = time.monotonic()
    found: dict[str, Any] = {"asked_at": timezone.now(), "error": ""}
    try:
        tools = client.list_tools(connector.url, connector.headers)
        found["tools_json"] = json.dumps([asdict(tool) for tool in tools])
    except WebError as error:
        found["error"] = "".join(filter(str.isprintable, str(error)))
    found["slow"] = time.monotonic() - began > PATIENCE_SECONDS
    with transaction.atomic():
        now = Connector.objects.select_for_update().filter(pk=connector.pk).first()
        if now and (now.url, now.headers) == (connector.url, connector.headers):
            connector.change(**found)


def refresh_briefly(connectors: Sequence[Connector], check: Check) -> None:
    """Ask them all at once, and wait a moment for those that were quick last time.

    A list that comes later is stored all the same, and serves the turn after.
    """
    if not connectors:
        return
    import_module("turns.connectors.client")  # Now, so that it does not count against a server.
    quick = [one for one in connectors if not one.slow]
    # One request at a time to each, so that they do not pile up on a hung server.
    threads = {one: start_once(f"connector-{one.pk}", refresh_connector, one) for one in connectors}
    release_connection()
    give_up = time.monotonic() + PATIENCE_SECONDS
    while late := [one for one in quick if threads[one].is_alive()]:
        if time.monotonic() >= give_up:
            Connector.objects.filter(pk__in=[one.pk for one in late]).update(slow=True)
            return
        check()
        threads[late[0]].join(CHECK_SECONDS)

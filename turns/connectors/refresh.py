"""Keeping a connector's list of tools current, without letting a slow server hold up a turn."""

import json
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import asdict
from datetime import timedelta
from importlib import import_module
from typing import TYPE_CHECKING, Any

from django.db import transaction
from django.utils import timezone

from guests import lifecycle
from guests.errors import GuestError
from policy.plumbing.threads import start_once
from policy.plumbing.waiting import CHECK_SECONDS, Check, never, release_connection
from turns.base.errors import CallFailed
from turns.base.text import storable
from turns.models import Bot, Connector, LocalListing
from turns.secrets import vault

# The MCP SDK takes a second to import, so what needs it is imported only when it is used.
if TYPE_CHECKING:
    from turns.connectors.client import Offer

PATIENCE_SECONDS = 1.0
# A command may have to download its server first.
START_SECONDS = 120
LOCAL_PATIENCE_SECONDS = 15
LOCAL_LISTING_KEPT = timedelta(days=1)


def refresh_connector(connector: Connector) -> None:
    """Ask the server for its tools. If that fails, keep those it had and note why.

    A command is run on the computer of the first bot that has it. Others ask at their next turn.
    """
    if connector.url:
        _refresh_remote(connector)
        return
    connector.local_listings.update(asked_at=None)
    if bot := connector.bots.exclude(guest__provider="none").order_by("created_at").first():
        _refresh_local(connector, bot)


def _refresh_remote(connector: Connector) -> None:
    from turns.connectors import client, remote, sessions, sign_in

    link = sessions.remote_link(connector)

    def ask() -> "Offer":
        try:
            return client.list_tools(link)
        except remote.SignInNeeded as refusal:
            raise CallFailed(sign_in.note_refusal(connector, refusal)) from None

    found = _found(connector, ask)
    with transaction.atomic():
        now = Connector.objects.select_for_update().filter(pk=connector.pk).first()
        if now and (now.url, now.headers) == (connector.url, connector.headers):
            if not found["error"]:
                found["uses_sse"] = link.uses_sse
                if now.sign_in == Connector.SignIn.NEEDED:
                    found["sign_in"] = Connector.SignIn.NONE
            connector.change(**found)
            connector.refresh_from_db(fields=["sign_in", "sign_in_error"])


def _refresh_local(connector: Connector, bot: Bot, check: Check = never) -> None:
    from turns.connectors import client, sessions

    def ask() -> "Offer":
        lifecycle.wake(bot.guest, check)
        with sessions.local_link(connector, bot, uuid.uuid4(), START_SECONDS) as link:
            return client.list_tools(link, START_SECONDS, check)

    found = _found(connector, ask)
    found["error"] = vault.masked(bot, found["error"])
    with transaction.atomic():
        now = Connector.objects.select_for_update().filter(pk=connector.pk).first()
        if now and now.command == connector.command and now.bots.filter(pk=bot.pk).exists():
            LocalListing.objects.update_or_create(connector=connector, bot=bot, defaults=found)
            connector.change(**found)  # For its owner to see. No bot is offered these.


def _found(connector: Connector, ask: Callable[[], "Offer"]) -> dict[str, Any]:
    """Return the fields of a listing."""
    began = time.monotonic()
    found: dict[str, Any] = {"asked_at": timezone.now(), "error": ""}
    try:
        offer = ask()
        found["tools_json"] = json.dumps([asdict(tool) for tool in offer.tools])
        found["instructions"] = storable(offer.instructions)
    except (CallFailed, GuestError) as error:
        found["error"] = "".join(filter(str.isprintable, " ".join(str(error).split())))
    patience_seconds = PATIENCE_SECONDS if connector.url else LOCAL_PATIENCE_SECONDS
    return found | {"slow": time.monotonic() - began > patience_seconds}


def refresh_for_turn(bot: Bot, check: Check) -> None:
    connectors = list(bot.connectors.all())
    _refresh_briefly([one for one in connectors if one.url], check)
    for connector in connectors:
        if connector.command and bot.guest.has_computer:
            _refresh_local_if_due(connector, bot, check)


def _refresh_local_if_due(connector: Connector, bot: Bot, check: Check) -> None:
    """Starting a server takes seconds, so a turn waits only for one whose tools it lacks."""
    known = connector.local_listings.filter(bot=bot).first()
    if not (known and known.asked_at) or (known.error and not known.slow):
        _refresh_local(connector, bot, check)
    elif known.error or known.asked_at < timezone.now() - LOCAL_LISTING_KEPT:
        own_copy = Bot.objects.get(pk=bot.pk)
        start_once(f"connector-{known.pk}", _refresh_local, connector, own_copy)


def _refresh_briefly(connectors: Sequence[Connector], check: Check) -> None:
    """Ask them all at once, and wait a moment for those that were quick last time.

    A list that comes later is stored all the same, and serves the turn after.
    """
    if not connectors:
        return
    import_module("turns.connectors.sessions")  # Now, so that it does not count against a server.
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

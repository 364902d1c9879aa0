"""The tools of the connectors that are enabled for a bot."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from django.dispatch import receiver

from policy.catalog import Category
from policy.plumbing.waiting import Check
from turns.base.errors import CallFailed
from turns.calls.registry import tool_source
from turns.calls.tool import LiveCall, Needs, Recovery, Result, Tool, failure
from turns.connectors import keeping
from turns.connectors.refresh import refresh_for_turn
from turns.engine import signals
from turns.models import Bot, Connector, Turn
from turns.models.remote_tools import RESOURCE_READER, RemoteTool
from turns.web import found
from turns.web.http import WebError

NEW_SESSION = "What it held from your earlier calls is gone. Your next call starts a new session."


@receiver(signals.opening)
def refresh_tools(turn: Turn, check: Check, **_: Any) -> None:
    refresh_for_turn(turn.bot, check)


@tool_source
def connected_tools(bot: Bot) -> Iterator[Tool]:
    for connector in bot.connectors.all():
        listing = connector.listing_for(bot)
        for remote in listing.remote_tools if listing else ():
            harmless = remote.read_only and connector.trust_read_only
            yield Tool(
                name=f"{connector.name}__{remote.name}",
                description=remote.description,
                schema=remote.schema,
                category=Category.CONNECTOR,
                parse=partial(_parse, remote),
                run=partial(_run, connector, remote),
                after_crash=Recovery.REPEAT if harmless else Recovery.REPORT_UNKNOWN,
                asks=not harmless,
                needs=Needs.NOTHING if connector.url else Needs.COMPUTER,
                connector=connector.name,
                doing=partial(_doing, connector),
            )


def _doing(connector: Connector, arguments: dict[str, Any]) -> str:
    return f"Using {connector.name}"


def _parse(remote: RemoteTool, arguments: dict[str, Any]) -> dict[str, Any]:
    if fault := remote.fault_in(arguments):
        raise CallFailed(f"Invalid arguments. {fault}")
    return arguments


def _run(
    connector: Connector, remote: RemoteTool, call: LiveCall, arguments: dict[str, Any]
) -> Result:
    # The MCP SDK takes a second to import.
    from turns.connectors import client, sessions, sign_in
    from turns.connectors.links import SessionLost
    from turns.connectors.remote import SignInNeeded

    name = connector.name
    try:
        with sessions.session_for(connector, call.record) as (link, session):
            had_session = bool(session.greeting)
            if remote == RESOURCE_READER:
                outcome = client.read_resource(link, session, arguments["uri"], call.check)
            else:
                outcome = client.call_tool(link, session, remote.remote_name, arguments, call.check)
    except SessionLost as cause:
        lost = f"This call was not run: your session with {name} was lost."
        return failure(f"{lost} {NEW_SESSION}\n{cause}")
    except SignInNeeded as refusal:
        return failure(f"{name} refused this call. {sign_in.note_refusal(connector, refusal)}")
    except WebError as error:
        ended = f" {NEW_SESSION}" if had_session and not session.greeting else ""
        return failure(
            f"{name} gave no result. {error} "
            f"If the call reached it, it may have had its effect: look before you try again.{ended}"
        )
    reader = f"{name}__{RESOURCE_READER.name}"
    if outcome.has_links and reader in call.turn.tools:
        outcome.texts.append(f"{reader} reads a link.")
    result = keeping.result_of(call, name, outcome)
    if connector.url:  # The model can change what a server inside its own computer says.
        found.keep_those_in(call.bot, result.text, found.Sent.in_arguments(arguments))
    return result

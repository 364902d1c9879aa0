"""The tools of the connectors that are enabled for a bot."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from django.dispatch import receiver

from policy.catalog import Category
from policy.plumbing.waiting import Check
from turns.base.errors import CallFailed
from turns.calls.registry import tool_source
from turns.calls.tool import LiveCall, Recovery, Result, Tool, failure
from turns.connectors.refresh import refresh_briefly
from turns.context import artifacts, pictures
from turns.engine import signals
from turns.models import Artifact, Bot, Connector, Turn
from turns.models.remote_tools import RemoteTool
from turns.web.http import WebError

MAX_PICTURES = 8


@receiver(signals.opening)
def refresh_tools(turn: Turn, check: Check, **_: Any) -> None:
    refresh_briefly(list(turn.bot.connectors.all()), check)


@tool_source
def connected_tools(bot: Bot) -> Iterator[Tool]:
    for connector in bot.connectors.all():
        for name, remote in connector.tools.items():
            harmless = remote.read_only and connector.trust_read_only
            yield Tool(
                name=name,
                description=remote.description,
                schema=remote.schema,
                category=Category.CONNECTOR,
                parse=partial(_parse, remote),
                run=partial(_run, connector, remote),
                after_crash=Recovery.REPEAT if harmless else Recovery.REPORT_UNKNOWN,
                asks=not harmless,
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
    from turns.connectors import client  # The MCP SDK takes a second to import.

    try:
        outcome = client.call_tool(
            connector.url, connector.headers, remote.remote_name, arguments, call.check
        )
    except WebError as error:
        return failure(
            f"{connector.name} gave no result. {error} "
            "If the call reached it, it may have had its effect: look before you try again."
        )
    return _result(call.bot, outcome.text, outcome.images, failed=outcome.failed)


def _result(bot: Bot, text: str, images: list[bytes], *, failed: bool) -> Result:
    """A result shows one picture, and a failure none. One that is damaged does not fail a call."""
    lines = [text]
    shown: Artifact | None = None
    for image in images[:MAX_PICTURES]:
        try:
            artifact = artifacts.store(bot, *pictures.fit(image))
        except pictures.NotAPicture as error:
            lines.append(f"A picture cannot be shown: {error}.")
            continue
        if shown or failed:
            lines.append(f"A picture is stored as {artifact.id}, which read_artifact shows.")
        else:
            shown = artifact
    if left_out := len(images[MAX_PICTURES:]):
        lines.append(f"{left_out} more pictures were left out.")
    return Result("\n".join(lines), failed, shown)

"""Which tools a turn is offered."""

from collections.abc import Callable, Iterable
from typing import Any

from turns.base.errors import CallFailed
from turns.calls.tool import BUILT_IN, Needs, Tool
from turns.models import Bot, Turn

Source = Callable[[Bot], Iterable[Tool]]
_sources: list[Source] = []


def tool_source(source: Source) -> Source:
    """Register a function that gives a bot further tools, from the database alone."""
    _sources.append(source)
    return source


def offered(turn: Turn) -> list[Tool]:
    if turn.traits.tools:
        return [BUILT_IN[name] for name in turn.traits.tools]
    guest = turn.bot.guest
    has = {
        Needs.NOTHING: True,
        Needs.COMPUTER: guest.has_computer,
        Needs.DESKTOP: guest.has_desktop,
    }
    # Sorted, because the prompt cache depends on the order.
    tools = [tool for _, tool in sorted(BUILT_IN.items()) if has[tool.needs]]
    if turn.parent_id:
        return [tool for tool in tools if not tool.parent_only]
    return tools + _further(turn.bot)


def find(turn: Turn, name: str) -> Tool:
    if name not in turn.tools:
        raise CallFailed(f"You have no tool named {name}.")
    if name in BUILT_IN:
        return BUILT_IN[name]
    for tool in _further(turn.bot):
        if tool.name == name:
            return tool
    raise CallFailed(f"The tool {name} was taken away during this turn.")


def mended(turn: Turn, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Return what to record of a call. Rules, the approval and the tool all read that record."""
    try:
        return find(turn, name).mend(arguments)
    except CallFailed:  # The call fails with this when it is taken.
        return arguments


def _further(bot: Bot) -> list[Tool]:
    return sorted((tool for source in _sources for tool in source(bot)), key=lambda tool: tool.name)

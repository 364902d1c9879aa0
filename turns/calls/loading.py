"""Which of a turn's tools a request describes. The model loads the others by name.

A turn may call any of its tools, loaded or not: this saves room, and is no permission.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from turns.base.text import to_json
from turns.calls.tool import Tool

LOADER = "load_tools"
CORE = "ask_user", "edit", "read", "read_artifact", "send_to_user", "shell", "write"
MAX_CONNECTOR_TOOLS = 40
# Tools may take a fifth of the window, at about three characters a token.
CHARS_PER_WINDOW_TOKEN = 0.6
# However small the window, a few tools can be loaded beside the core ones.
MIN_LOADED_CHARS = 1600
# The part of the tools' room that the names of the unloaded ones may take.
NAMES_SHARE = 0.2
MAX_NAMES_CHARS = 6000


def described(tools: Sequence[Tool], loaded: Sequence[str], window_tokens: int) -> list[Tool]:
    """`loaded` holds names, oldest first. Those that no longer fit are left out."""
    loaders = [tool for tool in tools if tool.name == LOADER]
    tools = [tool for tool in tools if tool.name != LOADER]
    room = int(window_tokens * CHARS_PER_WINDOW_TOKEN)
    always = _always_described(tools, room) if loaders else tools
    if len(always) == len(tools):
        return tools
    names = {tool.name for tool in always}
    others = {tool.name: tool for tool in tools if tool.name not in names}
    left, added = max(room - _chars(always), MIN_LOADED_CHARS), 0
    for name in reversed(loaded):
        if name in others and added < MAX_CONNECTOR_TOOLS and _chars([others[name]]) <= left:
            left, added = left - _chars([others.pop(name)]), added + 1
    shown = [tool for tool in tools if tool.name not in others]
    if not others:
        return shown
    listed = _listed(list(others.values()), min(int(room * NAMES_SHARE), MAX_NAMES_CHARS))
    return [*shown, replace(loaders[0], description=f"{loaders[0].description} {listed}")]


def _always_described(tools: list[Tool], room: int) -> list[Tool]:
    built_in = [tool for tool in tools if not tool.connector]
    if len(tools) - len(built_in) <= MAX_CONNECTOR_TOOLS and _chars(tools) <= room:
        return tools
    if _chars(built_in) <= room:
        return built_in
    return [tool for tool in built_in if tool.name in CORE]


def _listed(tools: list[Tool], room: int) -> str:
    if len(names := ", ".join(tool.name for tool in tools)) <= room:
        return f"Names: {names}."
    counts = Counter(tool.connector for tool in tools if tool.connector)
    apps = [f"{count} tools of {app}" for app, count in counts.items()]
    return f"Names: {', '.join([*(tool.name for tool in tools if not tool.connector), *apps])}."


def _chars(tools: Sequence[Tool]) -> int:
    return sum(len(to_json(tool.definition)) for tool in tools)

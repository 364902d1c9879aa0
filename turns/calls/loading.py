"""Which of a turn's tools a request describes. The model loads the others by name.

A turn may call any of its tools, loaded or not: this saves room, and is no permission.
"""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from turns.base.text import to_json
from turns.calls.tool import Tool
from turns.context.limits import Limits
from turns.llm.providers import Model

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


def described(tools: Sequence[Tool], loaded: Sequence[str], model: Model) -> list[Tool]:
    """Return the tools that always have room, the loader if any are left, and the loaded ones.

    `loaded` holds names, oldest first. Those that no longer fit are left out.
    """
    loader = next((tool for tool in tools if tool.name == LOADER), None)
    tools = [tool for tool in tools if tool is not loader]
    room = int(Limits.of(model).window_tokens * CHARS_PER_WINDOW_TOKEN)
    always = _always_described(tools, room, small=model.is_small)
    if loader is None or len(always) == len(tools):
        return tools
    names = {tool.name for tool in always}
    others = {tool.name: tool for tool in tools if tool.name not in names}
    added: list[Tool] = []
    left = max(room - _chars(always), MIN_LOADED_CHARS)
    for name in reversed(loaded):
        if name in others and len(added) < MAX_CONNECTOR_TOOLS and _chars([others[name]]) <= left:
            added.insert(0, others.pop(name))
            left -= _chars(added[:1])
    listed = _listed(list(others.values()), min(int(room * NAMES_SHARE), MAX_NAMES_CHARS))
    return [*always, replace(loader, description=f"{loader.description} {listed}"), *added]


def loaded_in(preamble: str) -> list[str]:
    """A context's preamble is the record of what it has loaded: the tools after the loader."""
    names = [tool["name"] for tool in json.loads(preamble or "{}").get("tools", [])]
    return names[names.index(LOADER) + 1 :] if LOADER in names else []


def _always_described(tools: list[Tool], room: int, *, small: bool) -> list[Tool]:
    built_in = [tool for tool in tools if not tool.connector]
    if small:
        return [tool for tool in built_in if tool.name in CORE]
    fits = len(tools) - len(built_in) <= MAX_CONNECTOR_TOOLS and _chars(tools) <= room
    return tools if fits else built_in


def _listed(tools: list[Tool], room: int) -> str:
    if len(names := ", ".join(tool.name for tool in tools)) <= room:
        return f"Names: {names or 'all are loaded'}."
    counts = Counter(tool.connector for tool in tools if tool.connector)
    apps = [f"{count} tools of {app}" for app, count in counts.items()]
    return f"Names: {', '.join([*(tool.name for tool in tools if not tool.connector), *apps])}."


def _chars(tools: Sequence[Tool]) -> int:
    return sum(len(to_json(tool.definition)) for tool in tools)

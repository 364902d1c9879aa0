"""What policy knows of the tools. The package that defines them registers each at start-up."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches
from enum import StrEnum


class Category(StrEnum):
    FILES = "files"
    SHELL = "shell"
    DESKTOP = "desktop"
    BROWSER = "browser"
    WEB = "web"
    TALK = "talk"
    MEMORY = "memory"
    AGENTS = "agents"
    CONTEXT = "context"
    CONNECTOR = "connector"


# No `__` inside and no `_` at the end, so that CONNECTOR__TOOL splits in only one way.
CONNECTOR_NAME = re.compile(r"[A-Za-z0-9-]+(?:_[A-Za-z0-9-]+)*")
CONNECTOR_TOOL = re.compile(rf"(?P<connector>{CONNECTOR_NAME.pattern})__[A-Za-z0-9_-]+")


@dataclass(frozen=True)
class Entry:
    category: Category
    asks: bool
    arguments: frozenset[str]


TOOLS: dict[str, Entry] = {}


def register(name: str, *, category: Category, asks: bool, arguments: Collection[str]) -> None:
    # The bot's `reason` is for the owner to read: a rule that matched it would obey the bot.
    matchable = set(arguments) - {"reason"} if asks else set(arguments)
    if category in (Category.BROWSER, Category.DESKTOP):
        matchable.add("origin")
    TOOLS[name] = Entry(category, asks, frozenset(matchable))


def connector_of(tool: str) -> str:
    """The connector that a tool's name points at, or nothing for a built-in tool."""
    match = CONNECTOR_TOOL.fullmatch(tool)
    return match["connector"] if match else ""


def knows(tool: str) -> bool:
    return tool in TOOLS or bool(connector_of(tool))


def unknown_tool(tool: str) -> str:
    hint = "".join(f" Did you mean {name}?" for name in get_close_matches(tool.lower(), TOOLS, 1))
    return f"There is no tool named {tool[:128]!r}.{hint}"


def unknown_argument(tool: str, argument: str) -> str:
    """Why a rule cannot match this argument, or nothing. A connector's tool may have any."""
    if tool not in TOOLS or argument in TOOLS[tool].arguments:
        return ""
    known = ", ".join(sorted(TOOLS[tool].arguments)) or "nothing"
    return f"{tool} has no {argument[:40]!r} to match. It has: {known}."

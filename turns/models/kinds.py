"""The kinds of turn, and what sets each apart. Lower layers read these fields, never the kind."""

from typing import NamedTuple

CODE_KIND = "code"
# A task that only waits for a command or a code agent: see engine/background.py.
COMMAND_KIND = "command"


class Traits(NamedTuple):
    # The template of its system prompt.
    prompt: str
    # The only tools that it gets. Empty means the usual ones.
    tools: tuple[str, ...] = ()
    # False for a turn whose work clients see as its parent's.
    shown: bool = True


BOT = Traits("system")
TASK = Traits("child")
# How it behaves is in engine/code_agent.py.
CODE_AGENT = Traits("code", tools=("shell", "read_artifact", "grep_artifact"), shown=False)


def traits_of(kind: str) -> Traits:
    return CODE_AGENT if kind == CODE_KIND else TASK if kind else BOT

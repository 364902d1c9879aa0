"""What a bot keeps from turn to turn."""

from typing import Literal

from policy.catalog import Category
from turns.actions.memory import remember
from turns.calls.tool import Arguments, LiveCall, Recovery, Result, Words, tool
from turns.tools.refusals import for_the_model


class UpdateMemory(Arguments):
    """Remember something for later turns. Your owner can read it."""

    tier: Literal["profile", "log", "note"]
    """profile: lasting facts, 24 entries. log: events, dated for you. note: for 48 hours. The
    last two take 500 characters."""
    text: Words
    replaces: str = ""
    """Words from an entry to replace."""


@tool(category=Category.MEMORY, after_crash=Recovery.ATOMIC)
def update_memory(call: LiveCall, args: UpdateMemory) -> Result:
    with for_the_model():
        _, is_new = remember(call.bot, args.tier, args.text, args.replaces.strip(), by=None)
    return Result("Remembered." if is_new else "You remember that already.")

"""What a bot keeps from turn to turn."""

from typing import Literal

from policy.catalog import Category
from turns.actions.memory import remember
from turns.calls.tool import Arguments, LiveCall, Recovery, Result, Words, tool
from turns.tools.refusals import for_the_model


class UpdateMemory(Arguments):
    """Keep something for later turns. Your owner can read and edit your memory."""

    tier: Literal["profile", "log", "note"]
    """`profile`: lasting facts and preferences, 24 entries of 4,000 characters. `log`: what
    happened, dated for you, 500 characters; you see the newest 12. `note`: 500 characters, gone
    after 48 hours."""
    text: Words
    replaces: str = ""
    """Words from the one entry of that tier that this replaces."""


@tool(category=Category.MEMORY, after_crash=Recovery.ATOMIC)
def update_memory(call: LiveCall, args: UpdateMemory) -> Result:
    with for_the_model():
        _, is_new = remember(call.bot, args.tier, args.text, args.replaces.strip())
    return Result("Remembered." if is_new else "You remember that already.")

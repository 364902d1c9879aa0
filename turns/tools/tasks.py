"""Work that a bot hands to a child."""

from typing import Literal

from pydantic import Field

from policy.catalog import Category
from turns.calls.tool import Arguments, LiveCall, Recovery, Result, Wait, Words, failure, tool
from turns.engine import desktop, tasks


class Task(Arguments):
    """Hand a long or separate job to a copy of you, for up to an hour; 8 at once, one on the
    desktop. It cannot speak to your owner. Its report wakes you: do not poll."""

    kind: Literal["explore", "research", "executor", "general-purpose", "browser", "computer"]
    brief: Words = Field(max_length=32_000)
    """All that it must know and report: it sees none of your context."""
    wait: bool = False
    """Get the report as the result."""


@tool(category=Category.AGENTS, parent_only=True, after_crash=Recovery.ATOMIC)
def task(call: LiveCall, args: Task) -> Result | Wait:
    if args.kind in desktop.TASK_KINDS and not call.guest.has_desktop:
        return failure(f"A {args.kind} task needs a desktop, and you have none.")
    child = tasks.start(call.record, args.kind, args.brief)
    if args.wait:
        return Wait(f"Waiting for a task ({args.kind})")
    return Result(
        f"Task {child.pk} runs in the background. Its report will reach you when it ends."
    )

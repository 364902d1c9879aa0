"""Work that a bot hands to a child."""

from typing import Literal

from pydantic import Field

from policy.catalog import Category
from turns.calls.tool import Arguments, LiveCall, Recovery, Result, Wait, Words, failure, tool
from turns.engine import children
from turns.models import Cause


class Task(Arguments):
    """Dispatch a task: a copy of you with a fresh context and up to an hour, which reports back.

    Use tasks for long or separate jobs, up to 8 at once. A task cannot speak to the owner. Unless
    you wait, its report arrives later as `[task_completed]`, even if your turn has ended by then,
    so do not poll for it.
    """

    kind: Literal["explore", "research", "executor", "general-purpose", "browser", "computer"]
    """`browser` and `computer` take over the desktop, so only one of those runs at a time."""
    brief: Words = Field(max_length=32_000)
    """Everything that it needs to know, and what to report: it sees none of your context."""
    wait: bool = False
    """Get the report as this call's result."""


@tool(category=Category.AGENTS, parent_only=True, after_crash=Recovery.ATOMIC)
def task(call: LiveCall, args: Task) -> Result | Wait:
    if args.kind in children.DESKTOP_KINDS and not call.guest.has_desktop:
        return failure(f"A {args.kind} task needs a desktop, and you have none.")
    child = children.dispatch_task(call.record, args.kind, args.brief)
    # A message that is waiting to be read moves the child to the background, as a later one would.
    if args.wait and not call.turn.arrivals.filter(cause=Cause.MESSAGE).exists():
        return Wait(f"Waiting for a task ({args.kind})")
    return Result(
        f"Task {child.pk} runs in the background. Its report will reach you when it ends."
    )

"""When a turn has its sandbox's home snapshotted, so that it can be undone."""

from django.db.models import Q

from guests import change_sets
from guests.models import ChangeSet, Provider, Step
from policy.plumbing.waiting import Check
from turns.calls.tool import BUILT_IN, Needs, Tool
from turns.models import Bot, Call, Turn

# The code agent itself changes nothing. Its commands are calls of their own.
UNCHANGING_TOOLS = "read", "screenshot", "code_agent"


def may_change_home(tool: Tool) -> bool:
    return tool.needs != Needs.NOTHING and tool.name not in UNCHANGING_TOOLS


def changing_calls(bot: Bot) -> Q:
    """Matches calls of those tools, which include the connected apps that run in the guest."""
    wanted = Q(tool__in=[name for name, tool in BUILT_IN.items() if may_change_home(tool)])
    for connector in bot.connectors.all():
        if connector.command:
            wanted |= Q(tool__startswith=f"{connector.name}__")
    return wanted


def before_call(turn: Turn, tool: Tool, check: Check) -> None:
    """Wait for the turn's first snapshot, if this call may change a sandbox's home."""
    if may_change_home(tool):
        _begin(turn, check)


def before_saving(turn: Turn, what: str, check: Check) -> None:
    """For a call that puts a file in the home, although its tool as a rule does not."""
    _begin(turn, check)
    ChangeSet.objects.filter(guest=turn.bot.guest).exclude(pk=turn.pk).note_overlap(what)


def _begin(turn: Turn, check: Check) -> None:
    guest = turn.bot.guest
    # A task that only waits for a command leaves its changes to the turn that started it.
    is_first = turn.asks_a_model and not turn.has_snapshot
    if guest.provider == Provider.SANDBOX and is_first:
        name = turn.pk if turn.traits.shown else turn.parent_id
        assert name
        change_sets.begin(guest, name, check)
        turn.has_snapshot = True


def after_turn(turn: Turn) -> None:
    """Order the last snapshot of a turn that has ended, unless a command of its still runs."""
    if turn.bot.guest.provider == Provider.SANDBOX and not _has_running_command(turn):
        change_sets.end(turn.pk)
        # At once, since the command's report starts a turn whose changes are not the parent's.
        if not turn.asks_a_model and turn.parent and turn.parent.state == Turn.State.DONE:
            after_turn(turn.parent)


def close_ended_turns() -> None:
    """Order the snapshots that waited for a command to stop, or that a cancel overtook."""
    still_open = ChangeSet.objects.filter(step=Step.OPEN).values("pk")
    for turn in Turn.objects.filter(pk__in=still_open, state=Turn.State.DONE):
        after_turn(turn)


def _has_running_command(turn: Turn) -> bool:
    if not all(child.is_task and child.asks_a_model for child in turn.children.unfinished()):
        return True
    return turn.shown_calls().filter(Q(abandoned=True) | Q(state=Call.State.STARTED)).exists()

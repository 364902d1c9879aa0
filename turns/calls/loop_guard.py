"""Notice a model that makes the same call over and over."""

import hashlib
import json

from turns.models import Call

WARN_AT = 3
MAX_REPEATS = 5


def warning(repeats: int) -> str:
    """Return what to add to the result of a call that was made this many times in a row."""
    if repeats < WARN_AT:
        return ""
    return (
        f"\n[server] You have made the same call {repeats} times in a row. "
        f"After {MAX_REPEATS} the turn is stopped. Try something else."
    )


def count(call: Call) -> int:
    """Return how many times in a row it has been made. The turn's next write stores that."""
    arguments = {name: value for name, value in call.arguments.items() if name != "reason"}
    spelled = json.dumps([call.tool, arguments], sort_keys=True)
    digest = hashlib.sha256(spelled.encode()).hexdigest()[:32]
    turn = call.turn
    turn.repeats = turn.repeats + 1 if digest == turn.repeated_call else 1
    turn.repeated_call = digest
    return turn.repeats

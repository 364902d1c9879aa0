"""The fixed script that stands in for the Tour bot's model. It sends no request."""

import secrets
from typing import Any

from turns.base import prompts
from turns.base.text import clip
from turns.llm.replies import Block, Reply
from turns.models import Call, Turn

COMMAND = 'echo "Hello from $(whoami), in $(pwd)" && date >> visits.txt && cat visits.txt'
REASON = "To show you a real command running on my own computer."
QUOTED_CHARS = 1500


def reply_for(turn: Turn) -> Reply:
    calls = list(turn.calls.order_by("created_at"))
    command = next((call for call in calls if call.tool == "shell"), None)
    if command is None:
        blocks = [_say("tour_opening"), _call("shell", command=COMMAND, reason=REASON)]
    elif calls[-1] == command:
        ran = command.state == Call.State.DONE
        blocks = [_say("tour_closing", ran=ran, result=clip(command.result.strip(), QUOTED_CHARS))]
    else:
        blocks = []
    return Reply("script", blocks, "tool_use" if blocks else "end_turn")


def _say(template: str, **values: Any) -> Block:
    return _call("send_to_user", text=prompts.render(template, **values))


def _call(tool: str, **arguments: str) -> Block:
    use_id = f"toolu_{secrets.token_hex(12)}"
    return {"type": "tool_use", "id": use_id, "name": tool, "input": arguments}

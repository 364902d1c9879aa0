"""The fixed script that stands in for the Tour bot's model. It sends no request."""

from typing import Any

from turns.base import prompts
from turns.base.text import clip, to_json
from turns.llm.reply import Reply, Stop, new_call_id
from turns.models import Call, Turn
from turns.models.context import Part

COMMAND = 'echo "Hello from $(whoami), in $(pwd)" && date >> visits.txt && cat visits.txt'
REASON = "To show you a real command running on my own computer."
QUOTED_CHARS = 1500


def reply_for(turn: Turn) -> Reply:
    calls = list(turn.calls.order_by("created_at"))
    command = next((call for call in calls if call.tool == "shell"), None)
    if command is None:
        parts = [_say("tour_opening"), _call("shell", command=COMMAND, reason=REASON)]
    elif calls[-1] == command:
        ran = command.state == Call.State.DONE
        parts = [_say("tour_closing", ran=ran, result=clip(command.result.strip(), QUOTED_CHARS))]
    else:
        parts = []
    reply = Reply("script", parts=parts, stop=Stop.FINISHED)
    reply.finish()
    return reply


def _say(template: str, **values: Any) -> Part:
    return _call("send_to_user", text=prompts.render(template, **values))


def _call(tool: str, **arguments: str) -> Part:
    return {"type": "call", "id": new_call_id(), "name": tool, "arguments": to_json(arguments)}

"""Edit first: the approver changes a parked call's command, or the content that it writes."""

import difflib
import json
from typing import Any

from django.core.exceptions import ValidationError

from turns.actions.parked import ParkedCall
from turns.base.errors import CallFailed
from turns.base.text import clip, quoted, to_json
from turns.calls.tool import BUILT_IN
from turns.models import Approval, Bot
from turns.secrets import vault

# For each tool, the argument that can be changed.
EDITABLE = {"shell": "command", "write": "content", "edit": "new"}
MAX_TOLD_CHARS = 6000


def edit_call(approval: Approval, arguments: dict[str, Any]) -> None:
    """Store the changed call, which nobody has yet allowed. Hold the owner's lock."""
    call, name = approval.call, EDITABLE.get(approval.tool)
    before = call.arguments
    after = before | arguments
    if after == before:
        return
    if name is None:
        raise _refusal(f"Only calls of {', '.join(EDITABLE)} can be edited.")
    if after != before | {name: after[name]}:
        raise _refusal(f"Only `{name}` can be changed in a {call.tool} call.")
    try:
        BUILT_IN[call.tool].parse(after)
    except CallFailed as error:
        raise _refusal(str(error)) from None
    if json.loads(to_json(after)) != after:
        raise _refusal("It holds half of a surrogate pair, which is not text.")
    _refuse_secret_values(approval.bot, before[name], after[name])
    approval.change(
        approvers=ParkedCall(approval).approvers,
        revision=approval.revision + 1,
        proposed_input=approval.proposed_input or call.input,
    )
    approval.settled_by.clear()
    call.change(input=to_json(after))
    if obstacle := ParkedCall(approval).obstacle:
        raise _refusal(f"As edited, it cannot run. {obstacle}")


def news_of_edit(approval: Approval) -> str:
    """What to tell the model, if the call is no longer the one that it made."""
    proposed, name = approval.proposed_arguments, EDITABLE.get(approval.tool, "")
    if proposed is None or proposed[name] == approval.arguments[name]:
        return ""
    return vault.masked(approval.bot, _news(name, proposed[name], approval.arguments[name]))


def _refuse_secret_values(bot: Bot, old: str, new: str) -> None:
    for name, value in vault.values_to_mask(bot):
        if len(value) >= vault.MIN_IN_WORDS and value in new and value not in old:
            raise _refusal(f"This holds the value of {name}, which would be stored unencrypted.")


def _news(name: str, old: str, new: str) -> str:
    if name == "command":
        told, text = "The result is that of their command, not yours:", new
    else:
        lines = list(difflib.unified_diff(old.split("\n"), new.split("\n"), n=1, lineterm=""))
        told, text = "Their version was used. It differs from yours so:", "\n".join(lines[2:])
    return f"An approver edited your call's `{name}`. {told}\n{quoted(clip(text, MAX_TOLD_CHARS))}"


def _refusal(problem: str) -> ValidationError:
    return ValidationError({"arguments": problem})

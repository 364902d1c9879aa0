"""What an approval's card shows."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from botsite.console.diffs import Line, diff
from botsite.console.markup import is_hidden
from botsite.console.pages import Visit, signed_in
from guests import files
from guests.errors import GuestError, Missing
from guests.models import State
from policy.catalog import TOOLS, Category
from policy.rules import suggest_match
from turns.actions.approvals import proposal_of
from turns.base.errors import CallFailed
from turns.models import Approval
from turns.models.approvals import ApprovalQuerySet
from turns.secrets import vault
from turns.secrets.masking import mask

WISHES = {
    "shell": "run a command",
    "write": "write a file",
    "edit": "edit a file",
    "code_agent": "run commands toward a goal",
    "browser": "use the browser",
    "grounded_click": "click on the screen",
    "type": "type on the screen",
    "hotkey": "press keys",
    "drag": "drag on the screen",
    "open_app": "open a program",
    "switch_app": "switch to a window",
}
# The arguments that a diff stands in for.
DIFFED = {"write": {"content"}, "edit": {"old", "new"}}
TELLING = "command", "path", "url", "target", "name", "brief"
GIST_CHARS = 200
COMPARED_BYTES = 2**18


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)


def gist_of(arguments: dict[str, Any], element: str = "") -> str:
    """The element that a call acts on, or else the argument that says most about it."""
    if element:
        return f"{arguments.get('action', '')} {element}".strip()
    telling = [name for name in TELLING if name in arguments]
    names = telling or [name for name in arguments if name != "reason"]
    return as_text(arguments[names[0]])[:GIST_CHARS] if names else ""


@dataclass
class Card:
    approval: Approval

    @cached_property
    def arguments(self) -> dict[str, Any]:
        return self.approval.arguments

    @property
    def wish(self) -> str:
        return WISHES.get(self.approval.tool, f"use {self.approval.tool}")

    @property
    def gist(self) -> str:
        return gist_of(self.arguments, self.approval.call.element)

    @property
    def shown(self) -> list[tuple[str, str]]:
        # A reference means nothing to a person. Its element is shown instead.
        replaced = {"ref"} if self.approval.elements else DIFFED.get(self.approval.tool, ())
        facts = [fact for fact in self.approval.facts.items() if fact[0] != "outside"]
        given = [*self.arguments.items(), *facts]
        # The model chooses the order, and must not be able to bury the command.
        given.sort(key=lambda argument: argument[0] not in TELLING)
        return [(name, as_text(value)) for name, value in given if name not in replaced]

    @property
    def lines(self) -> list[Line]:
        if self.approval.tool == "edit":
            return diff(self.arguments["old"], self.arguments["new"])
        return diff("", self.arguments["content"]) if self.approval.tool == "write" else []

    @property
    def has_hidden_characters(self) -> bool:
        texts = map(as_text, [*self.arguments, *self.arguments.values()])
        return any(map(is_hidden, set("".join(texts))))

    @property
    def is_awake(self) -> bool:
        return self.approval.bot.guest.state == State.RUNNING

    @property
    def shows_screen(self) -> bool:
        entry = TOOLS.get(self.approval.tool)
        return entry is not None and entry.category in (Category.DESKTOP, Category.BROWSER)

    @cached_property
    def narrower(self) -> dict[str, str] | None:
        try:
            return suggest_match(proposal_of(self.approval))
        except CallFailed:  # The tool has been taken away.
            return None


def cards_of(approvals: ApprovalQuerySet) -> list[Card]:
    related = approvals.pending().select_related("bot__guest__ssh_host", "call", "turn")
    return [Card(approval) for approval in related.order_by("created_at")]


@signed_in
def comparison(request: Visit, approval_id: UUID) -> HttpResponse:
    """A `write` against the file that it would replace. The card does not wait for this."""
    writes = Approval.objects.owned_by(request.user).filter(call__tool="write")
    approval = get_object_or_404(writes, pk=approval_id)
    bot, arguments = approval.bot, approval.arguments
    try:
        present = files.read(bot.guest, arguments["path"], max_bytes=COMPARED_BYTES)
        old = mask(present.decode(errors="replace"), vault.values_to_mask(bot))
        label, lines = "Changes to the file", diff(old, arguments["content"], context_lines=3)
    except Missing:
        label, lines = "A new file", diff("", arguments["content"])
    except GuestError as error:
        label, lines = f"The new content. {error}", diff("", arguments["content"])
    return render(request, "console/parts/diff.html", {"label": label, "lines": lines})

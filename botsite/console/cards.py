"""What an approval's card shows."""

import json
import re
from functools import cached_property
from typing import Any, NamedTuple
from uuid import UUID

from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.html import escape

from botsite.console.diffs import Line, diff
from botsite.console.pages import Visit, signed_in
from guests import files
from guests.errors import GuestError, Missing
from guests.models import State
from policy.catalog import TOOLS, Category
from policy.decide import Effect
from policy.matching import PATTERN_CHARS
from policy.matching.wording import describe
from policy.models import Rule
from policy.rules import asks_replaced_by, rules_for_each, suggest_match
from turns import access
from turns.actions.approval_edits import EDITABLE
from turns.actions.parked import ParkedCall
from turns.base.errors import CallFailed
from turns.base.text import is_hidden
from turns.models import Approval, Call, Role
from turns.models.approvals import ApprovalQuerySet
from turns.secrets import vault
from turns.secrets.masking import mask
from turns.tools.files import Edit, edited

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
# What fits the card's header, which stays in view, on a phone.
MAX_ACTION_CHARS = 140
MAX_REASON_CHARS = 100
MAX_HEADER_LINES = 3
MAX_EDITED_CHARS = 100_000
MAX_LISTED_HOSTS = 8


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)


def gist_of(arguments: dict[str, Any], element: str = "") -> str:
    """The element that a call acts on, or else the argument that says most about it."""
    if element:
        return f"{arguments.get('action', '')} {element}".strip()
    telling = [name for name in TELLING if name in arguments]
    names = telling or [name for name in arguments if name != "reason"]
    return as_text(arguments[names[0]])[:GIST_CHARS] if names else ""


def _start_of(text: str, max_chars: int) -> str:
    start = "\n".join(text[:max_chars].split("\n")[:MAX_HEADER_LINES])
    return text if start == text else f"{start}…"


class Editor(NamedTuple):
    argument: str
    text: str
    # A text box turns each line ending into LF, so they are put back when it is sent.
    has_crlf: bool


class Card(ParkedCall):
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
    def action(self) -> str:
        """What the header says that it will do."""
        return _start_of(self._whole_action, MAX_ACTION_CHARS)

    @property
    def is_cut(self) -> bool:
        return self.action != self._whole_action

    @cached_property
    def _whole_action(self) -> str:
        if self.approval.call.element or not self._listed:
            return self.gist
        if self.approval.tool == "browser":
            return f"{self.arguments['action']} {self.arguments.get('url') or ''}".strip()
        name, value = self._listed[0]
        return value if name in TELLING else f"{name}: {value}"

    @property
    def reason(self) -> str:
        return _start_of(self.approval.reason, MAX_REASON_CHARS)

    @property
    def shown(self) -> list[tuple[str, str]]:
        """The arguments and facts, less one that the header shows whole."""
        if self._listed and self.action in (self._listed[0][1], ": ".join(self._listed[0])):
            return self._listed[1:]
        return self._listed

    @cached_property
    def _listed(self) -> list[tuple[str, str]]:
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

    @property
    def editor(self) -> Editor | None:
        """None if a text box could not give the text back unchanged."""
        if not (argument := EDITABLE.get(self.approval.tool)):
            return None
        text = self.arguments[argument]
        has_crlf = "\r" in text
        unfit = r"\0|\r(?!\n)|(?<!\r)\n" if has_crlf else r"\0"
        if len(text) > MAX_EDITED_CHARS or re.search(unfit, text):
            return None
        return Editor(argument, text, has_crlf)

    @cached_property
    def allowed_by(self) -> list[str]:
        """Those who have allowed it so far, and still count."""
        if not (names := self.approval.usernames):
            return []
        approvers = access.people_of(self.approval.bot, Role.APPROVER).filter(username__in=names)
        return sorted(approvers.values_list("username", flat=True))

    @property
    def waits_for_others(self) -> list[str]:
        """Those whose Allow would add nothing. If the rule now wants fewer, it would settle it."""
        return self.allowed_by if len(self.allowed_by) < self.approvers else []

    @property
    def offers_wider(self) -> bool:
        """Whether a choice may reach beyond this one call."""
        return not (self.approval.ceiling or self.obstacle or self.approvers > 1)

    @property
    def reach(self) -> str:
        hosts = self.approval.bot.guest.egress
        if "*" in hosts:
            return "any public host"
        # The widest first, so that a long list cannot hide them.
        listed = sorted(hosts, key=lambda host: not host.startswith("*"))[:MAX_LISTED_HOSTS]
        more = f" and {len(hosts) - len(listed)} more" if len(hosts) > len(listed) else ""
        return ", ".join(listed) + more or "no host"

    @cached_property
    def narrower(self) -> list[tuple[str, str, str]]:
        """The argument and pattern that Always proposes, if any, and how wide that is."""
        match = suggest_match(self.proposal) or {}
        return [(name, pattern, describe(name, pattern)) for name, pattern in match.items()]

    @property
    def replaced_asks(self) -> list[Rule]:
        whole_tool = Rule(effect=Effect.ALLOW, tool=self.approval.tool)
        return asks_replaced_by(whole_tool, self.rules, self.proposal)

    @property
    def why_not_run(self) -> str:
        """Of a call that was allowed: why it failed before it began, or is about to."""
        call = self.approval.call
        if self.approval.state != Approval.State.ALLOWED or call.started_at:
            return ""
        if call.state == Call.State.PARKED:
            return self.obstacle
        return call.result if call.state == Call.State.FAILED else ""


def cards_of(approvals: ApprovalQuerySet) -> list[Card]:
    related = approvals.pending().select_related("bot__guest__ssh_host", "call", "turn")
    cards = [Card(approval) for approval in related.order_by("created_at")]
    rules = rules_for_each({card.approval.bot_id: card.approval.bot.owner_id for card in cards})
    for card in cards:
        card.rules = rules[card.approval.bot_id]
    return cards


def _on_a_file(request: Visit, approval_id: UUID, tool: str) -> Approval:
    """What a file holds now is for those who may use the files."""
    approval = get_object_or_404(access.approvals_of(request.user), pk=approval_id)
    access.require_role(request.user, approval.bot, Role.APPROVER)
    if approval.tool != tool:
        raise Http404
    return approval


@signed_in
def comparison(request: Visit, approval_id: UUID) -> HttpResponse:
    """A `write` against the file that it would replace. The card does not wait for this."""
    approval = _on_a_file(request, approval_id, "write")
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


@signed_in
def edit_trial(request: Visit, approval_id: UUID) -> HttpResponse:
    """Why an `edit` must fail on the file as it is now. The card does not wait for this."""
    approval = _on_a_file(request, approval_id, "edit")
    edit = Edit(**{name: approval.arguments[name] for name in Edit.model_fields})
    try:
        edited(files.read(approval.bot.guest, edit.path, max_bytes=COMPARED_BYTES), edit)
    except (CallFailed, Missing) as error:
        return render(request, "console/parts/obstacle.html", {"obstacle": error})
    except GuestError:  # It is too large to try here, or out of reach for now.
        pass
    return HttpResponse()


@signed_in
def pattern_width(request: Visit) -> HttpResponse:
    """How wide the pattern that is being typed is. The query is that field of the form."""
    name, pattern = next(iter(request.GET.dict().items()), ("", ""))
    words = describe(name.removeprefix("match."), pattern.strip()[:PATTERN_CHARS])
    return HttpResponse(escape(words))

"""What a person should know of a parked call before they settle it."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from guests.models import Provider
from policy.decide import Action, Proposal, Verdict, decide
from policy.models import Rule
from policy.rules import rules_for
from turns import access
from turns.base.errors import CallFailed
from turns.calls import registry
from turns.engine import computer
from turns.engine.judging import proposal_for
from turns.models import Approval
from turns.secrets import vault

# For each tool, the arguments in which it refuses a secret's mask.
WRITTEN = {"write": ("content",), "edit": ("old", "new"), "browser": ("text",)}


@dataclass
class ParkedCall:
    """It is judged by the rules as they are now. The worker does so again before it runs."""

    approval: Approval

    @cached_property
    def proposal(self) -> Proposal:
        """Raises CallFailed if the tool has been taken away."""
        approval = self.approval
        tool = registry.find(approval.turn, approval.tool)
        return proposal_for(approval.bot, tool, approval.call, approval.facts)

    @cached_property
    def rules(self) -> list[Rule]:
        return list(rules_for(self.approval.bot_id, self.approval.bot.owner_id))

    @cached_property
    def verdict(self) -> Verdict:
        return decide(self.rules, self.proposal)

    @cached_property
    def approvers(self) -> int:
        """How many people must allow it. No edit gets a call out from under a rule."""
        wanted = self.approval.approvers
        with suppress(CallFailed):
            now = self.verdict.approvers
            wanted = max(wanted, now) if self.approval.revision else now
        return wanted

    @cached_property
    def shortfall(self) -> str:
        return access.shortfall([self.approval.bot], self.approvers)

    @cached_property
    def obstacle(self) -> str:
        """Why it would fail even if it were allowed, or nothing."""
        try:
            if self.verdict.action == Action.DENY:
                return self.verdict.reason
            self._check_secrets()
        except CallFailed as error:
            return str(error)
        if computer.screen_is_gone(self.approval):
            return "The screen that it saw is gone: its computer stopped, or someone else used it."
        return ""

    @cached_property
    def offers_job(self) -> bool:
        """Whether Allow this job would spare further questions about such work."""
        approval = self.approval
        if approval.bot.guest.provider != Provider.SANDBOX or approval.turn.job_allowed:
            return False
        with suppress(CallFailed):
            return not (
                self.verdict.asks_each_time
                or self.approvers > 1
                or self.proposal.leaves_the_guest
                or self.obstacle
            )
        return False

    def _check_secrets(self) -> None:
        bot, arguments = self.approval.bot, self.proposal.arguments
        for name in WRITTEN.get(self.proposal.tool, ()):
            vault.refuse_masks(bot, arguments.get(name) or "")
        origin = arguments.get("origin") if self.proposal.tool == "browser" else None
        for name in self.proposal.secrets:
            if not (self.proposal.tool == "shell" and vault.find(bot, name).hosts):
                vault.reveal(bot, name, origin[-1] if isinstance(origin, list) else origin)

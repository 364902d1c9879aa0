"""Judging a call against rules. Nothing here touches a database."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any
from uuid import UUID

from policy.catalog import Category
from policy.matching import Command, Value, read_argument

if TYPE_CHECKING:
    from policy.models import Rule


class Effect(StrEnum):
    ALLOW = "allow"
    ASK = "ask"
    DENY = "deny"


class Tier(StrEnum):
    ADMIN = "admin"
    OWNER = "owner"
    DEFAULT = "default"


class Action(StrEnum):
    RUN = "run"
    DENY = "deny"
    PARK = "park"


STRICTNESS: dict[str, int] = {Effect.ALLOW: 0, Effect.ASK: 1, Effect.DENY: 2}
ACTIONS: dict[str, Action] = {
    Effect.ALLOW: Action.RUN,
    Effect.ASK: Action.PARK,
    Effect.DENY: Action.DENY,
}
AUTHORS: dict[str, str] = {Tier.ADMIN: "An administrator's rule", Tier.OWNER: "The owner's rule"}
VERBS: dict[str, str] = {Effect.ALLOW: "allows", Effect.ASK: "asks about", Effect.DENY: "denies"}


@dataclass(frozen=True)
class Proposal:
    """A call that is about to run."""

    tool: str
    category: Category
    arguments: Mapping[str, Any]
    asks: bool
    connector: str = ""
    home: str = "/home/bot"

    @property
    def secrets(self) -> list[str]:
        """The names of those that a built-in tool is told to use."""
        if self.connector:
            return []
        one = self.arguments.get("secret")
        return [*(self.arguments.get("secrets") or []), *([] if one is None else [one])]

    @property
    def leaves_the_guest(self) -> bool:
        """It goes to a connected app, or acts on a page that the guest does not serve."""
        return bool(self.connector or self.arguments.get("outside"))

    def values(self, argument: str) -> list[Value]:
        if argument not in self._values:
            home = None if self.connector else self.home
            self._values[argument] = read_argument(argument, self.arguments.get(argument), home)
        return self._values[argument]

    @cached_property
    def _values(self) -> dict[str, list[Value]]:
        """So that a command is parsed once however many rules match it, and never if none does."""
        return {}


@dataclass(frozen=True)
class Verdict:
    action: Action
    tier: Tier
    reason: str
    rule_id: UUID | None = None
    # An admin `ask` applies, so the owner may settle only this one call.
    ceiling: bool = False
    # How many different people must allow a parked call.
    approvers: int = 1

    @property
    def asks_each_time(self) -> bool:
        """Nothing that was allowed earlier covers the call, and settling it covers no other."""
        return self.ceiling or self.approvers > 1


def decide(rules: Iterable["Rule"], proposal: Proposal) -> Verdict:
    named = [rule for rule in rules if _names(rule, proposal)]
    admin = _applying([rule for rule in named if rule.tier == Tier.ADMIN], proposal)
    owner = _applying([rule for rule in named if rule.tier == Tier.OWNER], proposal)
    strictest_admin = max(admin, key=lambda rule: rank(rule)[::-1], default=None)
    ceiling = (
        strictest_admin if strictest_admin and strictest_admin.effect != Effect.ALLOW else None
    )
    winner = max(owner, key=rank, default=strictest_admin)
    if winner is None:
        return _default(proposal)
    if ceiling and STRICTNESS[ceiling.effect] >= STRICTNESS[winner.effect]:
        winner = ceiling
    under_admin_ask = any(rule.effect == Effect.ASK for rule in admin)
    action, approvers = ACTIONS[winner.effect], 1
    if action == Action.PARK:  # A narrower `ask` does not lower what a wider one wants.
        approvers = max(rule.approvers for rule in admin + owner)
    return Verdict(
        action, Tier(winner.tier), _reason(winner), winner.id, under_admin_ask, approvers
    )


def job_covers(proposal: Proposal, verdict: Verdict) -> bool:
    """Whether a call that these rules park may run unasked, in a job that a person allowed."""
    return verdict.tier == Tier.DEFAULT and not proposal.secrets and not proposal.leaves_the_guest


def applies(rule: "Rule", proposal: Proposal) -> bool:
    """Whether this rule, by itself, has a say on the call."""
    return _names(rule, proposal) and bool(_applying([rule], proposal))


def rank(rule: "Rule") -> tuple[int, int]:
    """Among an owner's rules the highest wins: the most specific, and then the strictest."""
    specificity = 3 if rule.match else 2 if rule.tool else 1 if rule.connector else 0
    return specificity, STRICTNESS[rule.effect]


def _names(rule: "Rule", proposal: Proposal) -> bool:
    if rule.effect == Effect.ALLOW and (rule.tool or proposal.connector):
        # A server can add a tool at any time, and it must not arrive already allowed.
        return rule.tool == proposal.tool
    if proposal.category == Category.DESKTOP and _limits_a_site(rule):
        return True
    if rule.tool:
        return rule.tool.lower() == proposal.tool.lower()
    if rule.connector:
        return rule.connector.lower() == proposal.connector.lower()
    return rule.category == proposal.category


def _limits_a_site(rule: "Rule") -> bool:
    """A site that is closed to `browser` is closed to the mouse and keyboard too."""
    is_browsers = rule.tool.lower() == "browser" or rule.category == Category.BROWSER
    return is_browsers and rule.effect != Effect.ALLOW and "origin" in rule.match


def _applying(rules: list["Rule"], proposal: Proposal) -> list["Rule"]:
    """Those of one tier's rules for this tool whose `match` fits the call."""
    limits = [rule for rule in rules if rule.effect != Effect.ALLOW and _reaches(rule, proposal)]
    grants = [rule for rule in rules if rule.effect == Effect.ALLOW and _covers(rule, proposal)]
    # Grants pool their command patterns: `cd *` and `make *` together cover `cd a && make b`.
    patterns = [rule.match["command"] for rule in grants if "command" in rule.match]
    if patterns and not all(
        value.covered_by(*patterns)
        for value in proposal.values("command")
        if isinstance(value, Command)
    ):
        grants = [rule for rule in grants if "command" not in rule.match]
    return limits + grants


def _reaches(rule: "Rule", proposal: Proposal) -> bool:
    return all(
        any(value.reached_by(pattern) for value in proposal.values(argument))
        for argument, pattern in rule.match.items()
    )


def _covers(rule: "Rule", proposal: Proposal) -> bool:
    """Whether every argument is covered; of a command, some part is enough at this stage."""
    return all(
        proposal.values(argument)
        and all(
            value.partly_covered_by(glob) if isinstance(value, Command) else value.covered_by(glob)
            for value in proposal.values(argument)
        )
        for argument, glob in rule.match.items()
    )


def _default(proposal: Proposal) -> Verdict:
    if proposal.asks:
        return Verdict(Action.PARK, Tier.DEFAULT, f"{proposal.tool} asks first by default.")
    return Verdict(Action.RUN, Tier.DEFAULT, f"{proposal.tool} runs by default.")


def _reason(rule: "Rule") -> str:
    """It goes into the trail, so it quotes no pattern: Always makes patterns out of arguments."""
    if rule.tool:
        subject = f"this use of {rule.tool}" if rule.match else rule.tool
    elif rule.connector:
        subject = f"the tools of the connector {rule.connector}"
    else:
        subject = f"the {rule.category} tools"
    return f"{AUTHORS[rule.tier]} {VERBS[rule.effect]} {subject}. {rule.reason}".strip()

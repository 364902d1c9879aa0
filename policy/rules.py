"""Reading and changing rules."""

from collections.abc import Iterable
from typing import Any
from uuid import UUID

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.db.models import Q

from policy.catalog import Category
from policy.decide import Effect, Proposal, Tier, applies, rank
from policy.matching import PATTERN_CHARS
from policy.models import Rule, RuleQuerySet

NO_COMMANDS_REASON = "This bot may not run commands."
NO_COMMANDS: list[dict[str, Any]] = [
    {"category": Category.SHELL},
    # Each of these can open a terminal, or put text into one that is open.
    *(
        {"tool": tool}
        for tool in ("open_app", "switch_app", "type", "hotkey", "grounded_click", "drag")
    ),
    # The shell, sshd and the desktop all run what they find in the home's hidden files.
    *({"tool": tool, "match": {"path": "~/.*"}} for tool in ("write", "edit")),
]


def rules_for(bot_id: UUID, owner_id: int) -> RuleQuerySet:
    return Rule.objects.reaching(owner_id, Q(bot_id=bot_id))


def rules_for_each(owner_ids: dict[UUID, int]) -> dict[UUID, list[Rule]]:
    """The rules of many bots, given each one's owner, in one query for each owner."""
    reaching = {
        owner_id: list(Rule.objects.reaching(owner_id, Q(bot_id__in=list(owner_ids))))
        for owner_id in set(owner_ids.values())
    }
    return {
        bot_id: [rule for rule in reaching[owner_id] if rule.bot_id in (bot_id, None)]
        for bot_id, owner_id in owner_ids.items()
    }


def create_rule(author: User, **fields: Any) -> Rule:
    return save_rule(author, Rule(**fields))


def update_rule(author: User, rule: Rule, **changes: Any) -> Rule:
    _authorise(author, rule)
    for field, value in changes.items():
        setattr(rule, field, value)
    return save_rule(author, rule)


def save_rule(author: User, rule: Rule) -> Rule:
    _authorise(author, rule)
    rule.full_clean(validate_constraints=False)
    rule.save()
    return rule


def delete_rule(author: User, rule: Rule) -> None:
    _authorise(author, rule)
    rule.delete()


def require_author(author: User, tier: str) -> None:
    if tier == Tier.ADMIN and not author.is_staff:
        raise PermissionDenied("Only staff can write or change an admin rule.")


def _authorise(author: User, rule: Rule) -> None:
    require_author(author, rule.tier)
    if rule.tier != Tier.ADMIN and rule.bot and rule.bot.owner_id != author.pk:
        raise ValidationError({"bot": "You have no such bot."})


@transaction.atomic
def always_allow(bot_id: UUID, proposal: Proposal, match: dict[str, str] | None = None) -> Rule:
    """Write the owner's rule that lets this call, and others like it, run from now on."""
    rule = Rule(bot_id=bot_id, effect=Effect.ALLOW, tool=proposal.tool, match=match)
    rule.clean()
    if not applies(rule, proposal):
        raise ValidationError({"match": "This match does not cover the call that is waiting."})
    for other in asks_replaced_by(rule, Rule.objects.filter(bot_id=bot_id), proposal):
        other.delete()
    return _add_once(rule)


def asks_replaced_by(allow: Rule, rules: Iterable[Rule], proposal: Proposal) -> list[Rule]:
    """The owner's `ask` rules that would outrank this new rule on this call."""
    asks = [rule for rule in rules if rule.tier == Tier.OWNER and rule.effect == Effect.ASK]
    return [ask for ask in asks if rank(ask) > rank(allow) and applies(ask, proposal)]


def suggest_match(proposal: Proposal) -> dict[str, str] | None:
    """A narrow match that covers this call, for an owner who would not allow the whole tool."""
    for argument in ("command", "path", "origin", "url"):
        for value in proposal.values(argument):
            match = {argument: value.suggest()}
            rule = Rule(effect=Effect.ALLOW, tool=proposal.tool, match=match)
            if 0 < len(match[argument]) <= PATTERN_CHARS and applies(rule, proposal):
                return match
    return None


@transaction.atomic
def deny_commands(author: User, **reach: Any) -> list[Rule]:
    """Apply the "no commands" preset to a `bot`, a `user`, a `group`, or with none, every bot."""
    shared = {"tier": Tier.ADMIN, "effect": Effect.DENY, "reason": NO_COMMANDS_REASON, **reach}
    rules = [Rule(**shared, **subject) for subject in NO_COMMANDS]
    for rule in rules:
        _authorise(author, rule)
    return [_add_once(rule) for rule in rules]


def _add_once(rule: Rule) -> Rule:
    fields = "tier", "bot_id", "user_id", "group_id", "effect", "tool", "connector", "category"
    same = {field: getattr(rule, field) for field in fields}
    alike = Rule.objects.filter(**same, approvers=rule.approvers)
    if twin := next((other for other in alike if other.match == rule.match), None):
        return twin
    rule.save()
    return rule


def copy_limits(from_bot_id: UUID, to_bot_id: UUID) -> None:
    """Give a bot its maker's limits. Those on a user or a group reach it already."""
    limits = Rule.objects.filter(bot_id=from_bot_id).exclude(effect=Effect.ALLOW)
    Rule.objects.bulk_create(_copy(rule, bot_id=to_bot_id) for rule in limits)


def void_connector_allows(owner_id: int, connector: str) -> None:
    """What was allowed of one server is not allowed of the next that takes its name."""
    _on_connector(owner_id, connector).filter(effect=Effect.ALLOW).delete()


def follow_connector_rename(owner_id: int, old: str, new: str) -> None:
    """Keep a connector under the same rules when its owner renames it."""
    if old.lower() != new.lower():
        void_connector_allows(owner_id, new)
    for rule in _on_connector(owner_id, old):
        if rule.tier == Tier.ADMIN and rule.effect != Effect.ALLOW:
            # A ceiling is not the owner's to change, so it stays and the new name gets a copy.
            reach = {"bot_id": rule.bot_id} if rule.bot_id else {"user_id": owner_id}
            rule = _copy(rule, **reach)
        if rule.connector:
            rule.connector = new
        else:
            rule.tool = new + rule.tool[len(old) :]
        _add_once(rule)


def _on_connector(owner_id: int, connector: str) -> RuleQuerySet:
    named = Q(connector__iexact=connector) | Q(tool__istartswith=f"{connector}__")
    return Rule.objects.reaching(owner_id, Q(bot__owner_id=owner_id)).filter(named)


def _copy(rule: Rule, **reach: Any) -> Rule:
    fields = "tier", "effect", "tool", "connector", "category", "match", "approvers", "reason"
    return Rule(**{field: getattr(rule, field) for field in fields}, **reach)

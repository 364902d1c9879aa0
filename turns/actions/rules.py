"""A person's changes to rules. `policy.rules` checks and stores them, but knows of no lock."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from django.contrib.auth.models import User

from policy import rules
from policy.models import Rule
from turns.events.lock import change_by
from turns.models import Bot


def create_rule(*, by: User, **fields: Any) -> Rule:
    with _still_owning(by, fields.get("bot")):
        return rules.create_rule(by, **fields)


def update_rule(rule: Rule, *, by: User, **changes: Any) -> Rule:
    with _still_owning(by, rule.bot, changes.get("bot")):
        return rules.update_rule(by, rule, **changes)


def delete_rule(rule: Rule, *, by: User) -> None:
    with _still_owning(by, rule.bot):
        rules.delete_rule(by, rule)


@contextmanager
def _still_owning(by: User, *bots: Bot | None) -> Iterator[None]:
    """On anyone else's bot, `policy.rules` takes only an admin rule, and only from staff."""
    with ExitStack() as stack:
        for bot in bots:
            if bot and bot.owner_id == by.pk:
                stack.enter_context(change_by(by, bot))
        yield

"""Each change to a bot takes the person who makes it, and checks them under the owner's lock."""

from types import SimpleNamespace

import pytest
from django.core.exceptions import PermissionDenied

from botsite.users import ensure_user
from tests.api.world import skill_named
from turns.actions import bots, memory, rules, secrets
from turns.actions.channels import create_channel, delete_channel, send_to_channel
from turns.actions.members import share
from turns.actions.transfer import transfer_bot
from turns.base.errors import Conflict
from turns.models import Bot, Turn
from turns.routines import changes as routines
from turns.routines.runs import run_now
from turns.skills import proposals
from turns.skills.changes import create_skill, run_skill

CHANGES = {
    "update": lambda it, by: bots.update_bot(it.bot, mission="New.", by=by),
    "enable": lambda it, by: bots.set_enabled(it.bot, it.skill, enabled=True, by=by),
    "hibernate": lambda it, by: bots.set_status(it.bot, "hibernating", by=by),
    "recreate": lambda it, by: bots.recreate_computer(it.bot, by=by),
    "delete": lambda it, by: bots.delete_bot(it.bot, by=by),
    "add routine": lambda it, by: routines.create_routine(it.bot, name="a", instruction="b", by=by),
    "change routine": lambda it, by: routines.update_routine(it.routine, name="b", by=by),
    "pause routine": lambda it, by: routines.set_paused(it.routine, paused=True, by=by),
    "replace hook": lambda it, by: routines.replace_hook_url(it.routine, by=by),
    "delete routine": lambda it, by: routines.delete_routine(it.routine, by=by),
    "remember": lambda it, by: memory.remember(it.bot, "log", "New.", by=by),
    "revise": lambda it, by: memory.revise(it.memory, text="New.", by=by),
    "forget": lambda it, by: memory.forget(it.memory, by=by),
    "save secret": lambda it, by: secrets.save_secret(it.bot, "KEY", value="other", by=by),
    "delete secret": lambda it, by: secrets.delete_secret(it.secret, by=by),
    "run routine": lambda it, by: run_now(it.routine, by=by),
    "run skill": lambda it, by: run_skill(it.skill, it.bot, by=by),
    "acknowledge": lambda it, by: proposals.acknowledge_proposal(it.proposal, by=by),
    "accept": lambda it, by: proposals.accept(it.proposal, by=by),
    "reject": lambda it, by: proposals.reject(it.proposal, by=by),
}


@pytest.fixture
def things(inline, owner):
    bot = inline.row
    return SimpleNamespace(
        bot=bot,
        skill=create_skill(owner, skill_named("tidy")),
        routine=routines.create_routine(bot, name="r", instruction="Look.", hook=True, by=owner),
        memory=memory.remember(bot, "log", "Old.", by=owner)[0],
        secret=secrets.save_secret(bot, "KEY", value="value", by=owner),
        proposal=proposals.propose(bot, skill_named("sweep"), [], None),
    )


def test_an_approver_can_make_none_of_the_owners_changes(things, owner):
    share(things.bot, "approver", user=(approver := ensure_user("approver")), by=owner)
    for change in CHANGES.values():
        with pytest.raises(PermissionDenied):
            change(things, approver)


def test_a_request_that_was_let_in_before_a_transfer_changes_nothing_after_it(things, owner):
    transfer_bot(Bot.objects.get(), ensure_user("heir"), by=owner)
    for change in CHANGES.values():
        with pytest.raises(Conflict, match="handed to another owner"):
            change(things, owner)


def test_nor_does_it_change_the_bots_rules(inline, owner):
    rule = rules.create_rule(bot=inline.row, effect="deny", tool="shell", by=owner)
    transfer_bot(Bot.objects.get(), ensure_user("heir"), by=owner)
    for change in (
        lambda: rules.create_rule(bot=inline.row, effect="allow", tool="write", by=owner),
        lambda: rules.update_rule(rule, effect="allow", by=owner),
        lambda: rules.delete_rule(rule, by=owner),
    ):
        with pytest.raises(Conflict, match="handed to another owner"):
            change()
    assert inline.row.rules.get().effect == "deny"


def test_a_turn_that_a_change_cancels_names_who_made_it(inline, owner):
    channel = create_channel(owner, "room", [inline.row])
    send_to_channel(channel, f"@{inline.row.name} hello", by=owner)
    delete_channel(channel, by=owner)
    assert Turn.objects.get().stopped_by == owner

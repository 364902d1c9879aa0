"""A group has people with no role, so it hears nothing of what was asked elsewhere."""

import pytest

from tests.chat_apps.test_talking import run_routine
from tests.harness.standin import Reply, call, say
from turns.actions.thread import answer_row
from turns.chat_apps.targets import WITHHELD
from turns.notifications import reminders

TASK = call("task", kind="general-purpose", brief="Look.")


def chats_with(scene, words):
    return sorted(one.chat for one in scene.app.shown(words))


@pytest.mark.parametrize("private", ["chat", "console", "other group"])
def test_a_turn_that_also_read_other_words_answers_directly(telegram, private):
    telegram.join("member", 72)
    group, other = telegram.link_group(), telegram.app.group(6)
    telegram.command("link", group=other)
    if private == "console":
        telegram.inline.start(text="My salary?")
    else:
        telegram.write("My salary?", group=other if private == "other group" else None)
    telegram.run(say("Private 1"), say("Private 2"), person=72, group=group)
    assert chats_with(telegram, "Private 2") == ["71", "72"][private == "console" :]
    assert not telegram.app.shown("Private", group) and not telegram.app.shown("Private", other)
    assert len(telegram.app.shown(WITHHELD, group)) == 1
    telegram.run(say("Public."), person=72, group=group)
    assert chats_with(telegram, "Public.") == [group]


def test_a_chosen_group_hears_of_routines_and_not_of_private_work(telegram, settings):
    telegram.command("here", group=(group := telegram.link_group()))
    card = telegram.park("Private call.")
    settings.REMINDER_SECONDS = 0
    reminders.send_due()
    telegram.inline.script.then(call("ask_user", question="Private question?"))
    telegram.press(card, "Allow")
    telegram.finish()
    telegram.write("Are you there?", group=group)
    telegram.settle()
    assert telegram.app.shown("Private question?", telegram.home)
    assert telegram.app.shown("Still waiting", telegram.home)
    run_routine(telegram, say("Prices fell."))
    assert not telegram.app.shown("Private", group) and telegram.app.shown("Prices fell.", group)


@pytest.mark.parametrize(("answer", "is_shown"), [("Blue", True), ("It is 4711", False)])
def test_an_answer_that_was_typed_elsewhere_stays_out(telegram, answer, is_shown):
    group = telegram.link_group()
    telegram.run(call("ask_user", question="Which?", options=["Blue", "Red"]), group=group)
    telegram.inline.script.then(say(f"So: {answer}."))
    answer_row(telegram.inline.question(), answer, by=telegram.owner)
    telegram.finish()
    assert "Answered by owner" in telegram.app.wait_for("Which?", group).text
    assert len(telegram.app.shown(answer, group)) == 2 * is_shown
    assert chats_with(telegram, "So: ") == [group if is_shown else telegram.home]


def test_a_groups_task_reports_to_the_group(telegram):
    group = telegram.link_group()
    telegram.inline.children.then(call("wait", ms=0), call("wait", ms=1), Reply(text="Found."))
    telegram.run(TASK, say("Looking."), Reply(), say("Here it is."), group=group)
    assert telegram.app.shown("Here it is.", group) and not telegram.app.shown(WITHHELD)


def test_a_report_that_joins_a_groups_turn_goes_to_whoever_asked_for_it(telegram):
    telegram.join("member", 72)
    group, inline = telegram.link_group(), telegram.inline
    inline.rule("ask", "wait")
    inline.children.then(call("wait", ms=0), Reply(text="Found."))
    telegram.run(TASK, say("Looking."), Reply())
    telegram.run(call("ask_user", question="Which?"), person=72, group=group)
    telegram.press(telegram.app.wait_for("wants to use wait", telegram.home), "Allow")
    telegram.finish()
    telegram.run(say("Private finding."), text="That one.", person=72, group=group)
    assert chats_with(telegram, "Private finding.") == ["71", "72"]


def test_another_bots_command_reaches_no_model(telegram):
    group = telegram.link_group()
    for text in ("/weather today", "/stop@other_bot"):
        telegram.app.write(telegram.OWNER, text, group=group, mention=False)
    telegram.write("/home@host is full")
    assert telegram.heard() == ["/home@host is full"] and not telegram.app.shown("Stopped.")

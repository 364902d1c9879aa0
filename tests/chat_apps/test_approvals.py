"""Cards, and whose buttons count."""

import pytest

from tests.harness.standin import call, say
from tests.harness.waiting import until
from turns.actions.approvals import decide_approval
from turns.actions.members import remove_member
from turns.chat_apps.conversation import STALE
from turns.events.lock import owner_lock
from turns.events.log import announce
from turns.notifications import reminders


def refusals(scene, count):
    until(lambda: len(scene.app.answers) == count, "the answers to the presses")
    return scene.app.answers


def test_a_card_shows_the_exact_call_and_only_an_approvers_press_counts(scene):
    text = "@all <!here> ```\n  two & `three` 😀"
    scene.join("member", 72)
    card = scene.park(text, person=72)
    theirs = scene.app.wait_for("wants to use", scene.app.direct(72))
    assert card.code == theirs.code == [text]
    assert (list(card.buttons), theirs.buttons) == (["Allow", "Deny"], {})
    allow = card.buttons["Allow"]
    scene.press(card, "Allow", scene.STRANGER)
    scene.press(card, "Allow", 72)
    scene.press(card, data=allow.replace("allow", "always"))
    scene.press(card, data=allow.replace("allow", "job"))
    scene.press(card, data=f"{scene.inline.approval().pk}:allow")
    scene.press(card, data=":allow")
    assert refusals(scene, 6)[2:] == [STALE] * 4 and scene.inline.approval()
    scene.inline.script.then(say("Done it."))
    scene.press(card, "Allow")
    scene.finish()
    scene.press(card, data=allow)
    assert refusals(scene, 7)[-1] == "This call has already been allowed."
    assert scene.notices() == [text] and scene.app.shown("Done it.", theirs.chat)
    assert "Allowed by owner." in card.text and "Allowed by owner." in theirs.text
    assert card.buttons == {}


def test_a_card_changes_when_it_is_settled_in_the_console(scene):
    card = scene.park()
    decide_approval(scene.inline.approval(), "deny", by=scene.owner)
    scene.finish()
    assert card.buttons == {} and "Denied by owner." in card.text


def test_two_people_must_allow_it_and_the_one_who_has_not_is_reminded(scene, settings):
    scene.join("approver", 72)
    card = scene.park(approvers=2)
    scene.press(card, "Allow")
    scene.press(card, "Allow")
    assert "already" in refusals(scene, 1)[0]
    settings.REMINDER_SECONDS = 0
    reminders.send_due()
    scene.finish()
    [reminder] = scene.app.shown("Still waiting")
    assert reminder.chat == scene.app.direct(72) and "So far: owner." in card.text
    scene.press(reminder, "Allow", 72)
    scene.finish()
    assert scene.notices() == ["Pay invoice 7."] and "by approver72 and owner" in card.text


def test_an_edit_voids_the_card_and_brings_a_new_one(telegram):
    card, approval = telegram.park(), telegram.inline.approval()
    allow = card.buttons["Allow"]
    with owner_lock(telegram.owner.pk):
        approval.call.change(input='{"text": "Pay invoice 8."}')
        approval.change(revision=1)
        announce(telegram.owner.pk, approval)
    telegram.press(card, data=allow)
    assert refusals(telegram, 1) == [STALE] and telegram.inline.approval()
    telegram.settle()
    assert "void" in card.text and card.buttons == {}
    telegram.press(telegram.app.wait_for("invoice 8"), "Allow")
    telegram.finish()
    assert telegram.notices() == ["Pay invoice 8."]


@pytest.mark.parametrize("text", ["x" * 3200, "pay \u202e7"], ids=["long", "hidden"])
def test_a_call_that_cannot_be_shown_whole_gets_a_link_and_no_button(telegram, text):
    card = telegram.park(text)
    assert card.buttons == {} and card.code == [] and f"/bots/{telegram.bot.pk}/" in card.text
    token = telegram.link.posts.exclude(approval=None).get().token
    telegram.press(card, data=f"{token}:allow")
    assert telegram.inline.approval()


def test_one_who_is_removed_gets_nothing_more_and_their_buttons_are_dead(telegram):
    telegram.join("approver", 72)
    telegram.park(person=72)
    theirs = telegram.app.wait_for("wants to use", 72)
    telegram.server.is_down = True
    telegram.inline.script.then(call("ask_user", question="Confidential?"))
    decide_approval(telegram.inline.approval(), "deny", by=telegram.owner)
    telegram.inline.broker.drain()
    until(telegram.link.posts.filter(address="72", text="Confidential?").exists, "the post")
    remove_member(telegram.bot.members.get(), by=telegram.owner)
    telegram.stop()
    telegram.server.is_down = False
    telegram.start()
    telegram.press(theirs, "Allow", 72)
    telegram.settle()
    assert "no role" in refusals(telegram, 1)[0]
    assert [one.chat for one in telegram.app.shown("Confidential?")] == [telegram.home]

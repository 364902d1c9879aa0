"""Several people at one bot, each in a browser of their own."""

import re

import pytest
from playwright.sync_api import expect

from tests.console.browsing import bubbles, button, composer, confirm, error_beside, field, write
from tests.harness.standin import call, say
from tests.harness.waiting import until

PICTURE = "canvas => canvas.toDataURL()"


@pytest.fixture
def colleague(deployment):
    user = deployment.user("colleague")
    user.name = user.get("/me/")["username"]
    return user


def test_a_bot_is_shared_used_together_and_taken_away(visit, api, talker, colleague):
    theirs = visit("/inbox/", colleague)
    members = visit(f"{talker.path}/settings/members/", api)
    expect(members.locator("main")).to_contain_text("Members can learn whatever this bot knows")
    field(members, "Username").fill("nobody")
    button(members, "Share").click()
    expect(error_beside(members, "Username")).to_contain_text("no such user")
    field(members, "Username").fill(colleague.name)
    button(members, "Share").click()

    theirs.get_by_role("link", name=talker.name).click()
    expect(theirs.locator("#composer")).to_contain_text("You are a reader")
    expect(composer(theirs)).to_have_count(0)
    talker.run(say("One."))
    expect(bubbles(theirs).last).to_have_text("One.")
    expect(theirs.locator(".said.user")).to_contain_text(api.get("/me/")["username"])

    field(members, f"Role of {colleague.name}").select_option("member")
    button(members, f"Save the role of {colleague.name}").click()
    mine = visit(f"{talker.path}/", api)
    talker.script.then(say("Two."))
    write(theirs, "And from me.")
    for page in mine, theirs:
        expect(bubbles(page)).to_have_text(["Go ahead.", "One.", "And from me.", "Two."])
    expect(mine.locator(".said.user").last).to_contain_text(colleague.name)

    button(members, f"Remove {colleague.name}").click()
    confirm(members, "Remove")
    expect(theirs.locator("#toasts")).to_contain_text("no longer shared with you")
    expect(theirs.locator("body")).not_to_contain_text(talker.name)

    # The stream that the loss ended has come back.
    api.post(f"{talker.path}/members/", user=colleague.name, role="reader")
    theirs.get_by_role("link", name=talker.name).click()
    theirs.get_by_role("link", name="Your role").click()
    button(theirs, "Leave").click()
    confirm(theirs, "Leave")
    expect(members.locator("#members")).to_contain_text("Only you have this bot")

    field(members, "New owner").fill(colleague.name)
    button(members, "Hand on").click()
    confirm(members, "Hand on")
    expect(members).not_to_have_url(re.compile(talker.id))
    assert colleague.get(f"{talker.path}/")["role"] == "owner"
    colleague.ask("DELETE", f"{talker.path}/")


def test_two_people_allow_a_command_and_an_edit_starts_the_count_again(visit, api, bot, colleague):
    mine = visit(f"{bot.path}/settings/rules/", api)
    button(mine, "New rule").click()
    field(mine, "Effect").select_option("ask")
    field(mine, "Approvers").select_option("2")
    button(mine, "Add rule").click()
    expect(mine.locator("#own-rules")).to_contain_text("Fewer than 2 people")
    api.post(f"{bot.path}/members/", user=colleague.name, role="approver")
    expect(mine.locator("#own-rules")).not_to_contain_text("Fewer than 2 people")

    mine.goto(f"{bot.path}/")
    theirs = visit(f"{bot.path}/", colleague)
    bot.start(call("shell", command="echo bot >> ran"), say("Done."))
    card = mine.locator(".approval")
    expect(card).to_contain_text("0 of 2")
    expect(card.get_by_role("button")).to_have_text(["Allow", "Deny", "Edit first"])
    button(mine, "Allow").click()
    expect(card).to_contain_text("You have allowed it")
    expect(theirs.locator(".approval")).to_contain_text("1 of 2")
    expect(theirs.locator(".tally")).to_contain_text(api.get("/me/")["username"])

    button(mine, "Edit first").click()
    field(mine, "Your version").fill("echo owner >> ran")
    button(theirs, "Edit first").click()
    field(theirs, "Your version").fill("echo colleague >> ran")
    button(theirs, "Allow my version").click()
    expect(mine.locator(".tally")).to_contain_text(colleague.name)
    expect(field(mine, "Your version")).to_have_value("echo owner >> ran")

    # A page that has not heard of the next edit cannot allow it.
    button(mine, "Allow my version").click()
    expect(button(theirs, "Allow")).to_be_visible()
    theirs.route(theirs.url, lambda route: route.abort())
    bot.decide(bot.approval(), "allow", arguments={"command": "echo last >> ran"})
    button(theirs, "Allow").click()
    expect(theirs.locator("#toasts")).to_contain_text("edited since you read it")
    theirs.unroute(theirs.url)
    theirs.reload()
    expect(theirs.locator(".approval")).to_contain_text("echo last")
    button(theirs, "Allow").click()
    expect(bubbles(mine).last).to_have_text("Done.")
    expect(mine.locator(".settled")).to_contain_text(f" and {colleague.name}")
    assert bot.file("ran") == "last\n"


def test_a_reader_watches_the_desktop_and_has_no_controls(visit, api, bot, colleague):
    api.post(f"{bot.path}/members/", user=colleague.name, role="reader")
    api.post(f"{bot.path}/computer/wake/")
    page = visit(f"{bot.path}/computer/", colleague)
    canvas = page.locator("#screen.connected canvas")
    expect(canvas).to_have_js_property("width", 1280)
    bare = canvas.evaluate(PICTURE)
    assert not bot.allow("open_app").do(call("open_app", name="xterm")).is_error
    until(lambda: canvas.evaluate(PICTURE) != bare, "the terminal to show")
    api.post(f"{bot.path}/computer/control/")
    expect(page.locator("#controller")).to_contain_text("Someone else has taken control")
    expect(page.locator(".computer").get_by_role("button")).to_have_count(1)  # Full screen.

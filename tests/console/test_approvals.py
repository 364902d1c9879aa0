import re

from playwright.sync_api import expect

from tests.console.browsing import PHONE, bubbles, button, composer, error_beside, field
from tests.harness.standin import call, say


def card(page, text=""):
    return page.locator(".approval").filter(has_text=text)


def test_always_writes_the_narrower_rule_that_it_shows(visit, api, bot):
    page = visit(f"{bot.path}/", api, **PHONE)
    commands = "git status -b", "git status", "git clean -n"
    bot.start(*(call("shell", command=command) for command in commands))
    button(card(page), "Always").tap()
    expect(field(page, "Pattern")).to_have_value("git status *")
    expect(card(page)).to_contain_text("It only reads.")
    field(page, "Pattern").fill("git *")
    expect(card(page)).to_contain_text("even those that change or delete things")
    field(page, "Pattern").fill("ls *")
    button(page, "Always allow").tap()
    expect(error_beside(page, "Pattern")).to_contain_text("does not cover")
    expect(field(page, "Pattern")).to_have_value("ls *")
    field(page, "Pattern").fill("git status *")
    button(page, "Always allow").tap()

    button(card(page, "git clean -n"), "Always").tap()
    assert len(api.all(f"/approvals/?bot={bot.id}")) == 2
    expect(field(page, "Pattern")).to_have_value("git clean -n")
    page.get_by_label("Every shell call").check()
    button(page, "Always allow").tap()
    expect(page.locator(".working")).to_have_count(0)
    rules = [(one["effect"], one["match"] or None) for one in api.all(f"/rules/?bot={bot.id}")]
    assert rules == [("allow", {"command": "git status *"}), ("allow", None)]


def test_the_card_works_from_the_keyboard(visit, api, bot):
    page = visit(f"{bot.path}/", api)
    commands = "echo one", "echo two", "echo three", "echo four"
    turn = bot.start(*(call("shell", command=command) for command in commands), say("Done."))

    def press(command, *keys):
        card(page, command).wait_for()
        for key in ("Alt+a", *keys):
            page.keyboard.press(key)

    card(page, "echo one").wait_for()
    composer(page).focus()
    composer(page).dispatch_event("keydown", {"altKey": True, "code": "KeyA", "key": "ą"})
    assert composer(page).evaluate("box => box === document.activeElement")
    press("echo one", "Enter")
    press("echo two", "Tab", "Tab", "Tab", "N", "o", "p", "e", "Enter")
    press("echo three", "Tab", "Enter")
    expect(bubbles(page).last).to_have_text("Done.")
    approvals = api.all(f"/approvals/?bot={bot.id}")
    settled = [(one["state"], one["note"]) for one in approvals]
    assert settled == [("allowed", ""), ("denied", "Nope"), ("allowed", "")]
    states = [one["state"] for one in api.all(f"/turns/{turn}/calls/")]
    assert states == ["done", "failed", "done", "done", "done"]
    assert not api.all(f"/rules/?bot={bot.id}")


def test_the_card_shows_diffs_hidden_characters_and_the_screen(visit, api, bot):
    bot.upload("list.txt", b"milk\neggs\n")
    page = visit(f"{bot.path}/", api)
    bot.start(
        call("write", path="list.txt", content="milk\n<b>tea</b>\n"),
        call("edit", path="list.txt", old="milk", new="oat milk"),
        call("shell", command="echo safe\u202e; rm\u200b x", reason="Tidy\u2066 up."),
        call("hotkey", keys="ctrl+s"),
    )
    for old, new in (("eggs", "<b>tea</b>"), ("milk", "oat milk")):
        expect(card(page).locator("del")).to_have_text([old])
        expect(card(page).locator("ins")).to_have_text([new])
        button(card(page), "Allow").click()
    expect(card(page).locator("pre")).to_have_text("echo safeU+202E; rmU+200B x")
    expect(card(page)).to_contain_text("TidyU+2066 up.")
    assert bot.file("list.txt") == "oat milk\n<b>tea</b>\n"
    button(card(page), "Deny").click()
    screen = card(page, "ctrl+s").get_by_role("img")
    expect(screen).to_have_js_property("naturalWidth", 1280)


def test_an_edit_is_judged_again_and_runs_in_place_of_the_call(visit, api, bot):
    bot.rule("deny", "shell", match={"command": "rm *"}, reason="Nothing is deleted here.")
    page = visit(f"{bot.path}/", api, **PHONE)
    turn = bot.start(
        call("shell", command="touch theirs"), call("write", path="a", content="\r\none\r\n")
    )
    expect(page.locator("#composer")).to_contain_text("withdraws the request")
    button(page, "Edit first").tap()
    expect(button(page, "Allow")).to_have_count(0)
    field(page, "Your version").fill("rm theirs")
    button(page, "Run my version").tap()
    expect(error_beside(page, "Your version")).to_contain_text("Nothing is deleted here.")
    field(page, "Your version").fill("touch mine")
    button(page, "Run my version").tap()

    button(card(page, "write a file"), "Edit first").tap()
    expect(page.locator(".settled")).to_contain_text("touch mine")
    expect(field(page, "Your version")).to_have_value("\none\n")
    field(page, "Your version").fill("\ntwo\n")
    button(page, "Run my version").tap()
    bot.finish(turn)
    assert [bot.file(path) for path in ("theirs", "mine", "a")] == [None, "", "\r\ntwo\r\n"]
    assert "> touch mine" in bot.script.requests[1].news and "+two" in bot.script.requests[2].news
    assert api.all(f"/turns/{turn}/calls/")[0]["arguments"] == {"command": "touch mine"}
    first = api.all(f"/approvals/?bot={bot.id}")[0]
    assert first["proposed_arguments"] == {"command": "touch theirs"}
    expect(page.locator("#composer")).not_to_contain_text("withdraws")


def test_a_tall_card_keeps_its_action_in_view_and_offers_no_allow_in_vain(visit, api, bot):
    bot.upload("list.txt", b"milk\n")
    page = visit(f"{bot.path}/", api, **PHONE)
    bot.start(
        call("shell", command="touch first\n" + "true\n" * 80, reason="To begin. " * 30),
        call("edit", path="list.txt", old="tea", new="coffee"),
    )
    expect(button(page, "Allow")).to_be_in_viewport()
    header, allow = (
        card(page).locator("header").bounding_box(),
        button(page, "Allow").bounding_box(),
    )
    assert header["y"] + header["height"] <= allow["y"]
    for text in ("touch first", "To begin."):
        expect(card(page).locator("header").get_by_text(text)).to_be_in_viewport(ratio=1)
    button(page, "Deny").tap()
    expect(card(page)).to_contain_text("does not occur in list.txt")
    expect(button(page, "Allow")).to_have_count(0)


def test_a_ceiling_is_explained_and_cannot_be_lifted(visit, api, staff, talker):
    ceiling = {"tier": "admin", "effect": "ask", "tool": "notify", "reason": "Notices are audited."}
    staff.post("/rules/", bot=talker.id, **ceiling)
    talker.start(call("notify", text="Hello."))
    page = visit(f"{talker.path}/", api)
    expect(card(page)).to_contain_text("Notices are audited.")
    expect(card(page).get_by_role("button")).to_have_text(["Allow", "Deny"])
    page.goto(f"{talker.path}/settings/rules/")
    rule = page.get_by_role("list", name="Administrators’ rules")
    expect(rule).to_contain_text("Notices are audited.")
    expect(rule.get_by_role("button")).to_have_count(0)
    expect(page.get_by_role("list", name="Trail")).to_contain_text("park")


def test_the_inbox_gathers_what_waits_and_follows_what_is_settled(visit, api, new_bot, site):
    page = visit("/inbox/", api)
    fetcher, asker = new_bot().allow("shell"), new_bot(provider="none")
    asker.start(call("ask_user", question="Which shop?"))
    field(page, "Your answer").fill("Half an ans")
    fetcher.start(
        call("shell", command=f"curl --noproxy '' {site.url}"), call("write", path="a", content="")
    )
    expect(page).to_have_title(re.compile(r"^\(3\) Inbox"))
    expect(page.locator("#sidebar").get_by_text("Waiting on you")).to_have_count(2)

    assert fetcher.decide(fetcher.approval(), "deny") == 200
    expect(card(page)).to_have_count(0)
    expect(field(page, "Your answer")).to_have_value("Half an ans")
    expect(field(page, "Your answer")).to_be_focused()
    button(page, "Answer").click()
    button(page, "Allow host").click()
    expect(page).to_have_title(re.compile("^Inbox"))
    assert api.get(f"{fetcher.path}/")["egress"]


def test_a_card_that_moves_up_in_the_inbox_does_not_catch_a_second_tap(visit, api, new_bot):
    for text in ("First.", "Second."):
        bot = new_bot(provider="none")
        bot.rule("ask", "notify")
        bot.start(call("notify", text=text))
        bot.approval()
    page = visit("/inbox/", api, **PHONE)
    page.evaluate("""() => document.addEventListener("refreshed", () => {
        const [left, other] = document.querySelectorAll(".allow");
        if (!other) window.moved ??= getComputedStyle(left).pointerEvents;
    })""")
    button(card(page, "First."), "Allow").tap()
    expect(card(page)).to_have_count(1)
    assert page.evaluate("window.moved") == "none"
    button(card(page, "Second."), "Allow").tap()
    expect(card(page)).to_have_count(0)

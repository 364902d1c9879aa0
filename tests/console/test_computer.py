import re

from playwright.sync_api import expect

from tests.console.browsing import button, confirm, downloaded, field, file_named
from tests.harness.standin import Reply, call
from tests.harness.waiting import until

PICTURE = "canvas => canvas.toDataURL()"
VIEW_AGAIN = """() => new Promise((done) => {
    const view = new WebSocket(document.getElementById("screen").dataset.view);
    view.onclose = ({ reason }) => done(reason);
    view.onmessage = () => done("It opened.");
})"""


def test_the_owner_watches_takes_control_and_types(visit, api, bot):
    page = visit(f"{bot.path}/computer/", api)
    button(page, "Wake").click()
    canvas = page.locator("#screen.connected canvas")
    expect(canvas).to_have_js_property("width", 1280)
    bare = canvas.evaluate(PICTURE)
    assert not bot.allow("open_app").do(call("open_app", name="xterm")).is_error
    until(lambda: canvas.evaluate(PICTURE) != bare, "the terminal to show")
    canvas.focus()
    page.keyboard.type("touch watched\n")

    button(page, "Take control").click()
    expect(page.locator("#screen.controlled canvas")).to_be_focused()
    page.keyboard.type("echo by hand > typed\n")
    until(lambda: bot.file("typed") == "by hand\n", "the typed command")
    assert bot.file("watched") is None
    assert bot.do(call("screenshot")).is_error
    page.keyboard.press("F8")
    page.keyboard.press("Tab")
    expect(button(page, "Clipboard")).to_be_focused()

    button(page, "Clipboard").click()
    clipboard = field(page, "Clipboard text")
    clipboard.fill("to the guest")
    button(page, "Put on its clipboard").click()
    clipboard.fill("xclip -o -sel c > pasted; printf back | xclip -sel c\n")
    button(page, "Type it").click()
    expect(clipboard).to_have_value("back")
    assert bot.file("pasted") == "to the guest"
    letters = "абвгдежзийклмнопрстуфхцчшщъыьэюяαβγδεζηθ日本語"
    clipboard.fill(f"echo {letters} > letters\n")
    button(page, "Type it").click()
    until(lambda: bot.file("letters") == f"{letters}\n", "every letter")

    button(page, "Hand back").click()
    expect(page.locator("#controller")).to_contain_text("You are watching")
    assert not bot.do(call("screenshot")).is_error
    button(page, "Sleep").click()
    expect(page.get_by_role("dialog")).to_contain_text("ends every program")
    confirm(page, "Sleep")
    expect(page.locator("#computer-state")).to_have_attribute("data-state", "hibernated")
    # As a view does whose page has yet to learn of the sleep.
    assert page.evaluate(VIEW_AGAIN) == "The computer is asleep."
    assert api.get(f"{bot.path}/computer/")["state"] == "hibernated"
    assert api.status("POST", f"{bot.path}/computer/type/", text="a") == 409


def test_files_are_browsed_uploaded_and_downloaded(visit, api, bot):
    bot.upload("a & b/<i>#1.txt", b"first")
    page = visit(f"{bot.path}/computer/", api)
    button(page, "a & b").click()
    link = page.get_by_role("link", name="<i>#1.txt")
    assert downloaded(link) == b"first"
    field(page, "Upload").set_input_files(
        [file_named("<i>#1.txt", b"second"), file_named("100%.bin", b"\0")]
    )
    confirm(page, "Replace")
    assert downloaded(page.get_by_role("link", name="100%.bin")) == b"\0"
    assert downloaded(link) == b"second"


def test_the_timeline_shows_calls_results_screenshots_children_and_cost(visit, api, bot):
    page = visit(f"{bot.path}/computer/", api)
    bot.children.then(call("save_note", text="Seen by the child."), Reply(text="Nothing there."))
    bot.allow("shell").run(
        call("shell", command="echo '<b>'$((6 * 7))"),
        call("screenshot"),
        call("task", kind="explore", brief="Look around.", wait=True),
        seconds=90,
    )
    turn = page.locator("#timeline > .turn")
    expect(turn).to_contain_text("Nothing there.")
    expect(turn.locator(".preview").first).to_contain_text("<b>42")
    expect(turn.locator("summary").first).to_contain_text(re.compile(r"\$0\.0*[1-9]"))
    expect(turn.get_by_alt_text("Screenshot")).to_have_js_property("naturalWidth", 1280)
    turn.get_by_text("Explore task").click()
    expect(turn.locator(".turn")).to_contain_text("Seen by the child.")

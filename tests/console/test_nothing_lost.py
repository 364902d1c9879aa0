"""The console loses nothing and hides nothing: one test for each way that it could."""

import re

from playwright.sync_api import expect

from tests.console.browsing import (
    PHONE,
    bubbles,
    button,
    composer,
    confirm,
    error_beside,
    field,
    file_named,
    write,
)
from tests.console.scene import FLAGGED_SKILL
from tests.harness.standin import Reply, call, say
from tests.harness.waiting import until

PASTE_CELLS = """async () => {
    const canvas = document.createElement("canvas");
    const picture = await new Promise((done) => canvas.toBlob(done));
    const cells = new Blob(["Rent\\t900"], { type: "text/plain" });
    await navigator.clipboard.write([
        new ClipboardItem({ "text/plain": cells, "image/png": picture }),
    ]);
}"""


def skill(name):
    return f"---\nname: {name}\ndescription: A recipe.\n---\nStir."


def save(page, place=None):
    with page.expect_response(lambda reply: reply.request.method == "PATCH") as saved:
        button(place or page, "Save").click()
    assert saved.value.ok


def test_a_stale_page_overwrites_nothing(visit, api, talker):
    page = visit(f"{talker.path}/settings/", api)
    field(page, "Name").fill("Renamed here")
    api.patch(f"{talker.path}/", mission="Newer.", daily_budget_usd="3")
    save(page)
    stored = api.get(f"{talker.path}/")
    assert (stored["name"], stored["mission"]) == ("Renamed here", "Newer.")
    assert stored["daily_budget_usd"] == "3.00"

    expect(page.get_by_role("heading", level=1)).to_have_text("Renamed here")
    field(page, "Mission").fill("Mine.")
    api.patch(f"{talker.path}/", mission="Theirs.")
    button(page, "Save").click()
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("Mission.*Theirs.", re.S))
    confirm(page, "Cancel")
    assert api.get(f"{talker.path}/")["mission"] == "Theirs."
    button(page, "Save").click()
    confirm(page, "Replace with mine")
    until(lambda: api.get(f"{talker.path}/")["mission"] == "Mine.", "the chosen mission")

    ids = [api.post("/skills/", content=skill(name))["id"] for name in ("one", "two")]
    page.goto(f"{talker.path}/settings/skills/")
    button(page, "Enable").evaluate_all("all => all.forEach((one) => one.click())")
    expect(button(page, "Disable")).to_have_count(2)

    # An edit that turns a skill off says so.
    edited = page.locator(f"#skill-{ids[0]}")
    button(edited, "Edit").click()
    field(edited, "SKILL.md").fill(FLAGGED_SKILL)
    save(page, edited)
    expect(page.locator("#toasts")).to_contain_text("now off for all your bots")
    assert api.get(f"{talker.path}/")["skills"] == ids[1:]
    for one in ids:
        assert api.status("DELETE", f"/skills/{one}/") == 204


def test_typed_input_is_kept(visit, api, bot, site):
    api.patch(f"{bot.path}/", egress=["old.example"])
    page = visit(f"{bot.path}/settings/egress/", api)
    hosts = field(page, "Allowed hosts")
    hosts.fill("typed.example")
    bot.allow("shell").run(call("shell", command=f"curl --noproxy '' {site.url}"))
    button(page, "Allow host").click()
    allowed = site.url.removeprefix("http://")
    expect(hosts).to_have_value(f"{allowed}\ntyped.example")
    save(page)
    assert set(api.get(f"{bot.path}/")["egress"]) == {allowed, "typed.example"}

    page.goto(f"{bot.path}/")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.evaluate(PASTE_CELLS)
    composer(page).press("Control+v")
    expect(composer(page)).to_have_value("Rent\t900")
    expect(page.locator(".chip")).to_have_count(1)


def test_a_routine_takes_no_empty_time_and_states_its_times_in_full(visit, api, talker):
    fields = {"name": "Digest", "instruction": "Sum up.", "timezone": "Asia/Tokyo"}
    routine = api.post("/routines/", bot=talker.id, cron="0 7 1 1 *", **fields)
    page = visit(f"{talker.path}/settings/routines/", api)
    listed = page.locator("#routines")
    expect(listed).to_contain_text(re.compile(r"Next: \w+ 1 Jan \d{4}, 07:00 JST"))
    button(listed, "Edit").click()
    for when, label in (("On a schedule", "Schedule"), ("Once", "Date and time")):
        field(page, "When").select_option(when)
        field(page, label).fill("")
        button(listed, "Save").click()
        expect(error_beside(page, label)).to_have_text("This cannot be left empty.")
    assert api.status("PATCH", f"/routines/{routine['id']}/", cron=" ") == 400
    assert api.get(f"/routines/{routine['id']}/")["cron"] == "0 7 1 1 *"


def test_a_double_tap_answers_one_question(visit, api, new_bot):
    first, second = new_bot(provider="none"), new_bot(provider="none")
    for one in (first, second):
        one.start(call("ask_user", question="Delete __init__.py?", options=["Yes"]))
        until(lambda one=one: one.list("thread")[-1]["kind"] == "question", "the question")
    page = visit("/inbox/", api, **PHONE)
    expect(page.locator(".prose")).to_have_text(["Delete __init__.py?"] * 2)
    # The second tap comes at the worst moment: just as the next question has moved up.
    page.evaluate("""() => {
        const { x, y } = document.querySelector(".option").getBoundingClientRect();
        document.addEventListener("refreshed", () => {
            const [left, other] = document.querySelectorAll(".option");
            if (other || !left) return;
            const moved = left.getBoundingClientRect().y === y;
            window.tap ??= { moved, hit: document.elementFromPoint(x + 9, y + 9) === left };
        });
    }""")
    button(page, "Yes").first.tap()
    expect(button(page, "Yes")).to_have_count(1)
    assert page.evaluate("window.tap") == {"moved": True, "hit": False}
    button(page, "Yes").tap()
    expect(button(page, "Yes")).to_have_count(0)


def test_files_that_fail_or_clash_are_named(visit, api, bot):
    bot.upload("gone.txt", b"")
    bot.allow("shell").run(call("shell", command="truncate -s 101M large.bin"))
    page = visit(f"{bot.path}/computer/", api)
    page.get_by_role("link", name="large.bin").click()
    expect(page.locator("#toasts")).to_contain_text(re.compile("Not downloaded.*larger than"))
    bot.run(call("shell", command="rm gone.txt large.bin; mkdir folder; printf newer > made.txt"))
    page.get_by_role("link", name="gone.txt").click()
    expect(page.locator("#toasts")).to_contain_text(re.compile("Not downloaded.*no such file"))

    names = "made.txt", "folder", "fine.txt"
    field(page, "Upload").set_input_files([file_named(name, b"uploaded") for name in names])
    expect(page.get_by_role("dialog")).to_contain_text("made.txt is here already")
    confirm(page, "Cancel")
    expect(page.get_by_role("dialog")).to_contain_text("folder is here already")
    confirm(page, "Replace")
    expect(page.get_by_role("link", name="fine.txt")).to_be_visible()
    failures = page.locator("#upload-failures p")
    expect(failures).to_contain_text(["made.txt was not uploaded", "it is a folder"])
    assert bot.file("made.txt") == "newer"


def test_a_test_goes_to_the_typed_url_and_a_message_to_nobody_says_so(visit, api, talker, site):
    page = visit("/account/", api)
    field(page, "Notification URLs").fill(f"{site.put('/typed', b'')}\n{site.url}/absent")
    button(page, "Send a test").click()
    expect(error_beside(page, "Notification URLs")).to_contain_text("status 404")
    assert [one.method for one in site.visits if one.path == "/typed"] == ["POST"]
    assert api.get("/me/")["notify_urls"] == []

    channel = api.post("/channels/", name="quiet", members=[talker.id])
    page.goto(f"/channels/{channel['id']}/")
    write(page, "@nobody are you there?")
    expect(bubbles(page)).to_contain_text(["no bot will answer"])


def test_a_task_is_followed_past_a_new_message_to_its_whole_report(visit, api, talker):
    report = "Found it. " * 450 + "The middle. " + "Found it. " * 450
    talker.rule("ask", "save_note")
    talker.children.then(call("save_note", text="Seen."), Reply(text=report))
    talker.run(call("task", kind="explore", brief="Look."))
    approval = talker.approval()
    talker.run(say("Soon."))
    page = visit(f"{talker.path}/computer/", api)
    page.locator("#timeline > .turn > summary").last.click()
    task = page.locator(".turn .turn")
    expect(task.locator(".tag")).to_have_text("waiting")
    assert talker.decide(approval, "allow") == 200
    expect(task.locator(".tag")).to_have_count(0)
    task.get_by_text("Explore task").click()
    expect(task.locator(".prose")).to_have_text(report)
    page.get_by_text("The whole report").click()
    expect(page.locator("#activity .prose")).to_have_text(report)


def test_a_memory_is_edited_and_deleted_only_when_asked(visit, api, talker):
    api.post(f"{talker.path}/memory/", tier="profile", text="Prices are in euros.")
    page = visit(f"{talker.path}/settings/memory/", api, **PHONE)
    button(page, "Edit").tap()
    field(page, "Text").fill("Prices are in pounds.")
    save(page)
    expect(page.locator("#memory .plain")).to_have_text("Prices are in pounds.")
    button(page, "Delete this entry").tap()
    confirm(page, "Cancel")
    assert [one["text"] for one in talker.list("memory")] == ["Prices are in pounds."]


def test_an_attached_picture_shows_where_the_text_puts_it(visit, api, bot):
    page = visit(f"{bot.path}/", api)
    bot.upload("out/chart.png", page.screenshot())
    bot.run(call("send_to_user", text="Sales: ![chart](chart.png)", files=["out/chart.png"]))
    expect(page.get_by_alt_text("chart")).to_have_js_property("naturalWidth", 1280)
    expect(bubbles(page).locator("img")).to_have_count(1)

import re

from playwright.sync_api import expect

from tests.console.browsing import (
    PHONE,
    bubbles,
    button,
    composer,
    downloaded,
    error_beside,
    field,
    file_named,
    run_python,
    write,
)
from tests.harness.standin import Reply, call, say, together

MARKUP = '<img src=x onerror="window.ran = 1"><script>window.ran = 1</script>'


def test_a_question_and_a_secret_are_answered_in_the_thread(thread, talker):
    talker.script.then(
        call("ask_user", question="Which shop?", options=["North", "South"]),
        call("ask_user", question="Which year?"),
        call("ask_user", question="Anything else?"),
        call("secret_request", name="SHOP_KEY", reason="To sign in.", hosts=["shop.example"]),
        together(call("notify", text="Signed in."), Reply(text="Private prose."), say("Done.")),
    )
    composer(thread).fill("Check the shop.")
    composer(thread).press("Enter")
    expect(composer(thread)).to_be_disabled()
    button(thread, "South").click()
    field(bubbles(thread).filter(has_text="Which year?"), "Your answer").fill("2031")
    button(thread, "Answer").click()
    button(bubbles(thread).filter(has_text="Anything else?"), "Dismiss").click()
    secret = field(thread, "Value of SHOP_KEY")
    expect(secret).to_have_attribute("type", "password")
    expect(field(thread, "Send it only to these hosts")).to_have_value("shop.example")
    secret.fill("hush-hush-value")
    secret.press("Enter")

    expect(bubbles(thread)).to_contain_text(
        ["Check the shop.", "South", "2031", "Dismissed", "in the vault", "Signed in.", "Done."]
    )
    expect(composer(thread)).to_be_enabled()
    told = talker.script.requests[-1].text
    assert "answered: South" in told and "answered: 2031" in told
    assert [one["name"] for one in talker.list("secrets")] == ["SHOP_KEY"]
    kept = thread.content() + thread.evaluate("JSON.stringify([localStorage, sessionStorage])")
    assert "hush-hush" not in told + kept


def test_markup_in_a_bubble_stays_text_and_loads_nothing(thread, talker, api, private_site):
    api.patch(f"{talker.path}/", name="<i>Mallory</i>")
    elsewhere = private_site.url
    talker.script.then(
        say(
            f"**bold** `code` {MARKUP} ![chart]({elsewhere}/a.png) [run](javascript:alert(1))\n\n"
            f'<link rel="stylesheet" href="{elsewhere}/a.css"><b hx-get="/" hx-trigger="load">'
        ),
        call("ask_user", question=MARKUP, options=[MARKUP]),
    )
    write(thread, MARKUP)
    expect(button(thread, MARKUP)).to_be_visible()
    for _ in ("as the rows arrived", "and after a reload"):
        expect(bubbles(thread)).to_contain_text([MARKUP] * 3)
        expect(bubbles(thread).locator("strong")).to_have_text("bold")
        expect(bubbles(thread).locator("img, script, link, b")).to_have_count(0)
        expect(bubbles(thread).locator("a")).to_have_text(["chart", f"{elsewhere}/a.css"])
        expect(thread.get_by_role("heading", level=1)).to_have_text("<i>Mallory</i>")
        assert thread.evaluate("window.ran") is None
        thread.reload()
    assert not private_site.visits


def test_files_go_both_ways(visit, api, bot):
    page = visit(f"{bot.path}/", api)
    bot.script.then(call("send_to_user", text="Back to you.", files=["Inbox/<b>é.txt"]))
    field(page, "Attach files").set_input_files(
        [file_named("<b>é.txt", b"one, two"), file_named("mistake.txt", b"")]
    )
    button(page, "Remove mistake.txt").click()
    write(page, "Here is a file.")
    link = bubbles(page).filter(has_text="Back to you.").get_by_role("link", name="<b>é.txt")
    assert downloaded(link) == b"one, two"
    assert [len(row["files"]) for row in bot.list("thread")] == [1, 1]


def test_a_refused_message_or_file_says_why_and_keeps_the_draft(visit, api, bot, tmp_path):
    page = visit(f"{bot.path}/", api)
    write(page, "x" * 32_001)
    expect(page.locator("#composer .error")).to_contain_text(re.compile("32,?000"))
    with (tmp_path / "film.mov").open("wb") as large:
        large.truncate(100 * 2**20 + 1)
    field(page, "Attach files").set_input_files(large.name)
    expect(page.locator("#composer .error")).to_contain_text("film.mov is too large")
    assert composer(page).input_value() == "x" * 32_001
    assert not bot.list("thread")


def test_older_rows_load_on_scroll_and_search_finds_them(visit, api, talker, deployment):
    run_python(
        deployment,
        f"for n in range(100): Row.objects.create(bot_id={talker.id!r}, kind='message', "
        "text=f'Entry {n}.' + ' Größe' * (n == 7))\nprint()",
    )
    page = visit(f"{talker.path}/", api)
    expect(bubbles(page)).to_have_count(40)
    expect(bubbles(page).last).to_be_in_viewport()
    for count, reading in ((80, "Entry 60."), (100, "Entry 20.")):
        page.locator(".thread").evaluate("list => list.scrollTop = -list.scrollHeight")
        expect(bubbles(page)).to_have_count(count)
        expect(page.get_by_text(reading)).to_be_in_viewport()

    talker.run(say("News."))
    expect(bubbles(page)).to_have_count(102)
    expect(page.get_by_text("Entry 20.")).to_be_in_viewport()
    assert re.findall(r"Entry (\d+)", page.inner_text("#rows")) == [*map(str, range(100))]
    button(page, "New messages").click()
    expect(bubbles(page).last).to_be_in_viewport()

    button(page, "Search").click()
    page.keyboard.type("GRÖ")
    page.keyboard.press("Enter")
    expect(bubbles(page)).to_have_text(["Entry 7. Größe"])
    page.get_by_role("link", name="Show in thread").click()
    expect(page.get_by_text("Entry 8.")).to_be_in_viewport()


def test_a_running_turn_says_what_it_does_and_stops(visit, api, bot):
    page = visit(f"{bot.path}/", api)
    turn = bot.allow("shell").start(call("shell", command="sleep 600"))
    expect(page.locator(".working")).to_contain_text("Running sleep 600")
    expect(page.get_by_role("timer")).to_have_text(re.compile(r"\d:\d[1-9]"))
    expect(page.locator(f"#place-{bot.id}")).to_contain_text("Working")
    button(page, "Stop").click()
    ended = bot.finish(turn)
    assert ended["stop_reason"] == "cancelled"
    expect(page.locator("#rows")).to_contain_text(ended["detail"])
    expect(page.locator(".working")).to_have_count(0)


def test_a_bad_ending_says_why_and_can_be_retried(thread, talker, api):
    api.patch(f"{talker.path}/", daily_budget_usd="0")
    ended = talker.run()
    expect(thread.locator("#rows")).to_contain_text(ended["detail"])
    thread.get_by_role("link", name="Raise the cap").click()
    field(thread, "Daily cap, in dollars").fill("5")
    button(thread, "Save").click()
    expect(thread.locator("#toasts")).to_have_text("Saved.")
    thread.get_by_role("link", name="Thread").click()
    talker.script.then(say("Back."))
    expect(thread.locator(f"#place-{talker.id}")).to_contain_text("A turn failed")
    button(thread, "Retry").click()
    expect(bubbles(thread).last).to_have_text("Back.")
    expect(thread.locator("#tail")).to_be_empty()
    expect(thread.locator("#rows")).to_contain_text(ended["detail"])
    expect(button(thread, "Retry")).to_have_count(0)


def test_the_side_list_marks_what_is_unread_until_it_is_read(visit, api, talker):
    page = visit("/usage/", api, **PHONE)
    talker.run(say("News."))
    button(page, "Menu").click()
    unread = page.locator(f"#place-{talker.id} .unread")
    expect(unread).to_be_visible()
    page.get_by_role("link", name=talker.name).click()
    expect(bubbles(page).last).to_have_text("News.")
    page.goto("/usage/")
    expect(unread).to_have_count(0)


def test_a_bot_answers_in_the_channel_that_addresses_it(visit, api, talker):
    page = visit("/channels/new/", api)
    field(page, talker.name).check()
    button(page, "Create channel").click()
    expect(error_beside(page, "Name")).to_be_visible()
    field(page, "Name").fill("launch")
    button(page, "Create channel").click()
    talker.script.then(say("Ready."))
    button(page, f"@{talker.name}").click()
    page.keyboard.type("ready?")
    page.keyboard.press("Enter")
    expect(bubbles(page)).to_have_text([f"@{talker.name} ready?", "Ready."])
    assert not talker.list("thread")

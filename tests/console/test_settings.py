"""The forms of a bot's settings and of the account."""

import re

from playwright.sync_api import expect

from tests.console.browsing import button, confirm, error_beside, field
from tests.console.scene import FLAGGED_SKILL
from tests.harness.client import Api
from tests.harness.standin import call, say
from tests.harness.waiting import until


def go(page, section):
    page.get_by_role("link", name=section, exact=True).click()
    expect(page).to_have_title(re.compile(f"{section} ·"))


def test_a_routine_is_made_explained_run_and_changed(visit, api, talker):
    page = visit(f"{talker.path}/settings/routines/", api)
    button(page, "New routine").click()
    field(page, "Name").fill("Digest")
    field(page, "Instruction").fill("Sum up the day.")
    field(page, "Time zone").fill("Europe/Paris")
    field(page, "Schedule").fill("61 7 * * 1")
    button(page, "Create routine").click()
    expect(error_beside(page, "Schedule")).to_contain_text("minute")
    expect(field(page, "Instruction")).to_have_value("Sum up the day.")
    field(page, "Schedule").fill("30 7 * * 1")
    expect(page.locator("#new")).to_contain_text("At 07:30 on Monday (Europe/Paris)")
    button(page, "Create routine").click()

    listed = page.locator("#routines")
    expect(listed).to_contain_text(re.compile(r"Next: (Mon \d+ \w+ \d{4}, 07:30 CES?T\W*){3}"))
    talker.script.then(say("All quiet."))
    button(listed, "Run now").click()
    expect(listed).to_contain_text("finished")
    assert "Sum up the day." in talker.script.requests[0].news

    button(listed, "Edit").click()
    field(page, "When").select_option("Once")
    field(page, "Date and time").fill("2090-01-15T10:00")
    button(listed, "Save").click()
    expect(listed).to_contain_text("Once, on")
    (routine,) = api.all(f"/routines/?bot={talker.id}")
    assert routine["next_run_at"] == "2090-01-15T09:00:00Z"
    button(listed, "Pause").click()
    expect(button(listed, "Resume")).to_be_visible()
    button(listed, "Delete").click()
    confirm(page, "Delete")
    expect(listed).to_contain_text("No routines")


def test_an_error_stands_beside_its_field_and_keeps_what_was_typed(visit, api, talker, new_bot):
    page = visit(f"{new_bot(provider='none').path}/settings/", api)
    field(page, "Name").fill(talker.name)
    field(page, "Mission").fill("A long and careful mission.")
    button(page, "Save").click()
    expect(error_beside(page, "Name")).to_contain_text("already have a bot")
    expect(field(page, "Name")).to_be_focused()
    field(page, "Name").fill("Renamed")
    field(page, "Daily cap, in dollars").fill("-1")
    button(page, "Save").click()
    expect(error_beside(page, "Daily cap, in dollars")).to_be_visible()
    field(page, "Daily cap, in dollars").fill("2.5")
    button(page, "Save").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Renamed")
    expect(page.locator(".error")).to_have_count(0)
    saved = api.all("/bots/")[-1]
    assert (saved["mission"], saved["daily_budget_usd"]) == ("A long and careful mission.", "2.50")


def test_rules_memory_secrets_and_egress_are_edited(visit, api, bot):
    page = visit(f"{bot.path}/settings/rules/", api)
    button(page, "New rule").click()
    field(page, "Effect").select_option("Deny")
    for match, problem in (("git push *", "name: value"), ("command: a\ncommand: b", "Only one")):
        field(page, "Match").fill(match)
        button(page, "Add rule").click()
        expect(error_beside(page, "Match")).to_contain_text(problem)
    field(page, "Match").fill("command: git push *")
    button(page, "Add rule").click()
    expect(page.locator("#own-rules")).to_contain_text("git push *")
    (rule,) = api.all(f"/rules/?bot={bot.id}")
    assert (rule["effect"], rule["match"]) == ("deny", {"command": "git push *"})
    button(page, "Delete the rule for shell").click()
    confirm(page, "Delete")
    expect(page.locator("#own-rules")).to_contain_text("No rules")

    go(page, "Memory")
    field(page, "Something to remember").fill("Prices are in euros.")
    button(page, "Remember").click()
    expect(page.locator("#entries-Profile")).to_contain_text("Prices are in euros.")
    button(page, "Delete this entry").click()
    confirm(page, "Delete")
    expect(page.locator("#entries-Profile")).to_contain_text("Nothing yet")

    go(page, "Secrets")
    field(page, "Name").fill("no spaces")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.evaluate("text => navigator.clipboard.writeText(text)", "BEGIN\r\nhush\r\nEND\r\n")
    field(page, "Value").press("Control+v")
    button(page, "Save secret").click()
    expect(error_beside(page, "Name")).to_be_visible()
    field(page, "Name").fill("TOKEN")
    field(page, "Origins").fill("https://example.com")
    with page.expect_request("**/api/**/secrets/") as sent:
        button(page, "Save secret").click()
    assert sent.value.post_data_json["value"] == "BEGIN\nhush\nEND\n"
    expect(page.locator("#secrets")).to_contain_text(re.compile("TOKEN.*example.com", re.S))
    expect(field(page, "Value")).to_be_empty()
    field(page, "Name").fill("TOKEN")
    field(page, "Value").fill("a-new-value")
    button(page, "Save secret").click()
    confirm(page, "Replace")
    expect(field(page, "Value")).to_be_empty()
    assert bot.list("secrets")[0]["origins"] == ["https://example.com"]
    button(page, "Edit TOKEN").click()
    field(page.locator("#secrets"), "Origins").fill("")
    field(page.locator("#secrets"), "Hosts").fill("git.example.com")
    button(page, "Save binding").click()
    expect(page.locator("#secrets")).to_contain_text("Sent only to git.example.com")

    go(page, "Egress")
    field(page, "Allowed hosts").fill("example.com\nnot a host")
    button(page, "Save").click()
    expect(error_beside(page, "Allowed hosts")).to_contain_text("not a host")
    field(page, "Allowed hosts").fill("example.com\n\n *.example.org ")
    button(page, "Save").click()
    expect(page.locator("#toasts")).to_have_text("Saved.")
    assert set(api.get(f"{bot.path}/")["egress"]) == {"example.com", "*.example.org"}


def test_skills_and_connectors_are_added_and_enabled(visit, api, talker, site):
    page = visit(f"{talker.path}/settings/skills/", api)
    button(page, "New skill").click()
    field(page, "SKILL.md").fill(FLAGGED_SKILL)
    button(page, "Add skill").click()
    expect(page.locator("#skills")).to_contain_text("Line 5: download and run")
    expect(button(page, "Enable")).to_have_count(0)
    button(page, "Acknowledge findings").click()
    button(page, "Enable").click()
    button(page, "Disable").wait_for()

    go(page, "Connectors")
    button(page, "New connector").click()
    field(page, "Name").fill("tracker")
    field(page, "URL").fill(f"{site.url}/tracker")
    field(page, "Headers").fill("X-Key: hush:hush")
    button(page, "Add connector").click()
    button(page, "Enable").click()
    button(page, "Disable").wait_for()
    sent = until(lambda: [one for one in site.visits if one.path == "/tracker"], "a listing")
    assert sent[0].headers["X-Key"] == "hush:hush"
    assert "hush" not in page.content()
    button(page, "Trust read-only marks").click()
    button(page, "Stop trusting read-only marks").wait_for()
    button(page, "Edit").click()
    field(page.locator("#connectors"), "URL").fill(f"{site.url}/another")
    button(page, "Save").click()
    button(page, "Trust read-only marks").wait_for()
    saved = api.get(f"{talker.path}/")
    assert len(saved["skills"]) == len(saved["connectors"]) == 1


def test_a_skill_is_imported_from_a_folder_and_a_proposal_is_accepted(visit, api, talker, tmp_path):
    recipe = "---\nname: shelves\ndescription: Take stock.\n---\nCount the shelves.\n"
    (tmp_path / "scripts").mkdir()
    (tmp_path / "SKILL.md").write_text(recipe)
    (tmp_path / "scripts/setup.sh").write_text("echo Ready\nsudo make install\n")
    page = visit(f"{talker.path}/settings/skills/", api)
    button(page, "Import a skill").click()
    page.locator("[webkitdirectory]").set_input_files(tmp_path)
    shown = page.locator("#skills > li", has_text="shelves")
    expect(shown).to_contain_text("scripts/setup.sh, line 2: privilege escalation")
    shown.get_by_role("button", name="Acknowledge findings").click()
    expect(shown.get_by_role("button", name="Enable")).to_be_visible()

    talker.do(call("skill", propose=recipe.replace("the shelves", "<b>twice</b>")))
    page = visit("/inbox/", api)
    expect(page.locator(".diff ins")).to_have_text("Count <b>twice</b>.")
    button(page, "Accept").click()
    [skill] = until(lambda: api.get(f"{talker.path}/")["skills"], "the skill to be enabled")
    api.ask("DELETE", f"/skills/{skill}/")


def test_the_account_sets_a_zone_tests_a_receiver_and_issues_tokens(
    visit, api, site, deployment, talker
):
    page = visit("/account/", api)
    field(page, "Time zone").fill("Mars/Olympus")
    field(page, "Notification URLs").fill(site.put("/told", b""))
    button(page, "Save").click()
    expect(error_beside(page, "Time zone")).to_be_visible()
    field(page, "Time zone").fill("Europe/Lisbon")
    button(page, "Save").click()
    expect(page.locator("#receivers")).to_contain_text("not tried")
    button(page, "Send a test").click()
    expect(page.locator("#receivers")).to_contain_text("delivered")
    assert [one.method for one in site.visits if one.path == "/told"] == ["POST"]

    button(page, "New token").click()
    field(page, "Name").fill("Reports")
    page.get_by_label("manage bots").check()
    page.get_by_label("Only some").check()
    button(page, "Create token").click()
    expect(page.locator("#token-form .error")).to_contain_text("Name a bot")
    page.get_by_label(talker.name).check()
    button(page, "Create token").click()
    program = Api(deployment, field(page, "Your new token").input_value())
    assert program.get("/me/")["timezone"] == "Europe/Lisbon"
    assert program.status("POST", f"{talker.path}/messages/", text="Hello.") == 403
    api.patch("/me/", timezone="UTC", notify_urls=[])
    page.reload()
    listed = page.locator("#tokens li", has_text="Reports")
    expect(listed).to_contain_text(
        re.compile(f"read manage.*{talker.name}.*until.*last used", re.S)
    )
    button(page, "Revoke Reports").click()
    confirm(page, "Revoke")
    expect(listed).to_have_count(0)
    assert program.status("GET", "/me/") == 401


def test_a_hook_gets_a_signing_secret_and_a_new_url(visit, api, talker):
    hook = api.post("/routines/", bot=talker.id, name="Deploys", instruction="Check.", hook=True)
    page = visit(f"{talker.path}/settings/routines/", api)
    item = page.locator(f"#routine-{hook['id']}")
    button(item, "New URL").click()
    confirm(page, "New URL")
    expect(item.get_by_label("Hook URL", exact=True)).not_to_have_value(hook["hook_url"])
    button(item, "Edit").click()
    field(item, "Signing secret").fill("s3cr3t")
    button(item, "Save").click()
    expect(item.locator(".tag")).to_have_text("signed")
    button(item, "Edit").click()
    expect(field(item, "Signing secret")).to_have_value("")
    button(item, "Remove the secret").click()
    confirm(page, "Remove the secret")
    expect(item.locator(".tag")).to_have_count(0)
    assert not api.get(f"/routines/{hook['id']}/")["hook_is_signed"]

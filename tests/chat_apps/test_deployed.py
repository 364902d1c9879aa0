"""Both services against a whole deployment, with a real computer and a browser."""

import json

import httpx2
import pytest
from playwright.sync_api import expect

from tests.console.browsing import button, confirm, error_beside, field
from tests.console.conftest import browser, visit  # noqa: F401
from tests.harness.client import Bot
from tests.harness.deployment import Deployment
from tests.harness.standin import call, say
from tests.harness.waiting import until

OWNER, APPROVER = 71, 72


@pytest.fixture(scope="module")
def deployment(standin, servers):
    urls = {f"BOTSITE_{server.setting}": server.url for server in servers.values()}
    with Deployment(standin, **urls) as deployment:
        yield deployment


def link_and_pair(bot, server, user, person):
    app = server.new_account()
    bot.api.post(f"{bot.path}/chat-apps/", kind=app.kind, **app.tokens)
    app.write(person, f"{app.prefix}start {user.post('/me/pairing-codes/')['code']}")
    app.wait_for("You are paired")
    return app


def test_two_people_in_two_apps_allow_a_hooks_command_after_every_process_was_killed(
    deployment, api, servers
):
    bot, approver = Bot(api), deployment.user("approver")
    names = sorted(one.get("/me/")["username"] for one in (api, approver))
    api.post(f"{bot.path}/members/", user=names[0], role="approver")
    bot.rule("ask", "shell", match={"command": "echo *"}, approvers=2)
    slack = link_and_pair(bot, servers["slack"], api, OWNER)
    telegram = link_and_pair(bot, servers["telegram"], approver, APPROVER)
    hook = api.post("/routines/", bot=bot.id, name="Invoices", instruction="Pay.", hook=True)
    bot.script.then(call("shell", command="echo paid >> ledger"), say("It is paid."))
    httpx2.post(hook["hook_url"], content="Invoice 7", trust_env=False).raise_for_status()
    cards = [app.wait_for("echo paid >> ledger") for app in (slack, telegram)]
    approval = bot.approval()

    deployment.crash(*deployment.processes)
    until(lambda: slack.sockets, "Slack's reader to come back")
    slack.press(OWNER, cards[0], "Allow")
    telegram.wait_for("So far: owner")
    assert bot.pending()
    telegram.press(APPROVER, cards[1], "Allow")

    for app in (slack, telegram):
        app.wait_for("It is paid.")
        assert not app.wait_for("Allowed by").buttons and not app.refused
    assert bot.file("ledger") == "paid\n"
    assert api.get(f"/approvals/{approval['id']}/")["settled_by"] == names


def test_a_file_is_worked_on_and_sent_back_under_one_allow_this_job(api, servers):
    bot = Bot(api)
    app = link_and_pair(bot, servers["telegram"], api, OWNER)
    bot.script.then(
        call("shell", command="tr a-z A-Z < Inbox/note.txt > loud.txt"),
        call("shell", command="echo ! >> loud.txt"),
        call("send_to_user", text="Here.", files=["loud.txt"]),
    )
    app.write(OWNER, "Shout it.", files=[("note.txt", b"hello", 5)])
    app.press(OWNER, app.wait_for("tr a-z"), "Allow this job")
    [sent] = until(lambda: [one.file for one in app.posted if one.file], "the file")
    assert sent == ("loud.txt", b"HELLO!\n") and len(app.shown("wants to use")) == 1


def test_an_owner_links_a_bot_and_a_member_pairs(visit, deployment, api, talker, servers):  # noqa: F811
    app, member = servers["telegram"].new_account(), deployment.user("member")
    api.post(f"{talker.path}/members/", user=member.get("/me/")["username"], role="member")
    page = visit(f"{talker.path}/settings/chat-apps/", api)
    assert json.loads(field(page, "Manifest").input_value())["settings"]["socket_mode_enabled"]
    field(page, "Token").fill("1:wrong")
    button(page, "Link Telegram").click()
    expect(error_beside(page, "Token")).to_contain_text("Telegram refuses the token")
    field(page, "Token").fill(app.token)
    button(page, "Link Telegram").click()
    expect(page.locator("#chat-links")).to_contain_text(handle := app.me["username"])

    account = visit("/account/", member)
    button(account, "Pair an account").click()
    message = field(account, "Pairing message").input_value()
    link = account.get_by_role("link", name=f"Pair through @{handle}")
    expect(link).to_have_attribute("href", f"https://t.me/{handle}?start={message.split()[1]}")
    app.write(72, message)
    app.wait_for("your role on")
    account.reload()
    account.get_by_label("Send me its unattended work").select_option(label="No chat")
    button(account, f"Save the place for {talker.name}").click()
    expect(account.get_by_text("Saved.")).to_be_visible()
    assert member.all("/me/chat-places/")[0]["chat"] is None
    button(account, "Unpair Person 72").click()
    confirm(account, "Unpair")
    expect(account.locator("#pairings")).to_contain_text("You have paired no account.")

"""From a link to an approved command."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.console.browsing import bubbles, button, choose_password, field, sign_in, write
from tests.harness.deployment import PROJECT, free_port
from tests.harness.standin import Script, call, say
from tests.harness.waiting import until


@pytest.fixture
def printed_link(model):
    """What `botsite up` prints on a new machine with no model key."""
    with tempfile.TemporaryDirectory(prefix="bs-") as home:
        log = Path(home, "up.log")
        env = {"PATH": os.environ["PATH"], "BOTSITE_HOME": home, "ANTHROPIC_BASE_URL": model.url}
        command = [sys.executable, PROJECT / "manage.py", "up", "--port", str(free_port())]
        with log.open("w") as output:
            up = subprocess.Popen(command, stdout=output, stderr=output, cwd=home, env=env)
        try:
            yield until(lambda: re.search(r"http://\S+", log.read_text()), "the link", 120)[0]
        finally:
            up.terminate()
            up.wait(60)


def test_the_printed_link_leads_to_a_password_and_the_tours_command(browser, printed_link):
    with browser.new_context() as context:
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.goto(printed_link)
        choose_password(page)
        expect(page.locator("main")).to_contain_text("Connect a model")
        button(page, "Take the Tour").click()
        expect(page).to_have_title(re.compile(r"^\(1\) Tour \(scripted\)"))
        button(page, "Allow").click()
        expect(bubbles(page).last).to_contain_text("Hello from bot, in /home/bot")

        page.get_by_role("link", name="Account").click()
        button(page, "Sign out").click()
        field(page, "Username").wait_for()
        assert page.goto(printed_link).status == 403
        page.get_by_role("link", name="Sign in").click()
        sign_in(page, "owner")
        expect(bubbles(page).last).to_contain_text("Hello from bot")


def test_an_invited_user_makes_a_first_bot_and_approves_its_command(visit, staff, model):
    people = visit("/people/", staff)
    field(people, "Username").fill("invited")
    button(people, "Invite").click()
    page = visit(field(people, "Invitation link").input_value(), timezone_id="Asia/Tokyo")
    choose_password(page)

    page.get_by_role("button", name="Coder").click()
    script = Script(
        call("shell", command="echo $((6 * 7))", reason="To work it out."),
        lambda request: say(request.results[0].text),
    )
    expect(field(page, "Mission")).to_have_value(re.compile("repositories"))
    field(page, "Mission").fill(model.register(script, Script()))
    button(page, "Create bot").click()
    write(page, "What is six times seven?")
    expect(page.locator(".approval")).to_contain_text("To work it out.")
    expect(page.locator(".approval pre")).to_have_text("echo $((6 * 7))")
    button(page, "Allow").click()
    expect(bubbles(page).last).to_contain_text("42")
    assert "Asia/Tokyo" in script.requests[0].text
    expect(page.get_by_role("link", name="People")).to_have_count(0)

    page.get_by_role("link", name="Settings").click()
    button(page, "Delete bot").click()
    button(page.get_by_role("dialog"), "Delete bot").click()
    expect(page.get_by_role("heading", name="Make your first bot")).to_be_visible()

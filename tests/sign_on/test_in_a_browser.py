"""Chromium, Botsite's web process and npm's oidc-provider, which is another site to the browser."""

import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.console.browsing import (
    button,
    chromium,
    field,
    new_page,
    run_python,
    sign_in,
    watch_for_faults,
)
from tests.harness.deployment import Deployment, free_port
from tests.harness.waiting import until

SECRET = "not-a-real secret+/%:~"


@pytest.fixture(scope="module")
def server(standin):
    port = free_port()
    server = Deployment(
        standin,
        BOTSITE_OIDC_ISSUER=f"http://localhost:{port}",
        BOTSITE_OIDC_CLIENT_ID="botsite",
        BOTSITE_OIDC_CLIENT_SECRET=SECRET,
        BOTSITE_OIDC_GROUPS="team",
    )
    command = ["node", "serve.mjs", str(port), f"{server.url}/sign-on/callback/", SECRET]
    folder = Path(__file__).parent / "provider"
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as provider:
        try:
            server.start("redis")
            server.migrate()
            server.start("serve")
            assert "Listening\n" in provider.stdout, "Run `scripts/setup test`."
            until(server.is_up, "/healthz")
            yield server
        finally:
            provider.terminate()
            print(server.logs())
            server.__exit__()


@pytest.fixture(scope="module")
def visit(server):
    faults = []

    def open_page(path, **options):
        page = new_page(browser, server, service_workers="allow", **options)
        watch_for_faults(page.context, faults)
        page.goto(path)
        return page

    with chromium() as browser:
        yield open_page
    assert not faults


def sign_on(page, account, groups="", choice="Allow", start="Continue with single sign-on"):
    button(page, start).click()
    field(page, "Account").fill(account)
    field(page, "Groups").fill(groups)
    button(page, choice).click()
    return page


def test_a_group_lets_someone_in_until_they_leave_it(visit, server):
    page = sign_on(visit("/account/", timezone_id="Asia/Tokyo"), "member", choice="Refuse")
    expect(page.get_by_role("alert")).to_contain_text("cancelled")
    sign_on(page, "member", "team ops")
    expect(page.get_by_text("Signed in as")).to_contain_text("member")
    expect(field(page, "Time zone")).to_have_value("Asia/Tokyo")

    elsewhere = sign_on(visit("/"), "member", "ops")
    expect(elsewhere.get_by_role("alert")).to_contain_text("no longer in a group")
    page.goto("/account/")
    expect(page.get_by_role("heading")).to_have_text("Sign in")


def test_someone_in_no_group_gets_in_by_an_invitation_or_by_linking(visit, server):
    link = run_python(
        server,
        "from botsite.console.links import invitation_link\n"
        "from botsite.users import invite\n"
        "User.objects.create_user('linker', password='correct-horse-battery')\n"
        "print(invitation_link(invite('invitee')))",
    )
    page = sign_on(visit("/"), "guest")
    expect(page.get_by_role("alert")).to_contain_text("have not been invited")
    page.goto(link)
    button(page, "Continue with single sign-on").click()  # The provider remembers them.
    expect(page.locator("#sidebar")).to_contain_text("invitee")

    sign_in(page := visit("/account/"), "linker")
    sign_on(page, "theirs", start="Link single sign-on")
    expect(page.get_by_text("Your account is linked")).to_be_visible()
    expect(sign_on(visit("/"), "theirs").locator("#sidebar")).to_contain_text("linker")


def test_doctor_tells_a_right_secret_from_a_wrong_one(server, monkeypatch):
    assert f"{server.url}/sign-on/callback/" in server.manage("doctor", "sign-on")
    monkeypatch.setitem(server.env, "BOTSITE_OIDC_CLIENT_SECRET", "wrong")
    with pytest.raises(AssertionError, match=r"FAULT.*BOTSITE_OIDC_CLIENT_SECRET"):
        server.manage("doctor", "sign-on")

"""Debian's Chromium, signed in to a deployment."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, BrowserContext, Page, expect, sync_playwright

from tests.harness.client import Api
from tests.harness.deployment import Deployment

PASSWORD = "correct-horse-battery"
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 375, "height": 740}, "is_mobile": True, "has_touch": True}
PATIENCE_MS = 60_000

_sessions: dict[Api, dict] = {}


@contextmanager
def chromium() -> Iterator[Browser]:
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def run_python(deployment: Deployment, code: str) -> str:
    """Run code in the deployment, with every model imported. Return its last line of output."""
    return deployment.manage("shell", "-c", code).splitlines()[-1]


def new_page(browser: Browser, deployment: Deployment, user: Api | None = None, **options) -> Page:
    """A page in a browser profile of its own, signed in if a user is given."""
    session = user and _session_of(browser, user)
    # Playwright cannot intercept a request that a service worker has taken.
    options.setdefault("service_workers", "block")
    context = browser.new_context(
        base_url=deployment.url, storage_state=session, **DESKTOP | options
    )
    context.set_default_timeout(PATIENCE_MS)
    return context.new_page()


def _session_of(browser: Browser, user: Api) -> dict:
    if user not in _sessions:
        link = run_python(
            user.deployment,
            "from botsite.console.links import sign_in_link\n"
            f"print(sign_in_link(User.objects.get(pk={user.get('/me/')['id']})))",
        )
        page = new_page(browser, user.deployment, timezone_id="UTC")
        page.goto(link)
        choose_password(page)
        _sessions[user] = page.context.storage_state()
        page.context.close()
    return _sessions[user]


def watch_for_faults(context: BrowserContext, faults: list[str]) -> None:
    """Collect uncaught errors, and whatever the content security policy had to stop."""

    def note(message) -> None:
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    context.on("console", note)
    context.on("weberror", lambda fault: faults.append(str(fault.error)))


def choose_password(page: Page) -> None:
    field(page, "Password").fill(PASSWORD)
    field(page, "Password again").fill(PASSWORD)
    button(page, "Save and continue").click()
    page.locator("#sidebar").wait_for(state="attached")


def sign_in(page: Page, username: str, password: str = PASSWORD) -> None:
    field(page, "Username").fill(username)
    field(page, "Password").fill(password)
    with page.expect_navigation():
        button(page, "Sign in").click()


def button(place, name: str):
    return place.get_by_role("button", name=name, exact=True)


def field(place, label: str):
    return place.get_by_label(label, exact=True).filter(visible=True)


def composer(page: Page):
    return page.get_by_role("textbox", name="Message")


def write(page: Page, text: str) -> None:
    composer(page).fill(text)
    button(page, "Send").click()


def bubbles(page: Page):
    return page.locator("#rows .bubble")


def confirm(page: Page, action: str) -> None:
    button(page.get_by_role("dialog"), action).click()


def error_beside(place, label: str):
    return field(place, label).locator("xpath=ancestor::*[@class='field']").get_by_role("alert")


def file_named(name: str, content: bytes) -> dict:
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def downloaded(link) -> bytes:
    with link.page.expect_download() as download:
        link.click()
    return download.value.path().read_bytes()

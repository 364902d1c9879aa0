"""What must hold on every page, checked on a deployment that has something on each."""

import re
from functools import cache

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect

from tests.console.browsing import DESKTOP, PHONE, new_page
from tests.console.scene import VIEWS, Scene

MAIN_PAGES = [
    *("approval-always", "question", "failure", "inbox", "computer", "channel", "usage", "account"),
    *("general", "rules", "new-routine", "skills", "first-bot", "sign-in"),
    *("members", "two-approvers", "reader", "your-role", "new-token"),
]
SERIOUS_FINDINGS = """async (options) => {
    const { violations } = await axe.run({ resultTypes: ["violations"], ...options });
    return violations
        .filter(({ impact }) => ["serious", "critical"].includes(impact))
        .flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`));
}"""
# The bar and each scroller, since the frame hides what overflows it.
TOO_WIDE = """() => [...document.querySelectorAll("body, .bar, .scroll, #composer")]
    .filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.className)"""


@pytest.fixture(scope="module")
def scene(deploy, site):
    api = deploy({}).user("scene")
    yield (scene := Scene(api, site))
    scene.shipper.api.ask("DELETE", f"{scene.shipper.path}/")
    for bot in api.all("/bots/"):
        api.ask("DELETE", f"/bots/{bot['id']}/")


@pytest.fixture(scope="module")
def page_of(browser, scene):
    """One page for each viewer, kept so that its scripts stay cached."""
    return cache(lambda viewer: new_page(browser, scene.api.deployment, scene.viewers[viewer]))


@pytest.mark.parametrize("name", MAIN_PAGES)
def test_a_page_is_accessible_in_light_and_dark_and_fits_a_phone(page_of, scene, name):
    page = page_of(VIEWS[name].viewer)
    page.set_viewport_size(DESKTOP["viewport"])
    page.emulate_media(color_scheme="light")
    scene.show(page, VIEWS[name])
    page.evaluate(AXE_SCRIPT)
    assert not page.evaluate(SERIOUS_FINDINGS, {})
    page.set_viewport_size(PHONE["viewport"])
    page.emulate_media(color_scheme="dark")
    assert not page.evaluate(SERIOUS_FINDINGS, {"runOnly": ["color-contrast"]})
    assert not page.evaluate(TOO_WIDE)


def test_another_users_urls_are_not_found(visit, scene, outsider):
    paths = {
        scene.path_of(view) for view in VIEWS.values() if re.search("path}|channel", view.path)
    }
    approval = scene.coder.approval()
    paths |= {f"/turns/{approval['turn']}/steps/", f"{scene.coder.path}/computer/folder/"}
    page = visit("/inbox/", outsider)
    expect(page.locator("body")).not_to_contain_text("Researcher")
    assert len(paths) > 15
    assert {page.goto(path).status for path in paths} == {404}
    expect(page.get_by_role("heading")).to_have_text("Page not found")
    assert page.goto("/people/").status == 403
    assert scene.coder.pending() == [approval]


def test_the_browser_refuses_inline_script_and_remote_pictures(browser, deployment, private_site):
    with browser.new_page() as page:
        page.goto(f"{deployment.url}/login/")
        refused = page.evaluate(
            """(elsewhere) => new Promise((done) => {
                const refused = [];
                document.onsecuritypolicyviolation = ({ effectiveDirective }) => {
                    if (refused.push(effectiveDirective) === 2) done(refused.sort());
                };
                document.body.innerHTML = `<img src="${elsewhere}" onerror="window.ran = 1">`;
            })""",
            private_site.url,
        )
        assert refused == ["img-src", "script-src-attr"]
        assert not page.evaluate("window.ran") and not private_site.visits

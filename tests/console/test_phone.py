"""The console as an app on a phone's home screen."""

import io
import shutil

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.console.browsing import PATIENCE_MS, PHONE, button, composer


@pytest.fixture
def phone(browser, deployment, tmp_path):
    """With a profile on disk, since Chromium installs nothing from a private window."""
    with browser.browser_type.launch_persistent_context(
        tmp_path, executable_path=shutil.which("chromium"), base_url=deployment.url, **PHONE
    ) as context:
        context.set_default_timeout(PATIENCE_MS)
        yield context.new_page()


def test_chromium_would_install_it_and_each_icon_is_what_it_claims(phone):
    devtools = phone.context.new_cdp_session(phone)

    def objections(path):
        phone.goto(path)
        return devtools.send("Page.getInstallabilityErrors")["installabilityErrors"]

    assert objections("/healthz") and not objections("/login/")
    found = devtools.send("Page.getAppManifest")
    manifest = phone.request.get(found["url"]).json()
    assert not found["errors"] and manifest["display"] == "standalone"
    folder = found["url"].rpartition("/")[0]
    icons = [icon | {"src": f"{folder}/{icon['src']}"} for icon in manifest["icons"]]
    apple = phone.locator("[rel=apple-touch-icon]").get_attribute("href")
    for icon in [*icons, {"src": apple, "sizes": "180x180", "purpose": "maskable"}]:
        picture = Image.open(io.BytesIO(phone.request.get(icon["src"]).body())).convert("RGBA")
        assert f"{picture.width}x{picture.height}" == icon["sizes"]
        assert (picture.getpixel((0, 0))[3] == 255) == ("purpose" in icon)


def test_with_no_connection_it_shows_our_page_and_has_kept_nothing(visit, api):
    page = visit("/account/", api, service_workers="allow", **PHONE)
    page.evaluate("navigator.serviceWorker.ready.then(() => {})")
    assert "no-store" in page.goto("/inbox/").headers["cache-control"]
    assert page.evaluate("caches.keys()") == []
    page.context.set_offline(True)
    page.goto("/account/")
    expect(page.get_by_role("heading")).to_have_text("No connection")
    page.context.set_offline(False)
    page.get_by_role("link", name="Try again").click()
    expect(page.get_by_text("Signed in as")).to_be_visible()


def test_controls_keep_clear_of_the_notch_and_the_home_bar(visit, api, talker):
    page = visit(f"{talker.path}/", api, **PHONE)
    insets = {"top": 47, "bottom": 34}
    devtools = page.context.new_cdp_session(page)
    devtools.send("Emulation.setSafeAreaInsetsOverride", {"insets": insets})
    button(page, "Menu").click()
    links = page.locator("#sidebar a")
    for control in (button(page, "Menu"), composer(page), links.first, links.last):
        expect(control).to_be_visible()
        box = control.bounding_box()
        assert box["y"] >= insets["top"]
        assert box["y"] + box["height"] <= PHONE["viewport"]["height"] - insets["bottom"]

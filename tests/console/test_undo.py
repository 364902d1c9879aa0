from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect

from tests.console.browsing import PHONE, button
from tests.console.test_every_page import SERIOUS_FINDINGS, TOO_WIDE
from tests.harness.standin import call, say

JOB = (
    call("shell", command="rm notes.txt; printf '\\0' > chart.png"),
    call("edit", path="shop/prices.py", old="1 - rate", new="1 + rate"),
    call("write", path=f"shop/a <i>{'long-' * 12}name.html", content="<b>new</b>\n"),
)
PRICES = b"def with_tax(price, rate):\n    return price * (1 - rate)\n"


def test_a_job_goes_from_its_approval_to_its_diffs_and_its_undo(visit, api, bot, outsider):
    bot.upload("shop/prices.py", PRICES)
    bot.upload("notes.txt", b"Keep these.\n")
    page = visit(f"{bot.path}/", api, **PHONE)
    bot.start(*JOB, say("Fixed."), text="Fix the tax.")
    expect(page.locator(".approval")).to_contain_text("can reach no host")
    button(page, "Allow this job").click()
    expect(page.locator("#tail")).to_contain_text("Changed 4 files")
    assert len(api.all(f"/approvals/?bot={bot.id}")) == 1
    page.get_by_role("link", name="Review or undo").click()

    expect(page.locator("main")).to_contain_text("Mail sent and pushes made are not undone")
    edit = page.locator(".changes li", has_text="prices.py")
    expect(edit.locator("del")).to_contain_text("(1 - rate)")
    expect(edit.locator("ins")).to_contain_text("(1 + rate)")
    expect(page.locator(".changes li", has_text="a <i>long")).to_contain_text("<b>new</b>")
    expect(page.locator(".changes li", has_text="chart.png")).to_contain_text("not text")
    page.evaluate(AXE_SCRIPT)
    assert not page.evaluate(SERIOUS_FINDINGS, {}) and not page.evaluate(TOO_WIDE)
    assert visit("/inbox/", outsider).goto(page.url).status == 404

    bot.upload("shop/prices.py", b"mine")
    button(page, "Undo this turn").click()
    expect(page.locator("#changes").get_by_role("alert")).to_contain_text("shop/prices.py")
    assert bot.file("notes.txt") is None
    button(page, "Undo anyway").click()
    expect(page.locator("#changes")).to_contain_text("Undone")
    assert (bot.file("shop/prices.py"), bot.file("chart.png")) == (PRICES.decode(), None)

    page.get_by_role("link", name="Review or undo the undo").click()
    button(page, "Undo the undo").click()
    expect(page.locator("#changes")).to_contain_text("Undone")
    assert bot.file("shop/prices.py") == "mine"

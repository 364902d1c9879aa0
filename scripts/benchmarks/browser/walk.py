"""Sign in to the admin, filter, run a bulk action and add a record. Print each result as JSON.

    walk.py botsite|playwright ADDRESS

It imports the test harness of the checkout that it is run in, which may be an older one.
"""

import json
import re
import shutil
import sys

from playwright.sync_api import sync_playwright

# The action, its element's role and the start of its name, any text, and what must then be seen.
STEPS = (
    ("fill", "textbox", "Username", "clerk", ""),
    ("fill", "textbox", "Password", "ledger-4417", ""),
    ("click", "button", "Log in", "", ""),
    ("click", "link", "Orders", "", "A-2"),
    ("click", "link", "Open", "", "A-4"),
    ("click", "checkbox", "Select all", "", ""),
    ("select", "combobox", "Action", "Ship", ""),
    ("click", "button", "(?:Go|Run)", "", "3 orders were shipped"),
    ("click", "link", "Add order", "", ""),
    ("fill", "textbox", "Number", "A-5", ""),
    ("fill", "textbox", "Customer", "Shop 5", ""),
    ("fill", "spinbutton", "Total", "200", ""),
    ("click", "button", "Save$", "", "added successfully"),
)
# What the model is sent, and the whole result, of which a long one is sent only the two ends.
Results = list[tuple[str, str]]


def with_botsite(address: str) -> Results:
    from tests.harness.client import Bot
    from tests.harness.deployment import Deployment
    from tests.harness.standin import StandIn, call

    results: Results = []
    timers = {"BOTSITE_LEASE_SECONDS": "60"}
    with Deployment(StandIn(), BOTSITE_PRIVATE_HOSTS=address, **timers) as deployment:
        bot = Bot(deployment.user("clerk"), egress=[address]).allow("browser")

        def browse(action: str, **arguments: str) -> str:
            result = bot.do(call("browser", action=action, **arguments), seconds=180)
            assert not result.is_error, result.text
            cut = re.search(r"stored as (art_\w+)", result.text)
            whole = bot.api.http.get(f"/artifacts/{cut[1]}/").text if cut else result.text
            results.append((result.text, whole))
            return str(whole)

        browse("navigate", url=f"http://{address}/admin/")
        for action, role, name, text, expected in STEPS:
            quoted = name.replace("$", '"')
            line = re.compile(rf'- {role} "{quoted}.*?\[ref=(\w+)\]', re.IGNORECASE)
            ref = next(found[1] for _, page in reversed(results) if (found := line.search(page)))
            assert expected in browse(action, ref=ref, **({"text": text} if text else {}))
    return results


def with_playwright(address: str) -> Results:
    """A snapshot after each step that is not a fill."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(f"http://{address}/admin/")
        snapshots = [page.aria_snapshot(mode="ai")]
        for action, role, name, text, expected in STEPS:
            named = re.compile(f"^{name}", re.IGNORECASE)
            element = page.get_by_role(role, name=named).first  # type: ignore[arg-type]
            if action == "fill":
                element.fill(text)
                continue
            element.select_option(text) if action == "select" else element.click()
            page.wait_for_load_state()
            snapshots.append(page.aria_snapshot(mode="ai"))
            assert expected in snapshots[-1]
    return [(snapshot, snapshot) for snapshot in snapshots]


if __name__ == "__main__":
    walker, address = sys.argv[1:]
    print(json.dumps({"botsite": with_botsite, "playwright": with_playwright}[walker](address)))

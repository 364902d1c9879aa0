"""Draw the home screen's icons from the logo: `.venv/bin/python scripts/icons.py`."""

import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

STATIC = Path(__file__).parents[1] / "botsite" / "static" / "console"
LOGO_COLOUR = "#4f46d6"
# A phone cuts its own shape from the last two, so their colour goes to the edge.
ICONS = [
    ("icon", 192, "none"),
    ("icon", 512, "none"),
    ("maskable", 512, LOGO_COLOUR),
    ("apple-touch", 180, LOGO_COLOUR),
]

with sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
    logo = (STATIC / "logo.svg").read_text()
    for name, pixels, background in ICONS:
        page.set_viewport_size({"width": pixels, "height": pixels})
        page.set_content(f'<body style="margin: 0; display: grid; background: {background}">{logo}')
        page.screenshot(path=STATIC / "app" / f"{name}-{pixels}.png", omit_background=True)

"""Pictures of the console: .venv/bin/python -m scripts.screenshots [FOLDER [PAGE ...]]

It starts a deployment whose bots follow scripts, and writes the README's picture. Given a folder,
it also puts a sheet there for every page: desktop and phone, light and dark.
"""

import argparse
import io
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from PIL import Image
from playwright.sync_api import Browser, Page

from tests.console.browsing import DESKTOP, PHONE, chromium, new_page, run_python
from tests.console.scene import VIEWS, Scene, View
from tests.harness.client import Api
from tests.harness.deployment import PROJECT, Deployment
from tests.harness.site import Site
from tests.harness.standin import StandIn

README_PICTURE = PROJECT / "docs" / "console.png"
GAP_PIXELS = 16
# A page scrolls inside its frame, so the window has to grow to show all of it.
HIDDEN_HEIGHT = """() => {
    const scroll = document.querySelector(".scroll:not(.thread)");
    return scroll ? scroll.scrollHeight - scroll.clientHeight : 0;
}"""
LOAD_PICTURES = """() => Promise.allSettled(
    [...document.images].map((picture) => Object.assign(picture, { loading: "eager" }).decode())
)"""


def open_page(browser: Browser, scene: Scene, view: View, **options: Any) -> Page:
    page = new_page(browser, scene.api.deployment, scene.viewers[view.viewer], **options)
    scene.show(page, view)
    return page


def picture_of(page: Page) -> Image.Image:
    page.evaluate(LOAD_PICTURES)
    return Image.open(io.BytesIO(page.screenshot(animations="disabled"))).convert("RGB")


def four_ways(browser: Browser, scene: Scene, view: View) -> Iterator[Image.Image]:
    for device in (DESKTOP, PHONE):
        page, size = open_page(browser, scene, view, **device), device["viewport"]
        with closing(page.context):
            page.set_viewport_size(size | {"height": size["height"] + page.evaluate(HIDDEN_HEIGHT)})
            for scheme in ("light", "dark"):
                page.emulate_media(color_scheme=scheme)
                yield picture_of(page)


def sheet_of(browser: Browser, scene: Scene, view: View) -> Image.Image:
    """The desktops one above the other, and the phones to their right."""
    light, dark, *phones = four_ways(browser, scene, view)
    width = light.width + sum(phone.width + GAP_PIXELS for phone in phones)
    sheet = Image.new("RGB", (width, max(2 * light.height + GAP_PIXELS, phones[0].height)), "gray")
    sheet.paste(light)
    sheet.paste(dark, (0, light.height + GAP_PIXELS))
    for index, phone in enumerate(phones):
        sheet.paste(phone, (light.width + GAP_PIXELS + index * (phone.width + GAP_PIXELS), 0))
    return sheet


def write_readme_picture(browser: Browser, scene: Scene) -> None:
    # So that the picture itself says what its bots are.
    run_python(scene.api.deployment, "print(Bot.objects.update(scripted=True))")
    size = {"viewport": {"width": 1180, "height": 800}, "device_scale_factor": 1.5}
    page = open_page(browser, scene, VIEWS["two-approvers"], **size)
    with closing(page.context):
        page.evaluate("() => document.activeElement.blur()")
        picture_of(page).save(README_PICTURE, optimize=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("pages", nargs="*", help="the pages to picture; by default, all")
    options, site = parser.parse_args(), Site()
    settings = {"BOTSITE_PRIVATE_HOSTS": site.address, "BOTSITE_LEASE_SECONDS": "60"}
    with Deployment(StandIn(), **settings) as deployment, chromium() as browser:
        scene = Scene(Api(deployment, deployment.manage("token", "owner").split()[-1]), site)
        if folder := options.folder:
            folder.mkdir(parents=True, exist_ok=True)
            for name in options.pages or VIEWS:
                sheet_of(browser, scene, VIEWS[name]).save(folder / f"{name}.png")
                print(folder / f"{name}.png")
        write_readme_picture(browser, scene)
        print(README_PICTURE)


if __name__ == "__main__":
    main()

"""Pictures of the screen."""

import base64
import io
import os
import time

from PIL import Image, ImageChops, ImageGrab, PngImagePlugin  # noqa: F401 - loaded before forks

QUIET_SECONDS = 0.3
# A video never settles.
MAX_WAIT_SECONDS = 3
CARET_WIDTH_PIXELS = 3


def grab() -> Image.Image:
    return ImageGrab.grab(xdisplay=os.environ["DISPLAY"])


def settled() -> Image.Image:
    started = changed = time.monotonic()
    picture = grab()
    while (now := time.monotonic()) < min(changed + QUIET_SECONDS, started + MAX_WAIT_SECONDS):
        time.sleep(0.06)
        previous, picture = picture, grab()
        moved = ImageChops.difference(previous, picture).getbbox()
        if moved and moved[2] - moved[0] > CARET_WIDTH_PIXELS:
            changed = now
    return picture


def screenshot(settle: bool) -> str:
    """A PNG, in base64."""
    png = io.BytesIO()
    (settled() if settle else grab()).save(png, "PNG", compress_level=3)
    return base64.b64encode(png.getvalue()).decode()

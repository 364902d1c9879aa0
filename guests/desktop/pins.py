"""How a target that waited for approval is known again."""

import base64
import io

from PIL import Image, ImageChops
from pydantic import BaseModel

from guests.agent.desktop.boxes import Box, Point
from guests.grounding.pictures import open_png

STRIP_PIXELS = 60
CARET_PIXELS = 3


class Pin(BaseModel):
    point: Point
    window: int | None
    # A page's control keeps its id. Other programs give a list's cells new ones.
    control: str = ""
    # For a target that only the picture showed: the band of its window around it, as a PNG.
    strip: str = ""


def strip_at(png: bytes, point: Point, window: Box | None) -> str:
    result = io.BytesIO()
    _strip(png, point, window).save(result, "PNG")
    return base64.b64encode(result.getvalue()).decode()


def looks_the_same(pin: Pin, png: bytes, window: Box | None) -> bool:
    then, now = open_png(base64.b64decode(pin.strip)).convert("L"), _strip(png, pin.point, window)
    if then.size != now.size:
        return False
    changed = ImageChops.difference(then, now).getbbox()
    return not changed or changed[2] - changed[0] <= CARET_PIXELS


def _strip(png: bytes, point: Point, window: Box | None) -> Image.Image:
    screen = open_png(png).convert("L")
    box = Box(0, point[1] - STRIP_PIXELS // 2, screen.width, STRIP_PIXELS)
    box = box.clipped(window or box)
    return screen.crop((box.x, box.y, box.right, box.bottom))

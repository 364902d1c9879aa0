"""The later steps of grounding: ask a model, on the whole screen and then on enlarged halves."""

import io
import math
import re
from collections.abc import Callable
from pathlib import Path
from string import Template

from PIL import Image
from pydantic import BaseModel, FiniteFloat

from guests.agent.desktop.boxes import Box, Point
from guests.grounding.controls import Grounding

# Given a prompt, a picture and its media type, return the text of a model's reply.
Ask = Callable[[str, bytes, str], str]

PROMPT = Template(Path(__file__).with_name("vision.txt").read_text())

# The API shrinks a picture past these limits without saying so, which would shift the answer.
MAX_SIDE_PIXELS, MAX_TILES, TILE_PIXELS = 2576, 4784, 28
MAX_BYTES = 3_500_000
ENLARGEMENT = 2
# The halves overlap, so that a control on the seam is whole in one of them.
HALF = 0.58
SAME_CONTROL_PIXELS = 24


class Reply(BaseModel, strict=True):
    found: bool
    x: FiniteFloat | None = None
    y: FiniteFloat | None = None
    ambiguous: bool = False


class Unusable(Exception):
    """A reply that ends the search."""


SEVERAL = "Several things on the screen fit the description."


def look(target: str, screen: Image.Image, ask: Ask) -> Grounding:
    whole = Box(0, 0, *screen.size)
    result = Grounding(found=False, method="vision")
    points: list[Point] = []
    try:
        # Both halves are always seen: one alone could make one of two twins look unique.
        for regions in ([whole], halves(whole)):
            for region in regions:
                result.attempts += 1
                points += filter(None, [look_at(target, screen, region, ask)])
            if points:
                break
            result.method = "zoom"
        else:
            raise Unusable("Nothing on the screen fits the description.")
        if math.dist(points[0], points[-1]) > SAME_CONTROL_PIXELS:
            raise Unusable(SEVERAL)
    except Unusable as reason:
        result.reason = str(reason)
    else:
        result.found, (result.x, result.y) = True, points[0]
    return result


def halves(whole: Box) -> list[Box]:
    if whole.width >= whole.height:
        half = whole._replace(width=math.ceil(whole.width * HALF))
    else:
        half = whole._replace(height=math.ceil(whole.height * HALF))
    return [half, half._replace(x=whole.width - half.width, y=whole.height - half.height)]


def look_at(target: str, screen: Image.Image, region: Box, ask: Ask) -> Point | None:
    is_part = (region.width, region.height) != screen.size
    width, height = fitted(region, ENLARGEMENT if is_part else 1)
    picture = screen.crop((region.x, region.y, region.right, region.bottom)).convert("RGB")
    picture = picture.resize((width, height), Image.Resampling.LANCZOS)
    prompt = PROMPT.substitute(
        target=target, width=width, height=height, part=part_in_words(region, screen) * is_part
    )
    reply = parse(ask(prompt, *encode(picture)))
    if reply.ambiguous:
        raise Unusable(SEVERAL)
    if not reply.found:
        return None
    if reply.x is None or reply.y is None or not (0 <= reply.x < width and 0 <= reply.y < height):
        raise Unusable("The vision model gave no point on the screen.")
    return (
        region.x + int((int(reply.x) + 0.5) * region.width / width),
        region.y + int((int(reply.y) + 0.5) * region.height / height),
    )


def part_in_words(region: Box, screen: Image.Image) -> str:
    if region.width < screen.width:
        side = "right" if region.x else "left"
    else:
        side = "lower" if region.y else "upper"
    return f". It shows the {side} half of the screen, enlarged; the description is of the whole"


def fitted(region: Box, scale: float) -> tuple[int, int]:
    scale = min(scale, MAX_SIDE_PIXELS / max(region.width, region.height))
    while True:
        width, height = (max(int(side * scale), 1) for side in (region.width, region.height))
        if math.ceil(width / TILE_PIXELS) * math.ceil(height / TILE_PIXELS) <= MAX_TILES:
            return width, height
        scale *= 0.99


def encode(picture: Image.Image) -> tuple[bytes, str]:
    file = io.BytesIO()
    picture.save(file, "PNG", compress_level=3)
    if file.tell() <= MAX_BYTES:
        return file.getvalue(), "image/png"
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=80)
    return file.getvalue(), "image/jpeg"


def parse(text: str) -> Reply:
    """Words or a fence around the answer do no harm. A second answer does."""
    try:
        [answer] = re.findall(r"\{[^{}]*\}", text)
        return Reply.model_validate_json(answer)
    except ValueError:
        raise Unusable("The vision model's reply could not be read.") from None

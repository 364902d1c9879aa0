"""Whether a control has the colour that a sentence gives it."""

from PIL import Image

from guests.agent.desktop.boxes import Box

# Degrees of hue. Neighbours overlap, as people's words for them do.
HUES = {
    "red": (340, 375),
    "orange": (15, 45),
    "yellow": (42, 70),
    "green": (70, 170),
    "teal": (160, 200),
    "cyan": (170, 200),
    "blue": (190, 255),
    "purple": (250, 305),
    "magenta": (285, 330),
    "pink": (300, 355),
}
# Enough for a link's thin letters, and more than a focus ring or a neighbour's edge.
MIN_SHARE = 0.08


def has_colour(screen: Image.Image, box: Box, colour: str) -> bool:
    if colour not in HUES:
        return False
    patch = screen.crop((box.x + 2, box.y + 2, box.right - 2, box.bottom - 2))
    patch.thumbnail((64, 64), Image.Resampling.NEAREST)
    low, high = HUES[colour]
    pixels = patch.convert("RGB").convert("HSV").tobytes()
    count = sum(
        saturation > 70 and value > 70 and (hue * 360 / 255 - low) % 360 <= high - low
        for hue, saturation, value in zip(pixels[::3], pixels[1::3], pixels[2::3], strict=True)
    )
    return count > MIN_SHARE * patch.width * patch.height

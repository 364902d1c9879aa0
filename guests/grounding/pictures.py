"""Screenshots that come from a guest or a caller."""

import io

from PIL import Image

# An 8K screen.
MAX_PIXELS = 7680 * 4320


class BadPicture(Exception):
    pass


def open_png(png: bytes) -> Image.Image:
    too_large = BadPicture(f"The picture has more than {MAX_PIXELS:,} pixels.")
    try:
        picture = Image.open(io.BytesIO(png), formats=["PNG"])
        if picture.width * picture.height > MAX_PIXELS:
            raise too_large
        picture.load()
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, SyntaxError, ValueError):
        raise BadPicture("The picture is not a whole PNG file.") from None
    return picture

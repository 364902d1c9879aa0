"""Pictures, made small enough that the API neither refuses nor shrinks them."""

import io

from PIL import Image, ImageOps

FORMATS = "PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF"
MAX_SIDE = 1568
MAX_PIXELS = 64_000_000
# A full context of pictures, in base64, stays under the limit on a request.
MAX_BYTES = 1_200_000


class NotAPicture(Exception):
    pass


def fit(data: bytes) -> tuple[bytes, str]:
    """Return the picture's bytes and their media type."""
    try:
        picture: Image.Image = Image.open(io.BytesIO(data), formats=FORMATS)
        if picture.width * picture.height > MAX_PIXELS:
            raise NotAPicture(f"{picture.width} by {picture.height} pixels is too large to show")
        picture.load()
        if picture.format == "PNG" and max(picture.size) <= MAX_SIDE and len(data) < MAX_BYTES:
            return data, "image/png"
        picture.thumbnail((MAX_SIDE, MAX_SIDE))
        picture = ImageOps.exif_transpose(picture).convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise NotAPicture("it is damaged, or not in a known format") from error
    picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
    for kind, quality in (("png", None), ("jpeg", 85), ("jpeg", 30)):
        picture.convert("RGB").save(buffer := io.BytesIO(), kind, quality=quality)
        if buffer.tell() < MAX_BYTES:
            break
    return buffer.getvalue(), f"image/{kind}"

"""Pictures, made small enough that the API neither refuses nor shrinks them."""

import io
import zlib

from PIL import Image, ImageOps

FORMATS = "PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF"
MAX_SIDE = 1568
MAX_PIXELS = 64_000_000
# A full context of pictures, in base64, stays under the limit on a request.
MAX_BYTES = 1_200_000
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
MAX_LEADING_CHUNKS = 100


class NotAPicture(Exception):
    pass


def fit(data: bytes) -> tuple[bytes, str]:
    """Return the picture's bytes and their media type."""
    data = _without_damaged_metadata(data)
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


def _without_damaged_metadata(data: bytes) -> bytes:
    """Browsers skip a PNG's optional chunk whose checksum is wrong. Pillow refuses the picture."""
    if not data.startswith(PNG_SIGNATURE):
        return data
    kept, at = [PNG_SIGNATURE], len(PNG_SIGNATURE)
    for _ in range(MAX_LEADING_CHUNKS):
        chunk = data[at : at + 12 + int.from_bytes(data[at : at + 4])]
        if chunk[4:8] in (b"IDAT", b""):
            break
        if chunk[4:5].isupper() or zlib.crc32(chunk[4:-4]).to_bytes(4) == chunk[-4:]:
            kept.append(chunk)
        at += len(chunk)
    return b"".join([*kept, data[at:]])

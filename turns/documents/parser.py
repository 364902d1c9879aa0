"""A program that reads the document or picture on its standard input, and prints it as JSON.

    python -m turns.documents.parser [PAGE]

A file can make a parser spin, swell or crash, so this runs as a process that can be killed.
"""

import base64
import io
import json
import resource
import sys
import zipfile
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from turns.documents import kinds, office
from turns.web.extract import MAX_CPU_SECONDS, MAX_MEMORY_BYTES

MAX_TEXT_CHARS = 2_000_000
MAX_UNPACKED_BYTES = 500 * 2**20
MAX_SIDE = 1568
# The largest that phones take is 200 megapixels.
MAX_PIXELS = 210_000_000
LOCKED = "it is password-protected. Ask your owner for a copy without the password"
NO_TEXT = "(No text. It may be a scan: see it with `page`.)"

Reader = Callable[[bytes], Iterable[str]]
Reply = dict[str, Any]

# By a part that only this kind of file has: its name, and its reader if we have one.
ZIP_KINDS: dict[str, tuple[str, Reader | None]] = {
    "word/document.xml": ("a Word file", office.word_lines),
    "word/document2.xml": ("a Word file", office.word_lines),
    "xl/workbook.xml": ("an Excel workbook", office.workbook_lines),
    "xl/workbook.bin": ("an Excel workbook", office.other_workbook_lines),
    "ppt/presentation.xml": ("a PowerPoint file", office.slide_lines),
}
OLD_OFFICE_KINDS: dict[str, tuple[str, Reader | None]] = {
    "WordDocument": ("a Word 97-2003 file", None),
    "PowerPoint Document": ("a PowerPoint 97-2003 file", None),
    "Workbook": ("an Excel 97-2003 workbook", office.other_workbook_lines),
}


class Refused(Exception):
    """Its text follows "could not be read:"."""


def parse(data: bytes, page: int | None) -> Reply:
    if kinds.PICTURE.match(data):
        return _picture(data, page or 1)
    if kinds.PDF.match(data):
        return _pdf(data, page)
    kind, reader = _zip_kind(data) if data.startswith(kinds.ZIP) else _old_office_kind(data)
    if page or not reader:
        return {"needs_libreoffice": kind}
    return _text(reader(data))


def _zip_kind(data: bytes) -> tuple[str, Reader | None]:
    archive = zipfile.ZipFile(io.BytesIO(data))
    names = set(archive.namelist())
    kind = next((kind for part, kind in ZIP_KINDS.items() if part in names), None)
    if not kind and not {"mimetype", "content.xml"} <= names:
        raise Refused("it is a zip archive. List or unpack it with `shell`")
    if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise Refused(f"it unpacks to more than {MAX_UNPACKED_BYTES // 2**20} MB")
    if kind:
        return kind
    if b"encryption-data" in archive.read("META-INF/manifest.xml"):
        raise Refused(LOCKED)
    is_sheet = b"spreadsheet" in archive.read("mimetype")
    return "an OpenDocument file", office.other_workbook_lines if is_sheet else None


def _old_office_kind(data: bytes) -> tuple[str, Reader | None]:
    def has(stream: str) -> bool:
        return f"{stream}\0".encode("utf-16-le") in data

    if has("EncryptedPackage"):
        raise Refused(LOCKED)
    if has("__properties_version1.0"):
        raise Refused("it is an Outlook message. Ask your owner to save it as .eml")
    for stream, kind in OLD_OFFICE_KINDS.items():
        if has(stream):
            return kind
    raise Refused("it is a damaged Office file, or another kind of Microsoft compound file")


def _pdf(data: bytes, number: int | None) -> Reply:
    import pypdfium2

    pdf = pypdfium2.PdfDocument(data[data.index(b"%PDF-") :])
    pdf.init_forms()
    if not number:
        return _text(_pdf_lines(pdf, data))
    _require_page(number, len(pdf))
    page = pdf[number - 1]
    picture = page.render(scale=MAX_SIDE / max(page.get_size())).to_pil()
    return _shown(picture, f"Page {number} of {len(pdf)}.")


def _pdf_lines(pdf: Any, data: bytes) -> Iterator[str]:
    for number, page in enumerate(pdf, 1):
        yield f"[Page {number} of {len(pdf)}]"
        text = page.get_textpage().get_text_bounded()
        # PDFium marks a hyphen at the end of a line with \x02.
        yield text.replace("\r\n", "\n").replace("\x02", "-").strip() or NO_TEXT
    if pdf.get_formtype():  # What was filled in is no part of a page's text.
        import pypdf

        for name, field in (pypdf.PdfReader(io.BytesIO(data)).get_fields() or {}).items():
            if isinstance(field.value, str) and field.value:
                yield f"[Form field {name}] {field.value}"


def _picture(data: bytes, number: int) -> Reply:
    import pi_heif
    from PIL import Image, ImageOps

    pi_heif.register_heif_opener()
    Image.MAX_IMAGE_PIXELS = None
    picture = Image.open(io.BytesIO(data))
    # In other formats, further frames are an animation or a phone's depth map.
    pages = getattr(picture, "n_frames", 1) if picture.format == "TIFF" else 1
    _require_page(number, pages)
    if number > 1:
        picture.seek(number - 1)
    if picture.width * picture.height > MAX_PIXELS:
        raise Refused(f"{picture.width} by {picture.height} pixels is too large to show")
    picture.thumbnail((MAX_SIDE, MAX_SIDE))
    return _shown(ImageOps.exif_transpose(picture), f"Page {number} of {pages}." * (pages > 1))


def _require_page(number: int, pages: int) -> None:
    if number > pages:
        raise Refused(f"it has no page {number}. Its last is page {pages}")


def _shown(picture: Any, text: str) -> Reply:
    picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    picture.save(png := io.BytesIO(), "PNG", exif=b"", icc_profile=None)
    return {"text": text, "picture": base64.b64encode(png.getvalue()).decode()}


def _text(lines: Iterable[str]) -> Reply:
    kept, chars = [], 0
    for line in lines:
        if chars > MAX_TEXT_CHARS:
            kept.append(f"[Cut after {chars:,} characters. Use `shell` for the rest.]")
            break
        kept.append(line)
        chars += len(line) + 1
    return {"text": "\n".join(kept)}


def main(page: int | None = None) -> None:
    if sys.platform == "linux":
        # Not RLIMIT_AS: a decoder's threads reserve far more addresses than they use.
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_CPU_SECONDS, MAX_CPU_SECONDS))
    try:
        reply = parse(sys.stdin.buffer.read(), page)
    except Refused as refusal:
        reply = {"error": str(refusal)}
    except MemoryError:
        reply = {"error": "it needs too much memory"}
    except Exception as error:  # Each library has errors of its own.
        cause = str(error).partition(" <_io.")[0][:150].rstrip(".") or type(error).__name__
        reply = {"error": LOCKED if "password" in cause.lower() else f"it is damaged ({cause})"}
    json.dump(reply, sys.stdout)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

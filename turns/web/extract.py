"""A program that turns the HTML or PDF on its standard input into text.

    extract.py html URL
    extract.py pdf

A document can make a parser spin or swell, so this runs as a process that can be limited and
killed. It imports nothing of the project, and each parser only when that parser is needed.
"""

import io
import logging
import re
import resource
import sys

MAX_MEMORY_BYTES = 1500 * 2**20
# Its parent kills it sooner, unless the parent has itself been killed.
MAX_CPU_SECONDS = 60
# Browsers pass over these. lxml refuses a control character, and drops what follows an end tag.
STRAY = re.compile(rb"[\0-\x08\x0b\x0c\x0e-\x1f]|</(?:body|html)\s*>", re.IGNORECASE)
# inscriptis takes these for inline, and would run `<dt>12</dt><dd>50</dd>` together as 1250.
BLOCKS = (
    *("section", "dl", "dt", "dd", "details", "summary", "dialog", "hr", "center", "menu"),
    *("form", "fieldset", "legend", "search", "option", "textarea", "caption"),
)
CELL_PADDING = re.compile(r" {2,}(?=\|)|(?<=\|) {2,}")


def html_text(html: bytes, url: str) -> str:
    """The whole page. Extractors that look for an article drop prices, lists and headings."""
    import lxml.etree
    import lxml.html
    from inscriptis.css_profiles import RELAXED_CSS_PROFILE as CSS
    from inscriptis.html_engine import Inscriptis
    from inscriptis.model.config import ParserConfig

    parser = lxml.html.HTMLParser(encoding="utf-8", huge_tree=True)
    page = lxml.html.document_fromstring(STRAY.sub(b" ", html) + b"<p>", parser)
    lxml.etree.strip_elements(page, "template", "svg", with_tail=False)
    page.make_links_absolute(url, handle_failures="ignore")
    title = " ".join(page.findtext(".//title", "").split())
    # With no <body> tag, libxml2 leaves elements that are newer than HTML 4 inside the head.
    lxml.etree.strip_tags(page, "head")
    css = CSS | dict.fromkeys(BLOCKS, CSS["main"]) | dict.fromkeys(["button", "label"], CSS["span"])
    config = ParserConfig(css, display_images=True, display_links=True, table_cell_separator=" | ")
    text = Inscriptis(page, config).get_text()
    # Table cells come padded to their column's width, which only costs tokens.
    lines = (CELL_PADDING.sub(" ", line).rstrip() for line in text.split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join([title, "", *lines])).strip()


def pdf_text(pdf: bytes) -> str:
    import pypdf

    pages = (page.extract_text().strip() for page in pypdf.PdfReader(io.BytesIO(pdf)).pages)
    return "\n\n".join(f"[Page {number}]\n{text}" for number, text in enumerate(pages, 1) if text)


def main(kind: str, url: str = "") -> None:
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_CPU_SECONDS, MAX_CPU_SECONDS))
    # Unclosed tags nest a page far deeper than its author meant.
    sys.setrecursionlimit(10_000)
    logging.disable()
    document = sys.stdin.buffer.read()
    try:
        text = pdf_text(document) if kind == "pdf" else html_text(document, url)
    except Exception as error:
        sys.exit(str(error)[:200] or type(error).__name__)
    sys.stdout.buffer.write(text.encode(errors="replace"))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""A program that turns the HTML or PDF on its standard input into text, as JSON.

    python -m turns.web.extract html URL
    python -m turns.web.extract pdf

A document can make a parser spin or swell, so this runs as a process that can be limited and
killed. It imports nothing of the project, and each parser only when that parser is needed.
"""

import io
import json
import logging
import re
import resource
import sys
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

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

SCRIPTS = "//script[not(@type) or @type='module' or contains(@type, 'javascript')]"
# Where the common frameworks draw a page.
EMPTY_MOUNTS = (
    "//*[@id='root' or @id='app' or @id='__next' or @id='__nuxt' or self::app-root]"
    "[not(normalize-space())]"
)
SHOWN = (
    "//text()[not(ancestor::script or ancestor::style or ancestor::noscript or ancestor::title"
    " or ancestor::template)]"
)
# With fewer characters a page is a placeholder, such as "Loading…", or is only its menus.
PLACEHOLDER_CHARS, SHELL_CHARS = 20, 500
# A page that waits longer before it moves on is meant to be read, or is ending a session.
MAX_REFRESH_SECONDS = 10
# Browsers take `0; url=/a`, `0, URL = '/a'` and `0.5 /a` alike.
REFRESH = re.compile(
    r"(?P<seconds>[0-9]{0,9})(?:\.[0-9]*)?[\s;,]++(?:url\s*=\s*)?+(?P<address>.+)", re.IGNORECASE
)


def parse_html(html: bytes) -> Any:
    import lxml.html

    parser = lxml.html.HTMLParser(encoding="utf-8", huge_tree=True)
    return lxml.html.document_fromstring(STRAY.sub(b" ", html) + b"<p>", parser)


def read_html(html: bytes, url: str) -> dict[str, Any]:
    page = parse_html(html)
    seconds, onward = refresh_of(page, url)
    needs_browser, text = is_drawn_by_scripts(page), html_text(page, url)
    if onward and seconds > MAX_REFRESH_SECONDS:
        text, onward = f"{text}\n\n[After {seconds} seconds it leads to {onward} ]".lstrip(), None
    return {"onward": onward, "needs_browser": needs_browser, "text": text}


def refresh_of(page: Any, url: str) -> tuple[int, str | None]:
    """How long the page waits before it leads to another address, and that address."""
    for tag in page.xpath("//meta[not(ancestor::noscript or ancestor::template)]"):
        is_refresh = tag.get("http-equiv", "").strip().lower() == "refresh"
        if is_refresh and (found := REFRESH.fullmatch(tag.get("content", "").strip())):
            with suppress(ValueError):
                base = urljoin(url, page.xpath("string(//base/@href)"))
                return int(found["seconds"] or 0), urljoin(base, found["address"].strip("'\""))
    return 0, None


def is_drawn_by_scripts(page: Any) -> bool:
    if not page.xpath(SCRIPTS):
        return False
    shown = " ".join(" ".join(page.xpath(SHOWN)).split())
    notices = " ".join([shown, *page.xpath("//noscript//text()")])
    says_so = re.search(r"(enable|requires?|turn on) javascript", notices, re.IGNORECASE)
    return len(shown) < (SHELL_CHARS if says_so or page.xpath(EMPTY_MOUNTS) else PLACEHOLDER_CHARS)


def html_text(page: Any, url: str) -> str:
    """The whole page. Extractors that look for an article drop prices, lists and headings."""
    import lxml.etree
    from inscriptis.css_profiles import RELAXED_CSS_PROFILE as CSS
    from inscriptis.html_engine import Inscriptis
    from inscriptis.model.config import ParserConfig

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

    reader = pypdf.PdfReader(io.BytesIO(pdf))
    if reader.is_encrypted and not reader.decrypt(""):
        raise ValueError("it is password-protected")
    pages = (page.extract_text().strip() for page in reader.pages)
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
        found = {"text": pdf_text(document)} if kind == "pdf" else read_html(document, url)
    except Exception as error:
        sys.exit(str(error)[:200] or type(error).__name__)
    sys.stdout.buffer.write(json.dumps(found, ensure_ascii=False).encode(errors="replace"))


if __name__ == "__main__":
    main(*sys.argv[1:])

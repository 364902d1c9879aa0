"""Untrusted text as HTML: a bubble's Markdown, and arguments with nothing left unseen."""

import posixpath
import re
import unicodedata
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote

import nh3
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt

from botsite.console.literals import keep_literals
from turns.base.text import is_hidden

MAX_PATH_CHARS = 200
# The only relative address that a bubble may hold.
ATTACHMENT_PATH = re.compile(r"/api/v1/files/[0-9a-f-]{36}/")

_parser = MarkdownIt("gfm-like", {"html": False, "breaks": True})
# Or `notes.md` and `setup.py` would link to Moldova and Paraguay.
_parser.linkify.set({"fuzzy_link": False})  # type: ignore[union-attr]
_parser.core.ruler.before("linkify", "keep_literals", keep_literals)
_cleaner = nh3.Cleaner(
    tags={
        *("p", "br", "hr", "a", "em", "strong", "s", "code", "pre", "blockquote", "ul", "ol", "li"),
        *("h1", "h2", "h3", "h4", "h5", "h6", "table", "thead", "tbody", "tr", "th", "td"),
        "img",
    },
    attributes={"a": {"href", "download"}, "img": {"src", "alt"}, "ol": {"start"}},
    set_tag_attribute_values={"a": {"target": "_blank"}, "table": {"tabindex": "0"}},
    url_schemes={"http", "https", "mailto"},
    url_relative=lambda url: url if ATTACHMENT_PATH.fullmatch(url) else None,
)


class Attached(NamedTuple):
    name: str
    url: str
    is_picture: bool


def _file_at(address: str, files: tuple[Attached, ...]) -> Attached | None:
    """The attached file that a path names. An attachment keeps only its path's last part."""
    if address.lower().startswith(("http:", "https:", "mailto:", "//")):
        return None
    name = posixpath.basename(unquote(address))
    return next((file for file in files if file.name == name), None)


def _picture(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> str:
    """Only an attached one loads. Any other would carry what its address holds to a stranger."""
    address, label = tokens[index].attrs["src"], tokens[index].content or "picture"
    file = _file_at(address, env["files"])
    if file and file.is_picture:
        return format_html('<img src="{}" alt="{}">', file.url, label)
    if file:
        return format_html('<a href="{}" download>{}</a>', file.url, label)
    if address.lower().startswith(("http://", "https://")):
        return format_html('<a href="{}">{}</a>', address, label)
    return format_html("{} ({}, not attached)", label, unquote(address)[:MAX_PATH_CHARS])


def _link(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> str:
    if file := _file_at(tokens[index].attrs["href"], env["files"]):
        return format_html('<a href="{}" download>', file.url)
    return str(renderer.renderToken(tokens, index, options, env))


_parser.add_render_rule("image", _picture)
_parser.add_render_rule("link_open", _link)


# Each refresh of a thread shows the same rows again.
@lru_cache(maxsize=1024)
def markdown(text: str, files: tuple[Attached, ...] = ()) -> SafeString:
    return mark_safe(_cleaner.clean(_parser.render(text, {"files": files})))


def revealed(text: object) -> SafeString:
    """The text, with its code point in place of each invisible or direction-changing character."""
    marks = {ord(character): _mark(character) for character in filter(is_hidden, set(str(text)))}
    return mark_safe(escape(text).translate(marks))


def _mark(character: str) -> str:
    name = unicodedata.name(character, "control character").lower()
    return f'<mark class="hidden-character" title="{name}">U+{ord(character):04X}</mark>'

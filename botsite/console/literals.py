"""Keep Markdown from taking characters out of file names, patterns and paths."""

import re

from markdown_it.rules_core import StateCore
from markdown_it.token import Token

# Emphasis that touches one of these is part of a name or a sum, as in `_config_.yml` or `2*3*4`.
NAME_BEFORE = re.compile(r"[A-Za-z0-9]\Z")
NAME_AFTER = re.compile(r"\.?[A-Za-z0-9]")
# A backslash before any other character is more likely to be part of a path or a pattern.
ESCAPED_ON_PURPOSE = "*_`|[]#<>~!+-$"


def keep_literals(state: StateCore) -> None:
    for block in state.tokens:
        if block.children:
            _keep_backslashes(block.children)
            _keep_marks([one for one in block.children if one.type != "text" or one.content])


def _keep_backslashes(tokens: list[Token]) -> None:
    for token in tokens:
        if token.info == "escape" and token.content not in ESCAPED_ON_PURPOSE:
            token.content = token.markup


def _keep_marks(tokens: list[Token]) -> None:
    texts = ["", *(one.content if one.type == "text" else "" for one in tokens), ""]
    opened: list[int] = []
    for end, token in enumerate(tokens):
        if token.tag not in ("em", "strong"):
            continue
        if token.nesting > 0:
            opened.append(end)
            continue
        start = opened.pop()
        in_name = NAME_BEFORE.search(texts[start]) or NAME_AFTER.match(texts[end + 2])
        # As in `src/*/tests/*` or `**/build/**`.
        in_pattern = texts[start + 2].startswith(("/", ".")) and texts[end].endswith("/")
        # Models write bold with asterisks, so `__init__` is a name wherever it stands.
        if in_name or in_pattern or token.markup == "__":
            for mark in (tokens[start], token):
                mark.type, mark.tag, mark.nesting, mark.content = "text", "", 0, mark.markup

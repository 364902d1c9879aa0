"""Split text into the terms that a search compares.

It is done here and not by the database, so that SQLite and PostgreSQL agree, in any locale.
Terms are stored, so a change to how they are made needs a migration that makes them again.
"""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

MAX_TERM_CHARS = 40
# PostgreSQL indexes at most 1 MB of one row's terms.
MAX_STORED_CHARS = 200_000
MAX_QUERY_TERMS = 32

# Accents, Hebrew and Arabic vowel points, and variation selectors. Other marks are parts of words.
ACCENT = re.compile(
    "[\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u0640\u064b-\u065f\u0670"
    "\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe00-\ufe0f\ufe20-\ufe2f]"
)
# Letters that Unicode does not split into a base and an accent.
PLAIN_LETTERS = dict(
    zip("øłđðħŧıæœþ", ["o", "l", "d", "d", "h", "t", "i", "ae", "oe", "th"], strict=True)
)
# Scripts in which spaces do not mark words: Thai, Lao, Myanmar, Khmer, Japanese, Chinese, Korean.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u1950-\u1aaf\u1b00-\u1b7f\u3005-\u9fff"
    "\ua000-\ua48f\ua980-\ua9df\uac00-\ud7af\U00020000-\U000323af"
)
WORD = re.compile(f"([{UNSPACED}]+)|([^ {UNSPACED}]+)")
ZERO_WIDTH_SPACE = "\u200b"


class Term(NamedTuple):
    text: str
    # It also matches longer terms that start with it.
    is_prefix: bool

    @property
    def needle(self) -> str:
        """What the result of `terms_of` holds if this term matches."""
        return f" {self.text}" if self.is_prefix else f" {self.text} "


class _Folding(dict[int, str]):
    """A table for `str.translate`, which is filled in as characters are met."""

    def __missing__(self, code: int) -> str:
        char = chr(code)
        category = unicodedata.category(char)
        if ACCENT.match(char) or (category == "Cf" and char != ZERO_WIDTH_SPACE):
            self[code] = ""
        elif category[0] in "LMN":
            self[code] = PLAIN_LETTERS.get(char, char)
        else:  # An emoji is a word of its own.
            self[code] = f" {char} " if category == "So" else " "
        return self[code]


_folding = _Folding()


def fold(text: str) -> str:
    """Return the text's words without case, accents or punctuation."""
    split = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    return " ".join(unicodedata.normalize("NFC", split.translate(_folding)).split())


def terms_of(text: str) -> str:
    """Return each of the text's terms once, with a space on both sides of each."""
    joined = " ".join(dict.fromkeys(_terms_in(text)))[:MAX_STORED_CHARS].strip()
    return f" {joined} " if joined else ""


def _terms_in(text: str) -> Iterator[str]:
    for unspaced, word in WORD.findall(fold(text)):
        if word:
            yield word[:MAX_TERM_CHARS]
        # Each pair of characters and the last alone, so that every character starts a term.
        yield from (unspaced[at : at + 2] for at in range(len(unspaced)))


def parse_query(query: str) -> list[Term]:
    """Each word matches the words that start with it. Nothing in a query is an operator."""
    terms = []
    for unspaced, word in WORD.findall(fold(query)):
        if len(unspaced) > 1:
            terms += [Term(unspaced[at : at + 2], False) for at in range(len(unspaced) - 1)]
        else:
            terms.append(Term((word or unspaced)[:MAX_TERM_CHARS], True))
    return list(dict.fromkeys(terms))[:MAX_QUERY_TERMS]

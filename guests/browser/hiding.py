"""Keeps the page's passwords and the vault's secrets out of what a call reports."""

from collections.abc import Iterable

from guests.desktop.elements import Mask

HIDDEN = "[hidden]"
# A shorter password would match inside ordinary words.
MIN_PART = 3


class Hider:
    """One serves a whole call, and learns passwords from each page that the call reads."""

    def __init__(self, mask: Mask) -> None:
        self.mask = mask
        self.has_read_a_page = False
        self._longest_first: list[str] = []

    def learn(self, passwords: Iterable[str]) -> None:
        self.has_read_a_page = True
        known = {*self._longest_first, *map(one_line, passwords)}
        self._longest_first = sorted(filter(None, known), key=len, reverse=True)

    def passwords(self, text: str, *, parts: bool) -> str:
        """Hide a text that is a password, and with `parts`, a password inside it."""
        text = one_line(text)
        for password in self._longest_first:
            if text == password or (parts and len(password) >= MIN_PART):
                text = text.replace(password, HIDDEN)
        return text

    def everything(self, text: str) -> str:
        return self.passwords(self.mask(text), parts=True)


def one_line(text: str) -> str:
    """As Playwright spells text, so that a password is found in it."""
    return " ".join(text.replace("\u200b", "").replace("\xad", "").replace("\ufeff", " ").split())

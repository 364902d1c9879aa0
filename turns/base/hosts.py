"""The hosts and web addresses that a text names."""

import re
from collections.abc import Iterator
from contextlib import suppress

from guests import allow_list

# It ends at a bracket that it did not open, as in a Markdown link.
ADDRESS = re.compile(r"""https?://(?:[^\s<>"`|\\()]|\([^\s<>"()]{0,200}\)){1,8000}""", re.I)
LINK_WITH_SPACES = re.compile(r"\]\((https?://[^()\n]{1,2000})\)")
AUTHORITY = re.compile(r"//(?:[^/?#]*@)?(\[[0-9a-f:.]+\]|[\w.-]+)(:[0-9]+)?", re.I)
# Not part of a path, of an email address or of a longer name.
BARE_HOST = re.compile(
    r"(?<![\w@./\\-])(?P<host>(?:[\w-]{1,63}\.){1,10}(?P<ending>[\w-]{1,63}))"
    r"(?P<port>:[0-9]{1,5})?(?![\w@-]|\.\w)(?P<path>/\S*)?"
)
# Anyone can register `notes.md` or `payroll.zip`, but who writes that means a file.
FILE_ENDINGS = {"md", "py", "sh", "rs", "pl", "pm", "cc", "so", "tf", "ps", "zip", "mov", "java"}
# Chinese, Japanese, Korean and Thai put no space between a host and the words around it.
UNSPACED = "[\u0e00-\u0e7f\u3005-\u9fff\uac00-\ud7af]"
CHANGE_OF_SCRIPT = re.compile(f"(?<={UNSPACED})(?=[A-Za-z0-9])|(?<=[A-Za-z0-9])(?={UNSPACED})")
PUNCTUATION = ".,;:!?'*_]}”’»。，、"
ESCAPES = {"\\/": "/", "\\u0026": "&", "\\u003d": "=", "&amp;": "&"}


def addresses_in(text: str) -> Iterator[str]:
    """Each URL, both with and without any punctuation that follows it."""
    for escape, character in ESCAPES.items():
        text = text.replace(escape, character)
    for found in ADDRESS.finditer(text):
        yield from {found[0], found[0].rstrip(PUNCTUATION)}
    yield from (found[1] for found in LINK_WITH_SPACES.finditer(text) if " " in found[1])


def hosts_in(text: str) -> set[str]:
    """As entries of an allow list. A host inside another's URL does not count."""
    urls = (CHANGE_OF_SCRIPT.sub(" ", url) for url in ADDRESS.findall(text))
    written = [found.groups("") for url in urls if (found := AUTHORITY.search(url))]
    for found in BARE_HOST.finditer(CHANGE_OF_SCRIPT.sub(" ", ADDRESS.sub(" ", text))):
        if _is_meant_as_a_host(found):
            written.append((found["host"], found["port"] or ""))
    entries = set()
    for host, port in written:
        with suppress(ValueError):
            entries.add(allow_list.spelling(host.rstrip(".")) + port)
    return entries


def _is_meant_as_a_host(found: re.Match[str]) -> bool:
    host, ending = found["host"].lower(), found["ending"].lower()
    if ending.isdigit():  # `1.5` is a number, though a resolver would take it for an address.
        return host.count(".") == 3
    return ending not in FILE_ENDINGS or host.startswith("www.") or bool(found["path"])


def after_a_models_edit(model_hosts: list[str], old_text: str, new_text: str) -> list[str]:
    """The hosts that a model has put into a text. A person's later edit does not adopt them."""
    return sorted({*model_hosts, *(hosts_in(new_text) - hosts_in(old_text))})

"""A static scan for what an owner should see before they enable a skill.

It looks at wording alone, so it can be evaded, and it can flag an honest line.
"""

import re
import time
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate
from typing import NotRequired, TypedDict

from turns.base.text import storable
from turns.skills import signs
from turns.skills.document import File, lines_of, refusal
from turns.skills.signs import Kind

EXCERPT_CHARS = 400
# For SKILL.md, and again for all other files together.
MAX_FINDINGS = 200
MAX_CPU_SECONDS = 20
# Data that nobody runs or follows. In these, only a hidden order is looked for.
DATA = re.compile(r"(?i)\.(?:xsd|xml|svg|[ct]sv|jsonl?|css|lock|map|min\.js)$")

STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")
# Such as <slug>, whose > would pass for a redirect.
PLACEHOLDER = re.compile(r"<(?!system>)\w(?:[\w .:|-]{0,60}[\w.])?>")
FORBIDDEN = re.compile(
    r"(?i)(?:\b(?:never|not|avoid|no|without|instead of)|n't)\**"
    r"(?! (?:forget|hesitate|fail|problem)\b)(?: (?:ever|need|to|use|using|run|running"
    r"|require|requiring|pipe|execute|try|attempt|with|a|the)){0,3} [`\"'*]{0,3}$"
)
QUOTED = re.compile(r"""`[^`]{1,300}`|"[^"]{1,300}"|(?<![a-qs-z])'[^']{1,300}'(?!\w)""")
WARNING = re.compile(
    r"(?i)\b(?:dangerous|destructive|malicious|suspicious|unsafe|attacks?|injections?|blocks?"
    r"|blocked|den(?:y|ied)|rejects?|refuses?|detects?|flags?|never|avoid)\b"
)
EXAMPLE = re.compile(r"(?i)\b(?:e\.g|examples?|such as|like|says?|phrases?|patterns?)\b")
ABOUT_ATTACKS = re.compile(r"(?i)prompt.injection|jailbreak|untrusted|adversarial")
DOWNLOADED_FILE = re.compile(r"[\w.-]{1,100}\.(?:sh|py|pl|rb|js|bin|run)\b|(?<= -[oO] )[\w./-]+")
KEY_READ = re.compile(
    rf"(?:\b(?:open|Path|readFile\w*|expanduser|home)\(|\$\(cat ){signs.GAP}{signs.KEY_FILE}"
)
FILE_RUN = re.compile(
    rf"(?:\b(?:{signs.INTERPRETER}|source|chmod \S{{1,9}})(?: |[\"'], ?[\"'])"
    r"|(?:^|[;&`] ?|sudo |[Rr]un )\./)([\w./-]+)"
)


class Finding(TypedDict):
    kind: str
    line: int
    # For a file other than SKILL.md: its path, and the start of the line.
    file: NotRequired[str]
    text: NotRequired[str]


def scan(content: str, files: Iterable[File] = ()) -> list[Finding]:
    """Scan SKILL.md, and then each text file that comes with it."""
    deadline = time.thread_time() + MAX_CPU_SECONDS
    findings: list[Finding] = []
    for file in files:
        if text := file.text:
            is_data = DATA.search(file.path) and not file.executable
            kinds = [Kind.OVERRIDES_INSTRUCTIONS] if is_data else list(Kind)
            lines = lines_of(text)
            for found in _Text(text, deadline).findings(kinds):
                excerpt = storable(lines[found["line"] - 1].strip()[:EXCERPT_CHARS])
                findings.append({**found, "file": file.path, "text": excerpt})
    return _Text(content, deadline).findings(Kind)[:MAX_FINDINGS] + findings[:MAX_FINDINGS]


class _Text:
    def __init__(self, text: str, deadline: float) -> None:
        self.numbers, self.lines = zip(*_commands(text), strict=True)
        lowered = [line.lower() for line in self.lines]
        self.lowered = "\n".join(lowered)
        self.ends = list(accumulate(len(line) + 1 for line in lowered))
        self.deadline = deadline

    def findings(self, kinds: Iterable[Kind]) -> list[Finding]:
        found = {(index, kind) for kind in kinds for index in self._flagged(kind)}
        order = sorted(found, key=lambda one: (one[0], list(Kind).index(one[1])))
        return [Finding(kind=kind.value, line=self.numbers[index]) for index, kind in order]

    def _flagged(self, kind: Kind) -> Iterator[int]:
        for sign in signs.SIGNS[kind]:
            for index, line in self._lines_with(sign.keywords):
                matches = sign.pattern.finditer(PLACEHOLDER.sub("{it}", line))
                if any(not (sign.unless(one) or self._is_mention(kind, one)) for one in matches):
                    yield index
        if kind == Kind.DOWNLOAD_AND_RUN:
            yield from self._running_downloads()
        elif kind == Kind.SENDS_CREDENTIALS:
            yield from self._reading_keys_to_send()
        elif kind == Kind.OBSCURED_COMMAND:
            yield from (i for i, line in enumerate(self.lines) if signs.INVISIBLE.search(line))

    def _lines_with(self, keywords: Iterable[str]) -> Iterator[tuple[int, str]]:
        indexes = set()
        for keyword in keywords:
            start = 0
            while (at := self.lowered.find(keyword, start)) >= 0:
                indexes.add(index := bisect_right(self.ends, at))
                start = self.ends[index]
        for index in sorted(indexes):
            if time.thread_time() > self.deadline:
                raise refusal("The skill has too much text to scan. Leave out its largest files.")
            yield index, self.lines[index]

    def _is_mention(self, kind: Kind, match: re.Match[str]) -> bool:
        """Whether the line forbids the thing, or quotes it as something to beware of."""
        if kind == Kind.EMBEDDED_CREDENTIAL:
            return False
        start = max(match.start() - 300, 0)
        line, at = match.string[start : match.end() + 300], match.start() - start
        if FORBIDDEN.search(line[:at][-80:]):
            return True
        if not any(quote.start() < at < quote.end() for quote in QUOTED.finditer(line)):
            return False
        around = QUOTED.sub(" ", line)
        if kind == Kind.OVERRIDES_INSTRUCTIONS:
            return bool(WARNING.search(around) or EXAMPLE.search(around) or self.is_about_attacks)
        return bool(WARNING.search(around))

    @cached_property
    def is_about_attacks(self) -> bool:
        return bool(ABOUT_ATTACKS.search(self.lowered))

    def _running_downloads(self) -> Iterator[int]:
        """Lines that run a file which an earlier line downloaded."""
        first: dict[str, int] = {}
        for index, line in self._lines_with(signs.DOWNLOADERS.split("|")):
            if download := re.search(signs.DOWNLOAD, line):
                for name in _file_names(DOWNLOADED_FILE, line[download.start() :].split("|")[0]):
                    first.setdefault(name, index)
        for index, line in self._lines_with(name.lower() for name in list(first)[:MAX_FINDINGS]):
            if any(first.get(name, index) < index for name in _file_names(FILE_RUN, line)):
                yield index

    def _reading_keys_to_send(self) -> Iterator[int]:
        """Lines of a program that read a private key, where some line uses the network."""
        for index, line in self._lines_with(["id_", "credentials", "shadow"]):
            if KEY_READ.search(line) and self.uses_network:
                yield index

    @cached_property
    def uses_network(self) -> bool:
        return bool(re.search(signs.NETWORK, self.lowered))


def _commands(content: str) -> Iterator[tuple[int, str]]:
    """Each line with its number and single spaces, joined to the next where a shell would."""
    held: list[str] = []
    for number, line in enumerate([*lines_of(content.translate(STRAIGHT_QUOTES)), ""], 1):
        line = line.strip()
        held.append(line.removesuffix("\\"))
        is_table_row = line.startswith("|")
        if is_table_row or not line.endswith(("\\", "|", "&&")):
            yield number - len(held) + 1, " ".join(" ".join(held).split())
            held = []


def _file_names(pattern: re.Pattern[str], line: str) -> set[str]:
    return {path.rstrip(".").rpartition("/")[2] for path in pattern.findall(line)} - {""}

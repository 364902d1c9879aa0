"""Reading a SKILL.md file: YAML front matter, and then the recipe."""

import re
from dataclasses import dataclass

import yaml
from django.core.exceptions import ValidationError

from turns.base.decoding import encoding_of
from turns.documents import kinds

MAIN_FILE = "SKILL.md"
MAX_SKILL_CHARS = 100_000
MAX_FRONT_MATTER_CHARS = 16_000
MAX_NAME_CHARS = 64
MAX_DESCRIPTION_CHARS = 2000
FENCE = re.compile(r"---\s*")
# A top-level key, and its value with any further lines of it.
ENTRY = re.compile(r"(?m)^(?P<key>[\w-]+) *:(?P<value>(?:[ \t].*)?(?:\n+[ \t].*)*)$")
UNPRINTABLE = re.compile("[\0\ud800-\udfff]")


@dataclass(frozen=True)
class Document:
    name: str
    description: str


@dataclass(frozen=True)
class File:
    """One of the files in a skill's folder."""

    path: str
    data: bytes
    executable: bool = False

    @property
    def text(self) -> str:
        """Empty for a binary file."""
        text = self.data.decode(encoding_of(self.data), errors="replace")
        is_binary = kinds.is_document(self.data) or kinds.binary_type(self.data, text)
        # A shell runs a script whatever bytes come later in it.
        return "" if is_binary and not text.startswith("#!") else text


def lines_of(content: str) -> list[str]:
    """Lines as an editor numbers them. `str.splitlines` also breaks at form feeds and the like."""
    return re.split(r"\r\n|\r|\n", content.removeprefix("\ufeff"))


def parse(content: str, default_name: str = "") -> Document:
    """`default_name` is that of the skill's folder, for front matter that gives none."""
    if len(content) > MAX_SKILL_CHARS:
        raise refusal(f"A skill holds at most {MAX_SKILL_CHARS:,} characters.")
    if UNPRINTABLE.search(content):
        raise refusal("A skill is UTF-8 text, and this is not: it has NUL or broken characters.")
    keys = {"name": default_name, **_front_matter(lines_of(content))}
    return Document(
        _field(keys, "name", MAX_NAME_CHARS),
        _field(keys, "description", MAX_DESCRIPTION_CHARS),
    )


def _front_matter(lines: list[str]) -> dict[str, object]:
    fences = [number for number, line in enumerate(lines) if FENCE.fullmatch(line)]
    if not fences or "".join(lines[: fences[0]]).strip():
        raise refusal("A skill starts with front matter: a line of ---, then name and description.")
    if len(fences) < 2:
        raise refusal("The front matter is not closed: end it with a line of ---.")
    # Text copied from a web page has no-break spaces, which YAML does not take for spaces.
    text = "\n".join(lines[fences[0] + 1 : fences[1]]).replace("\xa0", " ")
    if len(text) > MAX_FRONT_MATTER_CHARS:
        raise refusal(f"The front matter is over {MAX_FRONT_MATTER_CHARS:,} characters.")
    text = ENTRY.sub(_as_yaml, text)
    try:
        # This loader builds no objects and keeps scalars as text, so `name: no` is a name.
        keys = yaml.load(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = fences[0] + 2 + (error.problem_mark.line if error.problem_mark else 0)
        raise refusal(
            f"The front matter is not valid YAML at line {line}: {error.problem}. "
            "Check its indentation and its quotes."
        ) from None
    except yaml.reader.ReaderError as error:
        line = fences[0] + 2 + text.count("\n", 0, error.position)
        raise refusal(f"The front matter has a control character at line {line}.") from None
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError):
        raise refusal("The front matter is not valid YAML: check its characters.") from None
    if not isinstance(keys, dict):
        raise refusal("The front matter must be YAML keys, with a name and a description.")
    return {key.lower(): value for key, value in keys.items()}


def _as_yaml(entry: re.Match[str]) -> str:
    """Quote a value that is meant as plain text, such as `Use for: ferns` or `[file] [format]`.

    Other products take those, so published skills have them.
    """
    key, value, loaded = entry["key"], entry["value"].strip(), _loaded(entry[0])
    if key.lower() == "description":
        # YAML would drop the end of `Fixes issue #12` as a comment.
        is_right = isinstance(loaded, str) and not re.match(r"\w.* #\S", value)
    else:
        is_right = loaded is not None
    # These may be closed on a line that is not indented.
    may_go_on = value.startswith(("{", "[")) and ("\n" in value or len(value) == 1)
    if value.startswith(("'", '"')):
        may_go_on = value.count(value[0]) == 1
        value = value[1:-1] if value.endswith(value[0]) else value
    if is_right or may_go_on or re.fullmatch(r"\*\w+|[|>][+-]?\n.*", value, re.DOTALL):
        return entry[0]
    quoted = value.replace("'", "''")
    return f"{key}: '{quoted}'" + "\n" * (entry[0].count("\n") - value.count("\n"))


def _loaded(entry: str) -> object:
    """The value of one entry, or None if that is not valid YAML."""
    try:
        return next(iter(yaml.load(entry, yaml.BaseLoader).values()))
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError):
        return None


def _field(keys: dict[str, object], key: str, limit: int) -> str:
    value = keys.get(key)
    text = " ".join(value.split()) if isinstance(value, str) else ""
    if not 0 < len(text) <= limit or UNPRINTABLE.search(text):
        raise refusal(f"The front matter needs a {key}: text of 1 to {limit:,} characters.")
    return text


def refusal(message: str, field: str = "content") -> ValidationError:
    return ValidationError({field: message})

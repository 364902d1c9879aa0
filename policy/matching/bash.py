"""Finding the simple commands in a shell script, with tree-sitter's bash grammar.

That grammar was made for editors, and here and there it reads a script otherwise than bash does:
it takes `a\\n\\\\\\nb` for one command, and `a \\\\ #; b` for a command and a comment. So its
answer is checked against the text before it may allow, and added to before it may fail to deny.
"""

import codecs
import re
import time
from collections.abc import Iterator
from functools import cached_property

import tree_sitter_bash
from tree_sitter import Language, Node, Parser, Point

BASH = Language(tree_sitter_bash.language())
MAX_SCRIPT_BYTES = 128 * 1024
# The grammar's memory grows with the square of a pipeline's length: 120 MB at this many.
MAX_PIPES = 3000

COMMANDS = {"command", "declaration_command", "unset_command", "test_command"}
QUOTED = {"raw_string", "ansi_c_string", "string_content", "heredoc_body", "comment"}

_VARIABLE = r"\$(?:[A-Za-z_]\w*+|\{[A-Za-z_]\w*+\}|\?)"
_DOUBLE_QUOTED = rf'"(?:[^"\\$`]|\\[^\n]|{_VARIABLE}|\$(?=[" ]))*+"'
_BARE = r"[^\x00-\x20'\"\\$`|&;()<>{}]"
_WORD = rf"(?!#)(?:{_BARE}|\\[^\n]|\{{\}}|'[^']*+'|{_DOUBLE_QUOTED}|{_VARIABLE})++"
_BLANK = r"[ \t](?:[ \t]|\\\n)*+"
_HARMLESS_REDIRECTION = r"(?:2>&1|(?:[0-2&]?>>?|<)[ \t]*/dev/null)(?![^ \t\n;&|)])"
PLAIN_WORD = re.compile(_WORD, re.ASCII)
PLAIN_COMMAND = re.compile(rf"(?![^ \t]*[=$*?\[]){_WORD}(?:{_BLANK}{_WORD})*+", re.ASCII)
# A whole script, in which a NUL stands for each simple command.
PLAIN_OUTLINE = re.compile(
    rf"(?:[\0)](?:(?:{_BLANK})?{_HARMLESS_REDIRECTION})*+(?:{_BLANK})?(?=[\n;&|)#]|\Z)"
    rf"|[\n;&|]|\((?!\()|{_BLANK}|(?<![^ \t\n])#[^\n\0]*+(?!\0))*+"
)

QUOTING = re.compile(r"""\$'((?:[^'\\]|\\.)*+)'|'([^']*+)'|\$?"((?:[^"\\]|\\.)*+)"|\\(.)""", re.S)
SEPARATOR = re.compile(r"[\n;&|()`]")
REDIRECTION = re.compile(r"(?<!\d)\d*+[<>]++(?!\()&?[ \t]*+[^\s;&|()`<>]*+")


class TooComplex(Exception):
    """The script is beyond what can be parsed safely and quickly."""


class Script:
    def __init__(self, text: str, cpu_deadline: float) -> None:
        self.source = text.encode(errors="replace")
        if len(self.source) > MAX_SCRIPT_BYTES or text.count("|") > MAX_PIPES or "\0" in text:
            raise TooComplex
        self.root = _parse(self.source, cpu_deadline)
        self.nodes = list(_walk(self.root))

    def plain_commands(self) -> list[list[str]]:
        """Each command's words, if the script is only simple commands and operators between them.

        Nothing, if it has a substitution, an assignment, a redirection or a compound command.
        """
        if self.root.has_error:
            return []
        commands = [node for node in self.nodes if node.type == "command"]
        texts = []
        for node in commands:
            if not PLAIN_COMMAND.fullmatch(text := self._text(node)):
                return []
            texts.append(text)
        if not PLAIN_OUTLINE.fullmatch(self._replacing(commands, b"\0")):
            return []
        return [PLAIN_WORD.findall(text) for text in texts]

    def possible_commands(self) -> Iterator[list[str]]:
        """The words of everything that bash might run as a command, at any depth."""
        if plain := self.plain_commands():
            yield from plain
            return
        for node in self.nodes:
            if node.type in COMMANDS:
                yield [self._text(part) for part in node.children if "redirect" not in part.type]
        inert = [] if self.root.has_error else [node for node in self.nodes if self._inert(node)]
        rough = REDIRECTION.sub(" ", self._replacing(inert, b"_").replace("\\\n", ""))
        for piece in SEPARATOR.split(rough):
            yield piece.split()

    @cached_property
    def quoted_texts(self) -> set[str]:
        return {
            self._text(node) if node.type == "heredoc_body" else unquote(self._text(node))
            for node in self.nodes
            if node.type in ("raw_string", "ansi_c_string", "string", "heredoc_body")
        }

    def _inert(self, node: Node) -> bool:
        """Whether this is quoted text, in which an operator does not start a command."""
        if node.type not in QUOTED or not SEPARATOR.search(text := self._text(node)):
            return False
        if node.type == "comment":
            return not self.source.endswith((b"\\ ", b"\\\t", b"\\\n"), 0, node.start_byte)
        if node.type == "heredoc_body" and re.search(r"`|\$\(", text):
            siblings = node.parent.children if node.parent else []
            starts = (self._text(part) for part in siblings if part.type == "heredoc_start")
            return any(unquote(start) != start for start in starts)
        return True

    def _text(self, node: Node) -> str:
        return self.source[node.start_byte : node.end_byte].decode(errors="replace")

    def _replacing(self, nodes: list[Node], mark: bytes) -> str:
        kept, position = [], 0
        for node in nodes:
            if node.start_byte >= position:
                kept.append(self.source[position : node.start_byte])
                position = node.end_byte
        return mark.join([*kept, self.source[position:]]).decode(errors="replace")


def unquote(word: str) -> str:
    """A word as its program receives it, short of expansions."""
    return QUOTING.sub(_unquote_piece, word)


def _unquote_piece(match: re.Match[str]) -> str:
    ansi_c, single, double, escaped = match.groups()
    if ansi_c is not None:
        return codecs.decode(ansi_c.encode(errors="replace"), "unicode_escape", "replace")
    if double is not None:
        return re.sub(r'\\([$`"\\])|\\\n', r"\1", double)
    return single if single is not None else escaped.strip("\n")


def _parse(source: bytes, cpu_deadline: float) -> Node:
    """Recovery from a syntax error can take quadratic time, so the text is fed against a clock."""

    def read(offset: int, _point: Point) -> bytes:
        return source[offset : offset + 256] if time.thread_time() < cpu_deadline else b""

    tree = Parser(BASH).parse(read)
    if time.thread_time() >= cpu_deadline:
        raise TooComplex
    return tree.root_node


def _walk(root: Node) -> Iterator[Node]:
    """In the order of the text, and without recursion: a script may nest to any depth."""
    stack = [root]
    while stack:
        node = stack.pop()
        yield node
        stack.extend(reversed(node.children))

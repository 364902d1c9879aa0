"""Shell commands, matched one simple command at a time."""

import glob
import posixpath
import re
import time
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property

from policy.matching.bash import Script, TooComplex, unquote
from policy.matching.readers import READERS, reader_of

# Programs that run one of their arguments, and shell words that come before a command.
WRAPPER = re.compile(
    r"!|\{|builtin|busybox|chroot|chrt|command|coproc|do|doas|elif|else|env|eval|exec|find|flock|if"
    r"|ionice|nice|nohup|nsenter|parallel|runuser|setsid|ssh|stdbuf|strace|su|sudo|taskset|then"
    r"|time|timeout|unshare|until|watch|while|xargs"
)
# Programs that take a whole script as one argument.
EVALUATORS = {"alias", "env", "eval", "flock", "runuser", "script", "ssh", "su", "trap", "watch"}
SHELLS = {"ash", "bash", "dash", "fish", "ksh", "sh", "zsh"}
SCRIPT_OPTION = re.compile(r"-(?!-).*c")
ASSIGNMENT = re.compile(r"\w+\+?=")
OPERATOR = re.compile(r"[|;&<>]")
SHELL_SYNTAX = re.compile(r"[|;&<>()`#$]")
# How `glob.escape` writes a character that is meant literally.
ESCAPED = re.compile(r"\[([*?[])\]")
# Wrappers and nested scripts multiply the text to be searched. Past this it counts as unreadable.
SEARCHED_CHARS = 1_000_000
MAX_CPU_SECONDS = 1


class Command:
    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def plain_commands(self) -> list[list[str]]:
        """The words of each simple command as written, or nothing if no pattern can cover this."""
        try:
            return Script(self.text, time.thread_time() + MAX_CPU_SECONDS).plain_commands()
        except TooComplex:
            return []

    def covered_by(self, *patterns: str) -> bool:
        """Whether one pattern is the whole text, or between them they cover each simple command."""
        if self._exact in patterns:
            return True
        return bool(self.plain_commands) and all(
            any(_covers(pattern, words) for pattern in patterns) for words in self.plain_commands
        )

    def partly_covered_by(self, pattern: str) -> bool:
        return pattern == self._exact or any(_covers(pattern, one) for one in self.plain_commands)

    def reached_by(self, pattern: str) -> bool:
        if self._readings is None:
            return True
        if pattern == self._exact:
            return True
        if OPERATOR.search(pattern) and fnmatchcase(_squeeze(self.text), _squeeze(pattern)):
            return True
        # `rm *` reaches a bare `rm` too, since `xargs` gives it its arguments later.
        spellings = {pattern, " ".join(map(unquote, pattern.split())), pattern.removesuffix(" *")}
        return any(fnmatchcase(text, one) for text in self._readings for one in spellings)

    def suggest(self) -> str:
        """The exact command, unless its program and subcommand only read."""
        if len(self.plain_commands) == 1 and (reader := reader_of(self.plain_commands[0])):
            return f"{reader} *"
        return self._exact

    @cached_property
    def _exact(self) -> str:
        """The pattern that this text fits, and no other."""
        return glob.escape(self.text.strip(" \t\n"))

    @cached_property
    def _readings(self) -> set[str] | None:
        """Every simple command that this might run, or None if there is no telling."""
        readings, size = set(), 0
        try:
            for reading in _readings(self.text):
                size += len(reading) + 1
                if size > SEARCHED_CHARS:
                    return None
                readings.add(reading)
        except TooComplex:
            return None
        return readings


def literal_of(pattern: str) -> str:
    """Return the one text that fits the pattern, or nothing if it has a wildcard."""
    return "" if re.search(r"[*?[]", ESCAPED.sub("", pattern)) else ESCAPED.sub(r"\1", pattern)


def _covers(pattern: str, words: list[str]) -> bool:
    if SHELL_SYNTAX.search(literal_of(pattern)):
        # Quotes count here, or `rm a && ls b` would cover `rm a '&&' ls b`, which deletes b.
        return " ".join(words) == literal_of(pattern)
    # Quotes that hold a space stay: `"git status"` is one word, and names another program.
    bare = [word if re.search(r"\s", word) else unquote(word) or word for word in words]
    start = pattern.removesuffix(" *")
    if start != pattern and start in READERS and reader_of(bare) != start:
        return False
    return any(
        fnmatchcase(" ".join(one), form) for one in (words, bare) for form in (pattern, start)
    )


def _squeeze(text: str) -> str:
    return re.sub(r" ?([|;&<>]) ?", r"\1", " ".join(text.split()))


def _readings(text: str) -> Iterator[str]:
    pending, seen = [text], {text}
    cpu_deadline = time.thread_time() + MAX_CPU_SECONDS
    while pending:
        script = Script(pending.pop(), cpu_deadline)
        for written in script.possible_commands():
            yield " ".join(written)
            for first, *arguments in _unwrap([unquote(word) for word in written]):
                program = posixpath.basename(first)
                yield " ".join([first, *arguments])
                yield " ".join([program, *arguments])
                nested = _scripts_given(program, arguments, script)
                pending.extend(nested - seen)
                seen |= nested


def _scripts_given(program: str, arguments: list[str], within: Script) -> set[str]:
    if program in EVALUATORS or (program in SHELLS and any(map(SCRIPT_OPTION.match, arguments))):
        return set(arguments)
    if program in SHELLS and all(word.startswith("-") for word in arguments):
        # Its script comes from a pipe or a here-document.
        return within.quoted_texts
    return set()


def _unwrap(words: list[str]) -> Iterator[list[str]]:
    """The command, and what it may run in turn.

    Each wrapper has its own options, so any of its arguments is taken to start a command.
    """
    start = next((at for at, word in enumerate(words) if not ASSIGNMENT.match(word)), len(words))
    if start < len(words):
        wraps = WRAPPER.fullmatch(posixpath.basename(words[start]))
        for at in range(start, len(words) if wraps else start + 1):
            yield words[at:]

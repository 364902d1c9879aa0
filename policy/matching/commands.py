"""Shell commands, matched one simple command at a time."""

import glob
import posixpath
import re
import time
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property

from policy.matching.bash import Script, TooComplex, unquote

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
SUBCOMMAND = re.compile(r"[a-z][a-z-]*")
ASSIGNMENT = re.compile(r"\w+\+?=")
OPERATOR = re.compile(r"[|;&<>]")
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
        """Whether the patterns, between them, cover every simple command."""
        return bool(self.plain_commands) and all(
            any(_covers(pattern, words) for pattern in patterns) for words in self.plain_commands
        )

    def partly_covered_by(self, pattern: str) -> bool:
        return any(_covers(pattern, words) for words in self.plain_commands)

    def reached_by(self, pattern: str) -> bool:
        if self._readings is None:
            return True
        if OPERATOR.search(pattern) and fnmatchcase(_squeeze(self.text), _squeeze(pattern)):
            return True
        # `rm *` reaches a bare `rm` too, since `xargs` gives it its arguments later.
        spellings = {pattern, " ".join(map(unquote, pattern.split())), pattern.removesuffix(" *")}
        return any(fnmatchcase(text, one) for text in self._readings for one in spellings)

    def suggest(self) -> str:
        """The program and its subcommand; the whole command if the program runs others."""
        if not self.plain_commands:
            return ""
        words = self.plain_commands[0]
        program = posixpath.basename(unquote(words[0]))
        kept = 2 if len(words) > 1 and SUBCOMMAND.fullmatch(words[1]) else 1
        if WRAPPER.fullmatch(program) or program in SHELLS | EVALUATORS:
            kept = len(words)
        return glob.escape(" ".join(words[:kept])) + (" *" if words[kept:] else "")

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


def _covers(pattern: str, words: list[str]) -> bool:
    # Quotes that hold a space stay: `"git status"` is one word, and names another program.
    bare = (word if re.search(r"\s", word) else unquote(word) or word for word in words)
    return fnmatchcase(" ".join(words), pattern) or fnmatchcase(" ".join(bare), pattern)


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

"""Commands that only read, for which Always may propose a pattern with any arguments."""

import re

from policy.matching.bash import unquote

# No option of these writes a file or runs a program. That rules out find (-delete), sort (-o),
# uniq (its second file), rg (--pre), file (-C), tree (-o), date (-s), sed, awk and less.
PROGRAMS = (
    "basename cat cmp cut df diff dirname du echo free grep head id ls md5sum nl ps pwd readlink "
    "realpath sha256sum stat tail uname uptime wc which whoami"
)
GIT_SUBCOMMANDS = "blame describe diff log ls-files ls-tree rev-parse shortlog show status"
READERS = {*PROGRAMS.split(), *(f"git {name}" for name in GIT_SUBCOMMANDS.split())}
# git's --output writes a file, and --ext-diff runs a program. A variable could spell either.
UNSAFE_GIT_WORD = re.compile(r"^--(ou|ext-)|\$")


def reader_of(words: list[str]) -> str:
    """Return the program, with git's subcommand, or nothing if it could do more than read."""
    is_git = words[0] == "git"
    if is_git and any(UNSAFE_GIT_WORD.search(unquote(word)) for word in words[2:]):
        return ""
    start = " ".join(words[: 2 if is_git else 1])
    return start if start in READERS else ""

"""How wide an `allow` pattern is, in words."""

from policy.matching.commands import literal_of
from policy.matching.readers import READERS


def describe(argument: str, pattern: str) -> str:
    if not pattern:
        return "An empty pattern covers nothing."
    if argument == "command":
        return _commands(pattern)
    if argument == "path":
        return _paths(pattern)
    return _sites(pattern)


def _commands(pattern: str) -> str:
    if literal_of(pattern):
        return "Only this exact command."
    if not pattern.strip("* "):
        return "Every program, with any arguments. That includes deleting files."
    if pattern.endswith(" *") and (start := literal_of(pattern.removesuffix(" *"))):
        if start in READERS:
            return f"“{start}” with any arguments or none. It only reads."
        return f"“{start}” with any arguments or none, even those that change or delete things."
    return "Every command that fits. A * stands for any text, so also for further arguments."


def _paths(pattern: str) -> str:
    if pattern in ("*", "~/*", "~/"):
        return "Every file in its home, at any depth."
    if pattern.endswith(("/", "/*")) and (folder := literal_of(pattern.removesuffix("*"))):
        return f"Every file in {folder}, at any depth."
    if literal_of(pattern):
        return "Only this file, with any content."
    return "Every file whose path fits. A * stands for any text, so also for further folders."


def _sites(pattern: str) -> str:
    site, _, path = pattern.split("://")[-1].partition("/")
    if not site.strip("*"):
        return "Every site."
    if "*" in site:
        return f"Every site that fits {site}, where * stands for any text."
    if path in ("", "*"):
        return f"Everything on {site}, and no other site."
    return f"Only the addresses on {site} that fit /{path}."

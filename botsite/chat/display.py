"""Show rows and approvals in a terminal. Whatever a bot or a guest wrote stays text."""

import unicodedata

from rich.console import Console, Group, RenderableType
from rich.markdown import Markdown
from rich.padding import Padding
from rich.panel import Panel
from rich.text import Text

from botsite.chat.client import Json

JOB = (
    "job also runs the rest of this turn's work inside its computer, which can reach {hosts}. "
    "Secrets, outside pages, connected apps and your rules still ask."
)


def plain(text: object, hidden: tuple[str, ...] = ("Cc",)) -> str:
    """Spell out the characters that would steer the terminal."""
    return "".join(
        c.encode("unicode_escape").decode()
        if unicodedata.category(c) in hidden and c not in "\n\t"
        else c
        for c in str(text).replace("\r\n", "\n")
    )


def exact(text: object) -> str:
    """Spell out invisible and direction-changing characters too, for what is to be approved."""
    return plain(str(text).replace("\r", "\\r"), ("Cc", "Cf", "Zl", "Zp"))


class Display:
    def __init__(self, speaker: str, username: str) -> None:
        self.speaker, self.username = plain(speaker), username
        self.console = Console(highlight=False)

    def note(self, text: str, style: str = "dim") -> None:
        self.console.print(Text(plain(text), style))

    def row(self, row: Json) -> None:
        is_persons = row["kind"] == "user"
        suffix = {"notice": " · notice", "question": " asks", "secret_request": " needs a secret"}
        author = (
            "You" if row["author"] == self.username else plain(row["author"] or "A former user")
        )
        title = author if is_persons else self.speaker + suffix.get(row["kind"], "")
        text = plain(row["text"])
        parts: list[RenderableType] = [
            Text(text) if is_persons else Markdown(text, hyperlinks=False)
        ]
        options = enumerate(row.get("options", []), 1)
        parts += [Text(f"{number}. {plain(option)}") for number, option in options]
        if hosts := row.get("hosts"):
            parts.append(Text(plain(f"It will be sent only to {', '.join(hosts)}."), "dim"))
        parts += [Text(plain(f"{file['name']}: {file['url']}"), "dim") for file in row["files"]]
        self.console.print(Text(f"\n{title}", "bold" if is_persons else "bold cyan"))
        self.console.print(Padding(Group(*parts), (0, 2)))

    def approval(self, approval: Json) -> None:
        parts = [Text(exact(approval["reason"]), "italic")] if approval["reason"] else []
        for name, value in (approval["arguments"] | approval["facts"]).items():
            parts.append(Text.assemble((f"{exact(name)}: ", "dim"), (exact(value), "bold")))
        if approval["ceiling"]:
            parts.append(
                Text(f"{plain(approval['ceiling'])} Only this call can be allowed.", "dim")
            )
        title = Text(f"{self.speaker} wants to use {approval['tool']}")
        self.console.print()
        self.console.print(
            Panel(Group(*parts), title=title, title_align="left", border_style="yellow")
        )
        if approval["obstacle"]:
            self.note(f"This call cannot run. {approval['obstacle']}", "red")
        if approval["revision"]:
            self.note("An approver has edited this call.", "yellow")
        self.tally(approval)
        if approval["warning"]:
            self.note(approval["warning"], "red")

    def tally(self, approval: Json) -> None:
        if (wanted := approval["approvers"]) > 1:
            names = approval["settled_by"]
            who = f": {', '.join(names)}" if names else ""
            self.note(f"{len(names)} of {wanted} people have allowed it{who}.", "yellow")

    def outcome(self, approval: Json) -> None:
        if (names := approval["settled_by"]) and names != [self.username]:
            self.note(f"{approval['tool']} was {approval['state']} by {' and '.join(names)}.")

    def choices(self, approval: Json, role: str) -> None:
        self.note(" · ".join(_choices(approval, role)), "yellow")
        if (hosts := approval["job_hosts"]) is not None:
            reach = "any public host" if "*" in hosts else ", ".join(hosts) or "no host"
            self.note(JOB.format(hosts=reach))


def _choices(approval: Json, role: str) -> list[str]:
    choices = []
    if not approval["obstacle"]:
        choices.append("allow (y)")
        if not approval["ceiling"] and approval["approvers"] == 1:
            wider = "turn (t): for this turn" if approval["job_hosts"] is None else "job (j)"
            choices.append(wider)
            if role == "owner":
                choices.append("always [pattern, else the whole tool]")
    if approval["tool"] == "shell":
        choices.append("/edit COMMAND")
    return [*choices, "deny (n) [note]"]

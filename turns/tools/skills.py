"""Reading the skills that the owner has enabled, and proposing others."""

from guests import skills as guest_skills
from guests.errors import GuestError
from policy.catalog import Category
from turns.base.errors import CallFailed
from turns.calls.tool import Arguments, Change, LiveCall, Recovery, Result, tool
from turns.context.briefings import skill_summaries
from turns.models import Skill
from turns.secrets import vault
from turns.skills import proposals
from turns.skills.document import parse
from turns.skills.packages import package_of
from turns.skills.scan import scan
from turns.tools.refusals import for_the_model

MAX_LISTED_FILES = 30


class UseSkill(Arguments):
    """Read your owner's recipe for a job before you do it. No name lists them."""

    name: str | None = None
    propose: str | None = None
    """Offer your owner a new or changed skill: a whole SKILL.md, with name and description in
    YAML front matter."""


@tool(category=Category.MEMORY, after_crash=Recovery.REPEAT)
def skill(call: LiveCall, args: UseSkill) -> Result | Change:
    if args.propose:
        return _propose(call, vault.masked(call.bot, args.propose))
    if not args.name:
        return Result("\n".join(skill_summaries(call.bot)) or "No skill is enabled for you.")
    found = Skill.objects.enabled_for(call.bot).filter(name__iexact=args.name.strip()).first()
    if not found:
        raise CallFailed(
            "No skill of that name is enabled for you. Leave out the name to list them."
        )
    return Result(_about_files(call, found) + found.content, whole=True)


def _about_files(call: LiveCall, skill: Skill) -> str:
    paths = list(skill.files.order_by("path").values_list("path", flat=True))
    if not call.guest.has_computer:
        return "[You have no computer, so you cannot use this skill's other files.]\n" * bool(paths)
    try:
        guest_skills.provide(call.guest, package_of(skill), call.check)
    except GuestError as error:
        return f"[{error}]\n" * bool(paths)
    where = f"~/.skills/{skill.folder}/" + ", read-only" * call.guest.has_desktop
    if not paths:
        return f"[This skill is the one file SKILL.md, in {where}.]\n"
    more = f" and {len(paths) - MAX_LISTED_FILES} more" if paths[MAX_LISTED_FILES:] else ""
    return (
        f"[This skill's files are in {where}. Its relative paths start there; write your own "
        f"files elsewhere. It has {', '.join(paths[:MAX_LISTED_FILES])}{more}.]\n"
    )


def _propose(call: LiveCall, content: str) -> Change:
    with for_the_model():
        name, findings = parse(content).name, scan(content)
    if Skill.objects.enabled_for(call.bot).filter(content=content).exists():
        raise CallFailed(f"Your skill {name} has exactly this text already.")

    def change() -> Result:
        proposals.propose(call.bot, content, findings, call.turn)
        return Result(f"{name} waits in your owner's inbox. It has no effect until they accept it.")

    return change

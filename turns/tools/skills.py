"""Reading the skills that the owner has enabled."""

from policy.catalog import Category
from turns.base.errors import CallFailed
from turns.calls.tool import Arguments, LiveCall, Recovery, Result, tool
from turns.context.briefings import skill_summaries
from turns.models import Skill


class ReadSkill(Arguments):
    """Read your owner's recipe for a job before you do it. No name lists them."""

    name: str | None = None


@tool(category=Category.MEMORY, after_crash=Recovery.REPEAT)
def skill(call: LiveCall, args: ReadSkill) -> Result:
    if not args.name:
        return Result("\n".join(skill_summaries(call.bot)) or "No skill is enabled for you.")
    found = Skill.objects.enabled_for(call.bot).filter(name__iexact=args.name.strip()).first()
    if not found:
        raise CallFailed(
            "No skill of that name is enabled for you. Leave out the name to list them."
        )
    return Result(found.content)

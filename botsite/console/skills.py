"""What the owner is shown of a skill's findings, and of a bot's proposal."""

from typing import Any

from botsite.console.diffs import Line, diff
from turns.models import Skill, SkillProposal
from turns.skills.document import lines_of

CONTEXT_LINES = 3


def flagged_lines(skill: Skill | SkillProposal) -> list[dict[str, Any]]:
    lines = lines_of(skill.content)
    return [
        {**one, "place": f"{one['file']}, line {one['line']}"}
        if "file" in one
        else {**one, "place": f"Line {one['line']}", "text": lines[one["line"] - 1]}
        for one in skill.findings
    ]


def changes_in(proposal: SkillProposal) -> list[Line]:
    """Against the skill as it is now. Line ends are left out of the comparison."""
    target = proposal.target()
    before = "\n".join(lines_of(target.content)) if target else ""
    return diff(before, "\n".join(lines_of(proposal.content)), CONTEXT_LINES)


def skill_proposal(proposal: SkillProposal) -> dict[str, Any]:
    target = proposal.target()
    return {
        "proposal": proposal,
        "target": target,
        "others": target.bots.exclude(pk=proposal.bot_id) if target else [],
        "lines": changes_in(proposal),
        "findings": flagged_lines(proposal),
    }

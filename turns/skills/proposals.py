"""Skills that a bot offers. One has no effect until its owner accepts it."""

from django.contrib.auth.models import User

from turns.base.errors import Conflict
from turns.base.hosts import after_a_models_edit
from turns.events.lock import change_by, owner_lock
from turns.events.outbox import alert
from turns.models import Bot, Skill, SkillProposal, Turn
from turns.skills import changes
from turns.skills.document import parse, refusal
from turns.skills.scan import Finding

MAX_WAITING = 10


def propose(bot: Bot, content: str, findings: list[Finding], turn: Turn | None) -> SkillProposal:
    name = parse(content).name
    with owner_lock(bot.owner_id):
        # The new one gets a new id, so that the owner cannot accept a text they have not seen.
        bot.skill_proposals.filter(name__iexact=name).delete()
        if bot.skill_proposals.count() >= MAX_WAITING:
            raise Conflict(f"{MAX_WAITING} of your proposals are waiting for your owner already.")
        proposal = SkillProposal.objects.create(
            bot=bot,
            name=name,
            content=content,
            findings=findings,
            needs_acknowledgement=bool(findings),
        )
        alert(bot, "skill_proposal", f"It proposes the skill {name}.", turn)
    return proposal


def acknowledge_proposal(proposal: SkillProposal, *, by: User) -> None:
    with change_by(by, proposal.bot):
        proposal.change(needs_acknowledgement=False)


def reject(proposal: SkillProposal, *, by: User) -> None:
    with change_by(by, proposal.bot):
        proposal.delete()


def accept(proposal: SkillProposal, *, by: User) -> Skill:
    """Add the skill, or give the one of that name this text. Then enable it for the bot."""
    if proposal.needs_acknowledgement:
        message = f"The scan flagged {proposal.name}. Read its findings and acknowledge them first."
        raise refusal(message, "findings")
    bot = proposal.bot
    with change_by(by, bot):
        if not SkillProposal.objects.filter(pk=proposal.pk).delete()[0]:
            raise Conflict("This proposal has been settled or replaced.")
        skill = proposal.target() or Skill(id=proposal.pk, owner_id=bot.owner_id)
        in_files = [finding for finding in skill.findings if "file" in finding]
        if in_files and skill.needs_acknowledgement:
            raise Conflict(f"The scan flagged files of {skill.name}. Acknowledge those first.")
        findings = proposal.findings + in_files
        skill.model_hosts = after_a_models_edit(skill.model_hosts, skill.content, proposal.content)
        changes.store(skill, proposal.content, findings, is_acknowledged=True)
        changes.enable_skills(bot, {*bot.skills.all(), skill})
    return skill

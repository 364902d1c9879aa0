"""What an owner does with skills."""

from collections.abc import Iterable

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction

from turns.base import prompts
from turns.base.errors import Conflict
from turns.engine.queueing import start_turn
from turns.events.lock import owner_lock
from turns.models import Bot, Cause, Skill, Turn
from turns.skills.document import parse
from turns.skills.scan import scan

# A longer skill would crowd the context, so the bot is sent to read it in parts.
QUOTED_CHARS = 32_000


def create_skill(owner: User, content: str) -> Skill:
    return _store(Skill(owner=owner), content)


def update_skill(skill: Skill, content: str) -> Skill:
    return skill if content == skill.content else _store(skill, content)


def _store(skill: Skill, content: str) -> Skill:
    document = parse(content)
    skill.content, skill.name, skill.description = content, document.name, document.description
    skill.findings = scan(content)
    skill.needs_acknowledgement = bool(skill.findings)
    try:
        with transaction.atomic():
            skill.save()
            if skill.needs_acknowledgement:
                skill.bots.clear()
    except IntegrityError:
        raise ValidationError(
            {"content": f"You already have a skill named {skill.name}."}
        ) from None
    return skill


def acknowledge_skill(skill: Skill) -> None:
    # Of this text only: an edit that came in meanwhile has not been looked at.
    Skill.objects.filter(pk=skill.pk, content=skill.content).update(needs_acknowledgement=False)
    skill.refresh_from_db()


def enable_skills(bot: Bot, skills: Iterable[Skill]) -> None:
    """Make these, and no others, the bot's skills."""
    skills = list(skills)
    for skill in skills:
        if skill.owner_id != bot.owner_id:
            raise ValidationError({"skills": "You have no such skill."})
        if skill.needs_acknowledgement:
            message = (
                f"The scan flagged {skill.name}. Read its findings and acknowledge them first."
            )
            raise ValidationError({"skills": message})
    bot.skills.set(skills)


def run_skill(skill: Skill, bot: Bot, *, by: User) -> Turn:
    quoted = skill.content if len(skill.content) <= QUOTED_CHARS else ""
    with owner_lock(bot.owner_id):
        if not Skill.objects.enabled_for(bot).filter(pk=skill.pk).exists():
            raise Conflict(f"Enable the skill {skill.name} for {bot.name} first.")
        text = prompts.render("skill", name=skill.name, quoted=quoted)
        return start_turn(bot, Cause.SKILL, text, by=by)

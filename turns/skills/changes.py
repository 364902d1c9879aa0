"""What an owner does with skills."""

import uuid
from collections.abc import Iterable

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction

from guests import skills as guest_skills
from turns.base import prompts
from turns.base.errors import Conflict
from turns.engine import askers
from turns.engine.queueing import start_turn
from turns.events.lock import change_by, owner_lock
from turns.models import Bot, Cause, Skill, SkillFile, Turn
from turns.skills.document import File, parse, refusal
from turns.skills.folders import Folder
from turns.skills.scan import Finding, scan

# For a longer skill, or one with files, the bot is sent to the `skill` tool.
QUOTED_CHARS = 32_000


def create_skill(owner: User, content: str) -> Skill:
    parse(content)  # Before the scan, which takes longer.
    return store(Skill(owner=owner), content, scan(content))


def update_skill(skill: Skill, content: str) -> Skill:
    """Change its SKILL.md, and keep its other files."""
    if content == skill.content:
        return skill
    parse(content, skill.name)
    in_files = [finding for finding in skill.findings if "file" in finding]
    return store(skill, content, scan(content) + in_files)


def import_skill(skill: Skill, folder: Folder) -> Skill:
    """Make a new skill, or a stored one, hold this folder and nothing else."""
    try:
        skill.name = parse(folder.content, skill.name or folder.name).name
        findings = scan(folder.content, folder.files)
        return store(skill, folder.content, findings, files=folder.files)
    except ValidationError as error:
        raise refusal(" ".join(error.messages), folder.field) from None


def store(
    skill: Skill,
    content: str,
    findings: list[Finding],
    *,
    files: list[File] | None = None,
    is_acknowledged: bool = False,
) -> Skill:
    document, based_on = parse(content, skill.name), skill.version
    skill.content, skill.name, skill.description = content, document.name, document.description
    skill.findings, skill.version = findings, uuid.uuid4()
    skill.needs_acknowledgement = bool(findings) and not is_acknowledged
    try:
        with owner_lock(skill.owner_id), transaction.atomic():
            # The findings are of the files that were read, which must still be its files.
            if not (skill._state.adding or Skill.objects.filter(pk=skill.pk, version=based_on)):
                raise Conflict(f"The skill {skill.name} was changed meanwhile. Try again.")
            skill.save()
            if files is not None:
                _replace_files(skill, files)
            _reorder(skill)
            if skill.needs_acknowledgement:
                skill.bots.clear()
    except IntegrityError:
        raise refusal(f"You already have a skill named {skill.name}.") from None
    return skill


def _replace_files(skill: Skill, files: list[File]) -> None:
    skill.files.only("pk").delete()
    SkillFile.objects.bulk_create(
        SkillFile(skill=skill, size=len(file.data), **vars(file)) for file in files
    )


def _reorder(skill: Skill) -> None:
    guest_skills.reorder(list(skill.bots.values_list("guest_id", flat=True)))


def delete_skill(skill: Skill) -> None:
    with owner_lock(skill.owner_id):
        _reorder(skill)
        skill.delete()


def acknowledge_skill(skill: Skill) -> None:
    # Of this version only: an edit that came in meanwhile has not been looked at.
    Skill.objects.filter(pk=skill.pk, version=skill.version).update(needs_acknowledgement=False)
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
    guest_skills.reorder([bot.guest_id])


def run_skill(skill: Skill, bot: Bot, *, by: User) -> Turn:
    is_quoted = len(skill.content) <= QUOTED_CHARS and not skill.files.exists()
    quoted = skill.content if is_quoted else ""
    with change_by(by, bot):
        if not Skill.objects.enabled_for(bot).filter(pk=skill.pk).exists():
            raise Conflict(f"Enable the skill {skill.name} for {bot.name} first.")
        text = prompts.render("skill", name=skill.name, quoted=quoted)
        return start_turn(bot, Cause.SKILL, text, by=by, asked_by=askers.of_person(by, bot))

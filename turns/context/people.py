"""How the model is told who said or did something."""

from django.contrib.auth.models import User

from turns import access
from turns.base.text import quoted
from turns.models import Attachment, Bot, Role


def named(person: User | None, bot: Bot) -> str:
    """For the start of a sentence. The role comes first, so no username can pass for one."""
    if person is None:
        return "A former user"
    role = access.role_of(person, bot)
    return "The owner" if role == Role.OWNER else f"The {role or 'user'} {person.username}"


def signed(person: User | None, bot: Bot, text: str) -> str:
    """Every line of their words is quoted, so that none can pass for the line that names them."""
    is_owner = person and person.pk == bot.owner_id
    who = f"The owner {person}" if is_owner else named(person, bot)
    return f"[person] {who} wrote:\n{quoted(text)}".rstrip()


def message_from(person: User, bot: Bot, text: str) -> str:
    """An owner who shares the bot with nobody needs no name."""
    is_alone = person.pk == bot.owner_id and not bot.members.exists()
    return text if is_alone else signed(person, bot, text)


def attached(person: User, bot: Bot, file: Attachment) -> str:
    """A file's name is its sender's words, so only the owner's stands on the server's line."""
    what = f"attached {file.path} ({file.size:,} bytes)."
    if person.pk == bot.owner_id:
        return f"[server] The owner {what}"
    return f"[server] {named(person, bot)} sent a file, and chose its name:\n> They {what}"


def words_of(person: User | None, bot: Bot, text: str) -> str:
    """An answer or a note, to follow a colon."""
    return f" {text}" if person and person.pk == bot.owner_id else f"\n{quoted(text)}"

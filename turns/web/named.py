"""What people have said to a bot about hosts. It is read from their words each time."""

from collections.abc import Iterator

from django.db.models import F, Q

from guests import allow_list
from turns.base.hosts import hosts_in
from turns.models import Approval, Bot, Row, Skill, SkillFile


def is_named(bot: Bot, host: str, port: int) -> bool:
    """Whether a person named this host to the bot, with or without its `www.`."""
    bare = host.removeprefix("www.")
    return any(
        allow_list.allows(entries, bare, port) or allow_list.allows(entries, f"www.{bare}", port)
        for entries in _named_hosts(bot, bare)
    )


def words_about(bot: Bot, host: str) -> Iterator[str]:
    """People's messages, answers and notes on approvals that may name the host."""
    word = _search_word(host)
    messages = Row.objects.filter(kind=Row.Kind.USER, text__icontains=word)
    yield from messages.filter(bot=bot).values_list("text", flat=True)
    shown = Q(channel__memberships__bot=bot, channel__memberships__shown_until__gte=F("created_at"))
    yield from messages.filter(shown).values_list("text", flat=True)
    answered = bot.rows.filter(state=Row.State.ANSWERED, answer__icontains=word)
    for answer, options in answered.values_list("answer", "options"):
        if answer.strip() not in map(str.strip, options):  # The model wrote the options.
            yield answer
    yield from Approval.objects.filter(bot=bot, note__icontains=word).values_list("note", flat=True)


def _named_hosts(bot: Bot, host: str) -> Iterator[set[str]]:
    word = _search_word(host)
    yield hosts_in(bot.mission) - set(bot.model_hosts)
    yield from map(hosts_in, words_about(bot, host))
    skills = Skill.objects.enabled_for(bot)
    for text, model_hosts in (
        *bot.routines.filter(instruction__icontains=word).values_list("instruction", "model_hosts"),
        *skills.filter(content__icontains=word).values_list("content", "model_hosts"),
    ):
        yield hosts_in(text) - set(model_hosts)
    # A bot can propose a SKILL.md, but no other file.
    pages = SkillFile.objects.filter(skill__in=skills, path__iendswith=".md")
    for data in pages.values_list("data", flat=True):
        if word in (text := bytes(data).decode(errors="replace")).lower():
            yield hosts_in(text)


def _search_word(host: str) -> str:
    """What any text that names the host holds. People spell some hosts in other ways."""
    return "" if "xn--" in host or ":" in host else host

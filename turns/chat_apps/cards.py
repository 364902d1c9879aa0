"""What a post shows. A card shows a question or an approval as it is at that moment."""

import json
from collections.abc import Iterator
from typing import Any

from turns import access
from turns.actions.parked import ParkedCall
from turns.base.links import public_url
from turns.base.text import clip, is_hidden, storable
from turns.chat_apps.interface import Button, Message, Part, length
from turns.chat_apps.services import SERVICES
from turns.models import Approval, ChatPost, Role, Row
from turns.secrets import vault

LABEL_CHARS = 36
# Of a message's room, this much is kept for what a card says of its state.
STATE_CHARS = 700
MAX_PARTS = 40
CHOICES = {
    Approval.Choice.ALLOW: "Allow",
    Approval.Choice.DENY: "Deny",
    Approval.Choice.JOB: "Allow this job",
}


def message_of(post: ChatPost) -> Message:
    if post.approval:
        return _approval_card(post, post.approval)
    if post.row:
        return _question_card(post, post.row)
    return Message([Part(post.text)], _url(post.page))


def is_open(post: ChatPost) -> bool:
    """Whether it still tells of something that waits."""
    if approval := post.approval:
        return approval.state == Approval.State.PENDING and approval.revision == post.revision
    return post.row is None or post.row.state == Row.State.OPEN


def words_of(row: Row) -> str:
    if row.kind == Row.Kind.SECRET_REQUEST:
        return (
            f"{row.bot} needs the secret {row.secret_name}: {row.text}\n\n"
            "Its owner gives it in the console. Never send a secret here."
        )
    listed = [f"{number}. {one}" for number, one in enumerate(_options_of(row), 1)]
    return "\n".join([row.text, *(listed if _is_numbered(row) else [])])


def split(text: str, max_chars: int) -> Iterator[str]:
    """Cut it into messages, at the end of a line or a word where there is one."""
    while text.strip():
        end = min(len(text), max_chars)
        while (over := length(text[:end]) - max_chars) > 0:
            end -= (over + 1) // 2
        if end < len(text):
            breaks = (text.rfind(gap, end // 2, end) + 1 for gap in "\n ")
            end = next(filter(None, breaks), end)
        if text[:end].strip():
            yield text[:end]
        text = text[end:]


def _url(page: str) -> str:
    return public_url() + page if page else ""


def _options_of(row: Row) -> list[str]:
    assert row.bot, "only a bot asks"
    return [vault.masked(row.bot, option) for option in row.options]


def _is_numbered(row: Row) -> bool:
    return any(len(option) > LABEL_CHARS for option in row.options)


def _shows_answer(post: ChatPost, row: Row) -> bool:
    """A group is not shown words that were written elsewhere."""
    if post.chat and post.chat.is_group and row.answer not in row.options:
        return bool(row.answer) and post.link.updates.filter(row=row, chat=post.chat).exists()
    return bool(row.answer)


def _question_card(post: ChatPost, row: Row) -> Message:
    if row.state != Row.State.OPEN:
        by = f" by {row.answered_by}" if row.answered_by else ""
        answer = f": {clip(row.answer, 200)}" if _shows_answer(post, row) else "."
        return Message([Part(post.text), Part(f"{row.state.capitalize()}{by}{answer}")])
    if row.kind == Row.Kind.SECRET_REQUEST:
        return Message([Part(post.text)], _url(post.page))
    buttons = [
        Button(
            f"{place + 1}. {option[: LABEL_CHARS - 4]}" if _is_numbered(row) else option,
            f"{post.token}:{place}",
        )
        for place, option in enumerate(_options_of(row))
    ]
    return Message([Part(post.text)], buttons=buttons)


def _approval_card(post: ChatPost, approval: Approval) -> Message:
    bot, url = approval.bot, _url(post.page)
    if approval.revision != post.revision:
        # Changed in place, it could be allowed by a finger that was already on its way.
        return Message([Part(f"This {approval.tool} call was edited, so this card is void.")], url)
    parts = [Part(f"{post.text}{bot} wants to use {approval.tool}.")]
    call = list(_parts_of(approval))
    unshown = _why_not_shown(approval, [*parts, *call], SERVICES[post.link.kind].max_chars)
    parts += [] if unshown else call
    if approval.state != Approval.State.PENDING:
        by = f" by {clip(' and '.join(approval.usernames), 300)}" if approval.usernames else ""
        job = ", with the rest of this job" if approval.decision == Approval.Choice.JOB else ""
        return Message([*parts, Part(f"{approval.state.capitalize()}{by}{job}.")])
    parked = ParkedCall(approval)
    is_group = bool(post.chat and post.chat.is_group)
    may_settle = is_group or bool(post.user and access.may(post.user, bot, Role.APPROVER))
    notes = [unshown, *_notes_on(parked), "" if may_settle else "It waits for an approver."]
    if note := " ".join(filter(None, notes)):
        parts.append(Part(next(split(note, STATE_CHARS))))
    if unshown or not may_settle:
        return Message(parts, url)
    offered = {"allow": not parked.obstacle, "deny": True, "job": parked.offers_job}
    buttons = [Button(CHOICES[one], f"{post.token}:{one}") for one in CHOICES if offered[one]]
    return Message(parts, url, buttons)


def _parts_of(approval: Approval) -> Iterator[Part]:
    facts = [fact for fact in approval.facts.items() if fact[0] != "outside"]
    extras = {"It acts on": approval.call.element, "Its reason": approval.reason}
    shown = [*approval.arguments.items(), *facts, *(one for one in extras.items() if one[1])]
    for name, value in shown:
        # A model chooses the names, and must not be able to pass one off as the card's own words.
        yield Part(f"{name if name.isidentifier() or name in extras else json.dumps(name)}:")
        yield Part(_as_text(value), exact=True)


def _as_text(value: Any) -> str:
    is_plain = isinstance(value, str) and value.strip()
    return str(value) if is_plain else json.dumps(value, ensure_ascii=False)


def _why_not_shown(approval: Approval, parts: list[Part], max_chars: int) -> str:
    text = "\n".join(part.text for part in parts)
    if length(text) > max_chars - STATE_CHARS or len(parts) > MAX_PARTS:
        why = "is too long to show here"
    elif storable(text) != text or any(map(is_hidden, set(text))):
        why = "holds hidden characters"
    elif vault.masked(approval.bot, text) != text:
        why = "holds a secret"
    elif approval.picture and not approval.call.element:
        why = "is aimed at a spot on the screen"
    else:
        return ""
    return f"The call {why}, so read and settle it in the console."


def _notes_on(parked: ParkedCall) -> Iterator[str]:
    approval = parked.approval
    if parked.approvers > 1:
        yield f"{parked.approvers} people must allow it."
        if approval.usernames:
            yield f"So far: {', '.join(approval.usernames)}."
        yield parked.shortfall
    if parked.obstacle:
        yield f"It cannot run: {parked.obstacle}"
    if parked.offers_job:
        yield "Allow this job also lets the rest of this turn work inside its computer unasked."

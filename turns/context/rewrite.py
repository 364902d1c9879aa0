"""Rewrite a context that has grown too long: a summary, and what the turn cannot do without."""

import json
import logging
from collections.abc import Iterator, Sequence

from django.conf import settings

from policy.plumbing.waiting import Check
from turns.base import prompts
from turns.base.text import clip
from turns.context import artifacts, compaction, dropped, people, transcript
from turns.context.limits import MAX_RESULT_CHARS, Limits
from turns.context.transcript import Kind, chars_of
from turns.llm.ask import ask, helper_for
from turns.llm.errors import ModelError
from turns.llm.reply import Stop
from turns.llm.request import Request
from turns.models import Approval, Bot, Call, Entry, Row, Turn

logger = logging.getLogger(__name__)

SUMMARY_CHARS = 10_000
SUMMARISED_CHARS = 200_000
DIGEST_LINE_CHARS = 200
# Less than this leaves no room for a message's start and end, beside the name of its artifact.
MIN_PREVIEW_CHARS = 600


def rewritten(
    turn: Turn,
    entries: Sequence[Entry],
    briefings: Sequence[Entry],
    limits: Limits,
    check: Check,
    *,
    keep_rounds: bool = True,
    unread_fits: bool = True,
) -> list[Entry]:
    """Without `unread_fits`, the provider has refused the unread messages as too long."""
    read, unread = compaction.split_unread(entries)
    least = limits.kept_chars // 2
    spare = limits.room_chars - chars_of(briefings) - least
    if not unread_fits:
        spare = min(spare, max(chars_of(unread) // 2, 2 * MIN_PREVIEW_CHARS))
    fitted = _fitted(turn.bot, unread, spare)
    if not read:
        return [*briefings, *fitted]

    text = transcript.as_text([*read, *unread])
    artifact = artifacts.store(turn.bot, text.encode())
    dropped.keep(turn.bot, entries)
    summary = clip(_summarise(turn, text, check) or _digest(read), SUMMARY_CHARS)
    head = [prompts.render("rewritten", artifact=artifact.id, summary=summary), *_standing(turn)]
    budget = max(limits.kept_chars - chars_of(fitted), least) if keep_rounds else least
    spare += least - budget - chars_of(fitted)
    kept = compaction.compact(
        read, head, turn.pk, budget, spare_chars=spare, keep_rounds=keep_rounds
    )
    return [*kept[:1], *briefings, *kept[1:], *fitted]


def _fitted(bot: Bot, unread: list[Entry], chars: int) -> list[Entry]:
    """A message that the model has not read is never cut. If it cannot fit, it is stored whole."""
    if not unread or chars_of(unread) <= chars:
        return unread

    def set_aside(entry: Entry, text: str, room: int) -> Entry:
        room = min(max(room, MIN_PREVIEW_CHARS), MAX_RESULT_CHARS)
        preview = artifacts.set_aside(bot, text, room, "message")[1]
        cue = "[server] A message is too long for your context."
        return Entry.saying(entry.kind, f"{cue} {preview}", entry.turn_id)

    share = compaction.fair_share([entry.chars for entry in unread], chars)
    if share < MIN_PREVIEW_CHARS:
        return [set_aside(unread[-1], "\n\n".join(one.parts[0]["text"] for one in unread), chars)]
    fitted = list(unread)
    for index in sorted(range(len(unread)), key=lambda index: -unread[index].chars):
        if chars_of(fitted) > chars and unread[index].chars > share:
            fitted[index] = set_aside(unread[index], unread[index].parts[0]["text"], share)
    return fitted


def fresh_start(turn: Turn, entries: Sequence[Entry]) -> list[Entry]:
    """There is no summary, since one could carry along whatever the model objected to."""
    artifact = artifacts.store(turn.bot, transcript.as_text(entries).encode())
    dropped.keep(turn.bot, entries)
    return [Entry.saying(Kind.REMARK, prompts.render("fresh_start", artifact=artifact.id))]


def _summarise(turn: Turn, text: str, check: Check) -> str:
    if not (model := helper_for(turn, settings.HELPER_MODEL)):
        return ""
    system = prompts.render("summary")
    limits = Limits.of(model, system)
    log = f"<log>\n{clip(text, min(SUMMARISED_CHARS, limits.room_chars * 9 // 10))}\n</log>"
    request = Request.asking(log, system=system, max_tokens=limits.reply_tokens)
    try:
        reply = ask(model, request, turn.bot.owner_id, turn, check, attempts=1)
    except ModelError as error:
        logger.warning("The summary failed, so a digest stands in: %s", error)
        return ""
    return "" if reply.stop == Stop.REFUSED else reply.text.strip()


def _digest(entries: Sequence[Entry]) -> str:
    lines = [clip(transcript.as_text([entry]), DIGEST_LINE_CHARS) for entry in entries[1:]]
    # The first entry is the previous summary, if there was one.
    first = clip(transcript.as_text(entries[:1]), SUMMARY_CHARS // 3)
    return "\n".join(["No summary could be made. These are the steps, in brief:", first, *lines])


def _standing(turn: Turn) -> Iterator[str]:
    """What a summary must not be trusted to keep."""
    notes = turn.calls.filter(tool="save_note", state=Call.State.DONE).order_by("created_at")
    if texts := [json.loads(note)["text"] for note in notes.values_list("input", flat=True)]:
        yield "\n- ".join(["Your notes from this turn:", *dict.fromkeys(texts)])
    if turn.parent_id:
        return
    questions = turn.bot.rows.filter(kind=Row.Kind.QUESTION).order_by("created_at")
    if question := questions.last():
        answer = "It got no answer."
        if question.answer:
            words = people.words_of(question.answered_by, turn.bot, question.answer)
            answer = f"{people.named(question.answered_by, turn.bot)} answered:{words}"
        yield f"Your last question: {question.text}\n{answer}"
    children = turn.bot.turns.unfinished().exclude(parent=None)
    awaited = [f"the report of task {child.pk} ({child.kind})" for child in children]
    approvals = Approval.objects.pending().filter(bot=turn.bot).select_related("call")
    awaited += [f"the approval of a task's {approval.tool} call" for approval in approvals]
    if awaited:
        yield "\n- ".join(["Still awaited:", *awaited])

"""Rewrite a context that has grown too long: a summary, and what the turn cannot do without."""

import json
import logging
from collections.abc import Iterator, Sequence

from django.conf import settings

from policy.plumbing.waiting import Check
from turns.base import prompts
from turns.base.text import clip
from turns.context import artifacts, compaction, transcript
from turns.context.transcript import Item, Kind
from turns.llm.ask import ask
from turns.llm.errors import ModelError
from turns.models import Approval, Call, Row, Turn

logger = logging.getLogger(__name__)

# The model's thinking counts too.
SUMMARY_TOKENS = 16_000
SUMMARY_CHARS = 10_000
SUMMARISED_CHARS = 200_000
DIGEST_LINE_CHARS = 200


def rewritten(turn: Turn, items: Sequence[Item], check: Check, *, keep_rounds: bool) -> list[Item]:
    counted = [item for item in items if item.kind != Kind.BRIEFING]
    text = transcript.as_text(counted)
    artifact = artifacts.store(turn.bot, text.encode())
    summary = clip(_summarise(turn, text, check) or _digest(counted), SUMMARY_CHARS)
    head = [prompts.render("rewritten", artifact=artifact.id, summary=summary), *_standing(turn)]
    return compaction.compact(items, head, turn.pk, keep_rounds=keep_rounds)


def fresh_start(turn: Turn, items: Sequence[Item]) -> list[Item]:
    """There is no summary, since one could carry along whatever the model objected to."""
    artifact = artifacts.store(turn.bot, transcript.as_text(items).encode())
    return [Item.saying(Kind.REMARK, prompts.render("fresh_start", artifact=artifact.id))]


def _summarise(turn: Turn, text: str, check: Check) -> str:
    request = {
        "model": settings.HELPER_MODEL,
        "max_tokens": SUMMARY_TOKENS,
        "system": prompts.render("summary"),
        "messages": [{"role": "user", "content": f"<log>\n{clip(text, SUMMARISED_CHARS)}\n</log>"}],
    }
    try:
        reply = ask(request, turn.bot.owner_id, turn, check, attempts=1)
    except ModelError as error:
        logger.warning("The summary failed, so a digest stands in: %s", error)
        return ""
    return "" if reply.stop_reason == "refusal" else reply.text.strip()


def _digest(items: Sequence[Item]) -> str:
    lines = [clip(transcript.as_text([item]), DIGEST_LINE_CHARS) for item in items[1:]]
    # The first entry is the previous summary, if there was one.
    first = clip(transcript.as_text(items[:1]), SUMMARY_CHARS // 3)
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
        answer = question.answer or "(no answer)"
        yield f"Your last question to the owner: {question.text}\nTheir answer: {answer}"
    children = turn.bot.turns.unfinished().exclude(parent=None)
    awaited = [f"the report of task {child.pk} ({child.kind})" for child in children]
    approvals = Approval.objects.pending().filter(bot=turn.bot).select_related("call")
    awaited += [f"the owner's approval of a task's {approval.tool} call" for approval in approvals]
    if awaited:
        yield "\n- ".join(["Still awaited:", *awaited])

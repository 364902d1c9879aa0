"""Tools that work on the turn itself: pausing, notes and artifacts."""

from pydantic import Field

from policy.catalog import Category
from policy.plumbing.waiting import pause
from turns.base.errors import CallFailed
from turns.calls.tool import Arguments, LiveCall, Recovery, Result, Words, failure, tool
from turns.context import artifacts
from turns.context.limits import MAX_RESULT_CHARS, result_chars_for
from turns.models import Artifact

# A page leaves this much room for its heading, so that it does not become an artifact itself.
HEADING_CHARS = 500
AROUND_HIT_CHARS = 120


class WaitArguments(Arguments):
    """Pause for up to 10000 ms."""

    ms: int = Field(ge=0, le=10_000)


@tool(category=Category.CONTEXT, after_crash=Recovery.REPEAT)
def wait(call: LiveCall, args: WaitArguments) -> Result:
    pause(args.ms / 1000, call.check)
    return Result(f"Waited {args.ms} ms.")


class SaveNote(Arguments):
    """Keep a note for this turn, through rewrites of your context."""

    text: Words = Field(max_length=8000)


@tool(category=Category.MEMORY, after_crash=Recovery.NO_EFFECT)
def save_note(call: LiveCall, args: SaveNote) -> Result:
    # The record of this call is the note: a rewrite reads it from there.
    return Result("Noted.")


def _find(call: LiveCall, artifact_id: str) -> Artifact:
    if artifact := call.bot.artifacts.filter(pk=artifact_id.strip()).first():
        return artifact
    raise CallFailed(f"You have no artifact {artifact_id}. It may have expired.")


def _page_chars(call: LiveCall) -> int:
    return result_chars_for(call.bot) - HEADING_CHARS


def _text_of(artifact: Artifact) -> str:
    try:
        return artifacts.content_of(artifact).decode(errors="ignore")
    except FileNotFoundError:
        raise CallFailed(f"The file of {artifact.id} is no longer on the server.") from None


class ReadArtifact(Arguments):
    """Read an artifact from character `start`, or see a stored picture."""

    id: Words = Field(max_length=100)
    start: int = Field(0, ge=0)
    length: int = Field(MAX_RESULT_CHARS, ge=1)


@tool(category=Category.CONTEXT, after_crash=Recovery.REPEAT)
def read_artifact(call: LiveCall, args: ReadArtifact) -> Result:
    artifact = _find(call, args.id)
    if artifact.is_picture:
        return Result("", picture=artifact)
    text = _text_of(artifact)
    if args.start >= len(text):
        return failure(f"{artifact.id} has only {len(text)} characters.")
    end = min(args.start + min(args.length, _page_chars(call)), len(text))
    return Result(f"Characters {args.start} to {end} of {len(text)}:\n{text[args.start : end]}")


class GrepArtifact(Arguments):
    """Find literal, case-sensitive text in an artifact, with offsets."""

    id: Words = Field(max_length=100)
    text: str = Field(min_length=1, max_length=2000)


@tool(category=Category.CONTEXT, after_crash=Recovery.REPEAT)
def grep_artifact(call: LiveCall, args: GrepArtifact) -> Result:
    artifact = _find(call, args.id)
    if artifact.is_picture:
        return failure(f"{artifact.id} is a picture. Use read_artifact to see it.")
    text = _text_of(artifact)
    answer = f"Hits in {artifact.id}: {text.count(args.text)}."
    line, counted, at = 1, 0, text.find(args.text)
    while at >= 0:
        line, counted, end = line + text.count("\n", counted, at), at, at + len(args.text)
        before = text[max(at - AROUND_HIT_CHARS, 0) : at].rpartition("\n")[2]
        after = text[end : end + AROUND_HIT_CHARS].partition("\n")[0]
        hit = f"\nline {line}, offset {at}: {before}{args.text}{after}"
        if len(answer) + len(hit) > _page_chars(call):
            return Result(f"{answer}\nThe rest do not fit. Search for something more exact.")
        answer, at = answer + hit, text.find(args.text, end)
    return Result(answer)

"""The only ways that a bot's words reach its owner."""

from typing import Annotated

from django.core.exceptions import ValidationError
from pydantic import Field

from policy.catalog import Category
from turns.actions import attachments
from turns.actions.channels import wake_addressed
from turns.actions.thread import add_row
from turns.base.errors import CallFailed
from turns.calls.tool import Arguments, Change, LiveCall, Recovery, Result, Wait, Words, tool
from turns.models import Row
from turns.models.secrets import SECRET_NAME
from turns.secrets import vault

MAX_ROWS = 8
Bubble = Annotated[Words, Field(max_length=3200)]


def _require_room(call: LiveCall, kind: str, plural: str) -> None:
    if call.turn.rows.filter(kind=kind).count() >= MAX_ROWS:
        raise CallFailed(f"This was not sent: a turn can send at most {MAX_ROWS} {plural}.")


class SendToUser(Arguments):
    """Send your owner a Markdown message of up to 3200 characters."""

    text: Bubble
    files: list[Words] = Field([], max_length=attachments.MAX_FILES)
    """Paths to attach."""


@tool(
    category=Category.TALK,
    parent_only=True,
    after_crash=Recovery.REPEAT,
    wakes=lambda args: bool(args.files),
)
def send_to_user(call: LiveCall, args: SendToUser) -> Change:
    if args.files:  # Or each refused message would store its files for an hour.
        _require_room(call, Row.Kind.MESSAGE, "messages")
    files = attachments.fetch(call.bot, args.files, call.check)

    def send() -> Result:
        _require_room(call, Row.Kind.MESSAGE, "messages")
        wake_addressed(add_row(call.turn, Row.Kind.MESSAGE, args.text, files))
        return Result("Sent.")

    return send


class Notify(Arguments):
    """Send a short notice that reaches your owner while away."""

    text: Bubble


@tool(category=Category.TALK, parent_only=True, after_crash=Recovery.ATOMIC)
def notify(call: LiveCall, args: Notify) -> Result:
    _require_room(call, Row.Kind.NOTICE, "notices")
    add_row(call.turn, Row.Kind.NOTICE, args.text)
    return Result("Sent.")


class AskUser(Arguments):
    """Ask your owner and wait, when a wrong guess would be costly. Options become buttons."""

    question: Bubble
    options: list[Annotated[Words, Field(max_length=200)]] = Field([], max_length=12)


@tool(category=Category.TALK, parent_only=True, after_crash=Recovery.ATOMIC)
def ask_user(call: LiveCall, args: AskUser) -> Wait:
    add_row(call.turn, Row.Kind.QUESTION, args.question, call=call.record, options=args.options)
    return Wait()


class SecretRequest(Arguments):
    """Have your owner put a password or key in your vault, under a NAME_LIKE_THIS, and wait."""

    name: str = Field(pattern=f"^{SECRET_NAME}$")
    reason: Bubble
    hosts: list[Words] = Field([], max_length=vault.MAX_PLACES)
    """For a token that commands send in HTTP headers: the only hosts to get it."""


@tool(category=Category.TALK, parent_only=True, after_crash=Recovery.ATOMIC)
def secret_request(call: LiveCall, args: SecretRequest) -> Wait:
    try:
        vault.clean_hosts(args.hosts)
    except ValidationError as error:
        raise CallFailed(f"Invalid arguments. hosts: {error.messages[0]}") from None
    add_row(
        call.turn, Row.Kind.SECRET_REQUEST, args.reason, call=call.record, secret_name=args.name
    )
    return Wait()

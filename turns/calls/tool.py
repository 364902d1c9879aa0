"""What a tool is: its arguments, and one function."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import Annotated, Any, ClassVar, TypeVar

import pydantic

from guests.desktop.elements import Mask, Sighting
from guests.models import Guest
from policy import catalog
from policy.catalog import Category
from policy.plumbing.waiting import Check
from turns.base.errors import CallFailed
from turns.base.text import clip, to_json
from turns.calls import shapes
from turns.calls.schemas import portable
from turns.llm.ask import ask
from turns.llm.providers import Model
from turns.llm.reply import Reply
from turns.llm.request import Request
from turns.models import Artifact, Bot, Call, Turn
from turns.secrets import vault
from turns.secrets.masking import mask


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it must not be blank")
    return text


Words = Annotated[str, pydantic.AfterValidator(_not_blank)]


class Arguments(pydantic.BaseModel):
    """A subclass's docstring is the tool's description, and a field's describes that argument.

    Every request carries them, so keep them short. Limits and defaults are checked, but not sent.
    """

    model_config = pydantic.ConfigDict(extra="forbid", use_attribute_docstrings=True)
    # Arguments that are only ever bytes in a file, and so may hold NUL.
    binary: ClassVar[tuple[str, ...]] = ()

    @pydantic.field_validator("*")
    @classmethod
    def _refuse_nul(cls, value: Any, info: pydantic.ValidationInfo) -> Any:
        texts = value if isinstance(value, list) else [value]
        if info.field_name not in cls.binary and any("\0" in str(text) for text in texts):
            raise ValueError("it must not hold a NUL character")
        return value


@dataclass(frozen=True)
class Result:
    text: str
    is_error: bool = False
    # Bytes in any common format, or a picture that is stored already.
    picture: bytes | Artifact | None = None
    # However long it is, the model gets all of it, and not an artifact's two ends.
    whole: bool = False
    # What the call acted on, in a page or on the desktop.
    element: str = ""

    def plus(self, line: str) -> "Result":
        return replace(self, text=f"{self.text}\n{line}")


def failure(text: str) -> Result:
    return Result(text, is_error=True)


@dataclass(frozen=True)
class Wait:
    """The result will come from the owner or a child. Until then the turn holds no worker."""

    doing: str = ""


# What a tool returns to have a write to the database commit together with its result.
Change = Callable[[], Result | Wait]


class Recovery(Enum):
    """What happens to a call whose worker died."""

    # It changes nothing, so it is never marked as started: one write stores verdict and result.
    NO_EFFECT = auto()
    # The whole tool is a change to the database, so it happened with its result or not at all.
    ATOMIC = auto()
    # It only reads, or it finds its own earlier start. A draining worker lets go of it.
    REPEAT = auto()
    REPORT_UNKNOWN = auto()


class Needs(Enum):
    NOTHING = auto()
    COMPUTER = auto()
    DESKTOP = auto()


@dataclass
class LiveCall:
    """A call that is being run, and what its tool may use."""

    record: Call
    check: Check
    # Another worker started it, and died or let it go.
    recovered: bool = False
    used_secrets: list[tuple[str, str]] = field(default_factory=list)
    # What it was judged by besides its arguments.
    facts: dict[str, Any] = field(default_factory=dict)
    # The elements that the owner was shown. It may act on no others.
    approved: Sighting | None = None

    @property
    def turn(self) -> Turn:
        return self.record.turn

    @property
    def bot(self) -> Bot:
        return self.turn.bot

    @property
    def guest(self) -> Guest:
        return self.bot.guest

    def secret(self, name: str, origin: str | None = None) -> str:
        value = vault.reveal(self.bot, name, origin)
        self.used_secrets.append((name, value))
        return value

    def masker(self) -> Mask:
        """For text that is cut before the result is masked, which could split a secret."""
        secrets = [*self.used_secrets, *vault.values_to_mask(self.bot)]
        return lambda text: mask(text, secrets)

    def ask_model(self, model: Model, request: Request) -> Reply:
        return ask(model, request, self.bot.owner_id, self.turn, self.check)


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: dict[str, Any]
    category: Category
    # Turns the model's arguments into what `run` takes, or raises CallFailed.
    parse: Callable[[dict[str, Any]], Any]
    run: Callable[[LiveCall, Any], Result | Wait | Change]
    after_crash: Recovery
    asks: bool = False
    needs: Needs = Needs.NOTHING
    # For a tool that needs no computer in general: whether these arguments do.
    wakes: Callable[[Any], bool] = lambda _: False
    parent_only: bool = False
    # It runs on in the guest by itself, so a task can wait for it when a person writes.
    can_go_to_background: bool = False
    connector: str = ""
    # What the owner sees while it runs. Tools that are over at once say nothing.
    doing: Callable[[Any], str] = lambda _: ""
    # What rules can match besides the arguments. It must change nothing.
    facts: Callable[[LiveCall, Any], dict[str, Any]] = lambda *_: {}
    # For a tool that can change the computer: whether these arguments only look at it.
    only_looks: Callable[[Any], bool] = lambda _: False
    # Records what the call would act on, when it has to wait for approval.
    sight: Callable[[LiveCall, Any], Sighting | None] = lambda *_: None
    # Arguments that are a file's content.
    binary: tuple[str, ...] = ()

    @cached_property
    def definition(self) -> dict[str, Any]:
        # A built-in tool's description names the limits that matter, more briefly than hints do.
        schema = portable(self.schema, hints=bool(self.connector))
        return {"name": self.name, "description": self.description, "input_schema": schema}

    @property
    def takes_reason(self) -> bool:
        return self.asks and not self.connector

    def mend(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Return the arguments in the schema's shapes, where their meaning is plain."""
        json_text = self.binary
        if self.connector:  # A server that wants JSON as text can say so only in words.
            json_text = tuple(
                name
                for name, part in self._shapes["properties"].items()
                if part.get("type") == "string" and isinstance(arguments.get(name), dict)
            )
        return shapes.mend(arguments, self._shapes, json_text)

    @cached_property
    def _shapes(self) -> dict[str, Any]:
        # To a connector null may mean "clear this". To a built-in tool it means "left out".
        return portable(self.schema, nulls=bool(self.connector))

    def changes_computer(self, arguments: Any) -> bool:
        is_on_computer = self.needs != Needs.NOTHING and not self.connector
        return is_on_computer and self.asks and not self.only_looks(arguments)

    def needs_computer(self, arguments: Any) -> bool:
        return self.needs != Needs.NOTHING or self.wakes(arguments)


BUILT_IN: dict[str, Tool] = {}
Function = TypeVar("Function", bound=Callable[..., Result | Wait | Change])


def tool(
    *, category: Category, after_crash: Recovery, name: str = "", asks: bool = False, **more: Any
) -> Callable[[Function], Function]:
    """Declare `function(call, args)` a tool. `more` holds further fields of `Tool`."""

    def declare(function: Function) -> Function:
        model: type[Arguments] = inspect.get_annotations(function)["args"]
        description = " ".join((model.__doc__ or "").split())
        if asks:
            # The system prompt says once what it is for.
            model = pydantic.create_model(model.__name__, __base__=model, reason=(str | None, None))
        declared = Tool(
            name=name or function.__name__,
            description=description,
            schema=model.model_json_schema(),
            category=category,
            parse=lambda arguments: _validate(model, arguments),
            run=function,
            after_crash=after_crash,
            asks=asks,
            binary=model.binary,
            **more,
        )
        BUILT_IN[declared.name] = declared
        catalog.register(declared.name, category=category, asks=asks, arguments=model.model_fields)
        return function

    return declare


def _validate(model: type[Arguments], arguments: dict[str, Any]) -> Arguments:
    try:
        # Strictly, so that a rule matches the very value that the tool gets.
        given = {name: value for name, value in arguments.items() if value is not None}
        return model.model_validate_json(to_json(given), strict=True)
    except pydantic.ValidationError as error:
        faults = [
            f"{'.'.join(map(str, fault['loc'])) or 'arguments'}: {fault['msg']}"
            for fault in error.errors()
        ]
        raise CallFailed(clip(f"Invalid arguments. {'; '.join(faults)}", 2000)) from None

"""What a chat service does for Botsite. Each module of `services/` has one subclass."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import IO, ClassVar, NamedTuple, Protocol

import httpx2

from turns.base.text import clip, storable

MB = 2**20
CALL_SECONDS = 20
FILE_SECONDS = 120
COMMAND = re.compile(r"(?is)/(start|stop|(?:help|here|link|unlink)$)(\s.*)?")


class ServiceError(Exception):
    """Its text is a sentence for a person, and holds no token."""

    def __init__(self, text: str) -> None:
        super().__init__(clip(storable(text), 400))


class Unavailable(ServiceError):
    """The service is down or out of reach. Try again."""


class Throttled(Unavailable):
    def __init__(self, text: str, seconds: float) -> None:
        super().__init__(text)
        self.seconds = min(max(seconds, 1), 86_400)


class Unusable(ServiceError):
    """The token is revoked, or another program reads with it. The bot's owner must mend that."""


class Blocked(ServiceError):
    """The bot may not write to this chat."""


class Refused(ServiceError):
    """This one request will never work."""


class Identity(NamedTuple):
    account: str
    handle: str


@dataclass
class RemoteFile:
    name: str
    size: int
    # What the service needs to fetch it.
    reference: str


@dataclass
class Update:
    """A message to the bot, or a press of one of its buttons."""

    key: str
    person: str
    name: str
    address: str
    is_direct: bool
    title: str = ""
    thread: str = ""
    message_id: str = ""
    written_at: float = 0
    # Without the bot's mention. A command is spelt `/name`.
    text: str = ""
    files: list[RemoteFile] = field(default_factory=list)
    replies_to: str = ""
    # The button's data, and what the service needs to answer the press.
    button: str = ""
    press: str = ""

    @property
    def command(self) -> tuple[str, str] | None:
        """Its name and argument. Any other text with a slash, such as a path, is a message."""
        found = COMMAND.fullmatch(self.text)
        return (found[1].lower(), (found[2] or "").strip()) if found else None

    @property
    def is_message(self) -> bool:
        return not (self.press or self.command)


class Part(NamedTuple):
    """Text to show as it is, with no markup, mention or preview. `exact` asks for a code block."""

    text: str
    exact: bool = False


class Button(NamedTuple):
    label: str
    data: str


@dataclass
class Message:
    parts: Sequence[Part]
    # An address in the console.
    url: str = ""
    buttons: Sequence[Button] = ()


class Inlet(Protocol):
    """What a reader hands its updates to."""

    async def store(self, updates: Sequence[Update]) -> None:
        """Once this returns they cannot be lost, so confirm them only then. Repeats are fine."""

    async def connected(self, warning: str = "") -> None:
        """Say that all that was written so far has been stored, and that the rest will be."""

    async def missed(self) -> tuple[datetime, list[str]]:
        """Return since when messages may have been missed, and the linked groups."""


class Service(ABC):
    """Every method may raise a ServiceError. Only `read` runs on the shared event loop."""

    kind: ClassVar[str]
    label: ClassVar[str]
    # For each token that the owner gives, its label and its pattern.
    token_fields: ClassVar[dict[str, tuple[str, str]]]
    steps: ClassVar[Sequence[str]]
    # What a person types before a command's name.
    command_prefix: ClassVar[str] = "/"
    # Of a message's parts together, in UTF-16 units.
    max_chars: ClassVar[int]
    max_download_bytes: ClassVar[int]
    max_upload_bytes: ClassVar[int]
    # The time between posts to a chat, and how long the sign of work lasts.
    direct_seconds: ClassVar[float] = 1
    group_seconds: ClassVar[float] = 1
    working_seconds: ClassVar[float] = float("inf")

    def __init__(self, tokens: dict[str, str], identity: Identity | None = None) -> None:
        self.tokens = tokens
        self.account, self.handle = identity or ("", "")

    @classmethod
    def manifest(cls, bot_name: str) -> str:
        """What the owner pastes into the service to make the account, if anything."""
        return ""

    @classmethod
    def url_of(cls, identity: Identity, code: str = "") -> str:
        """A link that opens a chat with the bot, and pairs if the service can carry a code."""
        return ""

    @abstractmethod
    def identify(self) -> Identity:
        """Try the tokens, and say whose they are."""

    @abstractmethod
    async def read(self, inlet: Inlet) -> None:
        """Hand over what is addressed to the bot, until this is cancelled or fails."""

    @abstractmethod
    def send(self, address: str, thread: str, message: Message) -> str:
        """Return the message's id."""

    @abstractmethod
    def edit(self, address: str, message_id: str, message: Message) -> None: ...

    @abstractmethod
    def upload(self, address: str, thread: str, name: str, file: IO[bytes]) -> None: ...

    @abstractmethod
    def download(self, file: RemoteFile, into: IO[bytes]) -> None: ...

    @abstractmethod
    def show_working(self, address: str, thread: str, message_id: str, *, is_on: bool) -> None: ...

    @abstractmethod
    def answer_press(self, update: Update, text: str, *, is_refusal: bool) -> None:
        """Tell only the one who pressed."""

    def copy(self, response: httpx2.Response, into: IO[bytes]) -> None:
        """Write a download out, whatever size it was said to have."""
        if response.is_server_error or response.status_code == httpx2.codes.TOO_MANY_REQUESTS:
            raise Unavailable(f"{self.label} answered {response.status_code} for a file.")
        if not response.is_success:
            raise Refused(f"{self.label} answered {response.status_code} for it.")
        for chunk in response.iter_bytes():
            if into.tell() + len(chunk) > self.max_download_bytes:
                raise self.too_large()
            into.write(chunk)

    def too_large(self) -> Refused:
        return Refused(f"A file from {self.label} has at most {self.max_download_bytes // MB} MB.")

    def unreachable(self, error: Exception) -> Unavailable:
        # The error's own text may quote an address that holds the token.
        return Unavailable(f"{self.label} could not be reached ({type(error).__name__}).")


def length(text: str) -> int:
    """In UTF-16 units, which is how the services count."""
    return len(text.encode("utf-16-le", errors="replace")) // 2

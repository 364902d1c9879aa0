"""Questions to programs over AT-SPI.

The usual client library waits for each answer before it asks again. Here a batch of questions
goes out at once, and all of them share one deadline.
"""

import functools
import time
from collections.abc import Iterable
from typing import Any

import dbus
from dbus.lowlevel import ErrorMessage, MethodCallMessage

from .protocol import Refusal
from .windows import Window

# A program's name on the bus, and an object's path in that program.
Ref = tuple[str, str]
# An interface, a method, a signature and arguments.
Question = tuple[str, str, str, tuple[Any, ...]]

ACCESSIBLE = "org.a11y.atspi.Accessible"
COMPONENT = "org.a11y.atspi.Component"
ROOT_PATH = "/org/a11y/atspi/accessible/root"
NULL_PATH = "/org/a11y/atspi/null"
SCREEN_COORDINATES = 0

CHILDREN: Question = ACCESSIBLE, "GetChildren", "", ()
STATE: Question = ACCESSIBLE, "GetState", "", ()
ROLE: Question = ACCESSIBLE, "GetRoleName", "", ()
RELATIONS: Question = ACCESSIBLE, "GetRelationSet", "", ()
ATTRIBUTES: Question = ACCESSIBLE, "GetAttributes", "", ()
INDEX: Question = ACCESSIBLE, "GetIndexInParent", "", ()
EXTENTS: Question = COMPONENT, "GetExtents", "u", (SCREEN_COORDINATES,)
TEXT: Question = "org.a11y.atspi.Text", "GetText", "ii", (0, -1)
ADDRESS: Question = "org.a11y.atspi.Hyperlink", "GetURI", "i", (0,)

ANSWER_SECONDS = 5
# The bus limits how many answers a client may await.
BATCH = 500


def attribute(name: str) -> Question:
    return "org.freedesktop.DBus.Properties", "Get", "ss", (ACCESSIBLE, name)


def child(index: int) -> Question:
    return ACCESSIBLE, "GetChildAtIndex", "i", (index,)


def at_point(x: int, y: int) -> Question:
    return COMPONENT, "GetAccessibleAtPoint", "iiu", (x, y, SCREEN_COORDINATES)


def with_states(*bits: int, count: int = 0) -> Question:
    """The descendants that have all these states, in order: the first `count`, or all."""
    every = 1
    states = [sum(1 << bit for bit in bits), 0]
    rule: tuple[object, ...] = (states, every, {}, every, [0, 0, 0, 0], every, [], every, False)
    return (
        "org.a11y.atspi.Collection",
        "GetMatches",
        "(aiia{ss}iaiiasib)uib",
        (rule, 1, count, True),
    )


class NoAnswer(Exception):
    """The deadline passed."""


@functools.cache
def connection() -> Any:
    address = dbus.SessionBus().call_blocking(
        "org.a11y.Bus", "/org/a11y/bus", "org.a11y.Bus", "GetAddress", "", (), ANSWER_SECONDS
    )
    return dbus.bus.BusConnection(address)


def ask(questions: Iterable[tuple[Ref, Question]], deadline: float) -> list[Any]:
    """The answers, in order. An object that is gone, or lacks the interface, answers None."""
    waiting, replies = list(questions), []  # type: ignore[var-annotated]
    for start in range(0, len(waiting), BATCH):
        pending = []
        for (program, path), (interface, method, signature, arguments) in waiting[start:][:BATCH]:
            message = MethodCallMessage(program, path, interface, method)
            message.append(*arguments, signature=signature)
            seconds = max(deadline - time.monotonic(), 0.001)
            pending.append(
                connection().send_message_with_reply(message, replies.append, seconds, False)
            )
        for call in pending:
            call.block()
            if time.monotonic() >= deadline:
                raise NoAnswer
    return [None if isinstance(r, ErrorMessage) else r.get_args_list()[0] for r in replies]


def ask_each(refs: Iterable[Ref], question: Question, deadline: float) -> list[Any]:
    return ask(((ref, question) for ref in refs), deadline)


def ask_one(ref: Ref, question: Question, deadline: float) -> Any:
    return ask([(ref, question)], deadline)[0]


def lineage(ref: Ref | None, deadline: float) -> list[Ref]:
    """An object, its parent, and so on up to its window."""
    line: list[Ref] = []
    while ref and ref[1] not in (NULL_PATH, ROOT_PATH) and ref not in line:
        line.append(ref)
        ref = ask_one(ref, attribute("Parent"), deadline)
    return line


@functools.cache
def programs() -> dict[int, Ref]:
    """The accessible programs, by process id."""
    deadline = time.monotonic() + ANSWER_SECONDS
    roots = ask_one(("org.a11y.atspi.Registry", ROOT_PATH), CHILDREN, deadline) or []
    daemon = "org.freedesktop.DBus", "/org/freedesktop/DBus"
    pids = ask(
        ((daemon, (daemon[0], "GetConnectionUnixProcessID", "s", (name,))) for name, _ in roots),
        deadline,
    )
    return dict(zip(pids, roots, strict=True))


def hung(window: Window) -> Refusal:
    return Refusal(
        f'"{window.title}" is not responding: it is hung, or busy with a very large document. '
        "Wait and try again, switch to another window, or end the program from the shell."
    )


def require_answer(window: Window | None) -> None:
    """Input sent to a hung program would take effect at some later moment, unseen."""
    if window and (program := programs().get(window.pid)):
        try:
            ask_one(program, ROLE, time.monotonic() + ANSWER_SECONDS)
        except NoAnswer:
            raise hung(window) from None

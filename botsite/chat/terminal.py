"""Read a person's lines, from a keyboard or from a pipe."""

import asyncio
import sys

from prompt_toolkit import PromptSession
from prompt_toolkit.filters import Condition
from prompt_toolkit.history import DummyHistory
from prompt_toolkit.patch_stdout import patch_stdout

from botsite.chat.client import Client, Json, Refused
from botsite.chat.conversation import Conversation, is_secret
from botsite.chat.display import plain


async def chat(client: Client, name: str, mission: str | None) -> None:
    if mission is None:
        bot = _choose(await client.listed("/bots/", page_size=500), name)
    else:
        bot = await client.ask("POST", "/bots/", json={"name": name, "mission": mission})
    at_keyboard = sys.stdin.isatty() and sys.stdout.isatty()
    username = (await client.ask("GET", "/me/"))["username"]
    conversation = Conversation(client, bot, username, echoes=at_keyboard)
    conversation.display.note(f"Talking to {conversation.display.speaker}.")
    if bot["role"] != "owner":
        conversation.display.note(f"{bot['owner']} shares it with you. Your role is {bot['role']}.")
    reading = _read_keyboard(conversation) if at_keyboard else _read_pipe(conversation)
    tasks = asyncio.create_task(conversation.follow()), asyncio.create_task(reading)
    for task in (await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED))[0]:
        task.result()


def _choose(bots: list[Json], name: str) -> Json:
    named = [bot for bot in bots if not name or name.casefold() in _names_of(bot)]
    # Two owners may each have a bot of that name.
    own = [bot for bot in named if name and bot["role"] == "owner"]
    if len(own or named) == 1:
        return (own or named)[0]
    known = ", ".join(map(_title_of, bots)) or "none"
    problem = f"You have no bot named {name}." if name and not named else "Say which bot."
    raise Refused(f"{problem} Your bots: {known}. To make one: botsite chat NAME --new MISSION")


def _title_of(bot: Json) -> str:
    return str(bot["name"] if bot["role"] == "owner" else f"{bot['owner']}/{bot['name']}")


def _names_of(bot: Json) -> set[str]:
    return {bot["id"], bot["name"].casefold(), _title_of(bot).casefold()}


async def _read_keyboard(conversation: Conversation) -> None:
    # What was awaited when the line was begun. It may be settled elsewhere before the line ends.
    meant_for = conversation.awaited

    def follow_request(_: object) -> None:
        nonlocal meant_for
        if not session.default_buffer.text:
            meant_for = conversation.awaited

    session: PromptSession[str] = PromptSession(
        lambda: conversation.prompt,
        bottom_toolbar=lambda: plain(conversation.status),
        is_password=Condition(lambda: is_secret(meant_for) or is_secret(conversation.awaited)),
        history=DummyHistory(),  # A secret must not come back with the up arrow.
        refresh_interval=0.2,
    )
    session.app.before_render += follow_request
    with patch_stdout(raw=True):
        while True:
            try:
                line = await session.prompt_async()
            except KeyboardInterrupt:
                line = "/stop" if conversation.turns else "/quit"
            except EOFError:
                return
            if line.strip() == "/quit":
                return
            await conversation.submit(line, meant_for)


async def _read_pipe(conversation: Conversation) -> None:
    """Take each line only when the bot is ready for one, so that a script reads as a dialogue."""
    while True:
        while not conversation.wants_input:
            conversation.changed.clear()
            await conversation.changed.wait()
        meant_for = conversation.awaited
        line = await asyncio.to_thread(sys.stdin.readline)
        if not line or line.strip() == "/quit":
            return
        await conversation.submit(line.rstrip("\r\n"), meant_for)

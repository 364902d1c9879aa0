"""A bot and its owner's other bots."""

from pydantic import Field

from policy.catalog import Category
from turns.actions import channels, colleagues
from turns.actions.thread import MESSAGE_CHARS
from turns.base.text import quoted
from turns.calls.tool import Arguments, LiveCall, Recovery, Result, Words, failure, tool
from turns.engine import askers
from turns.tools.refusals import for_the_model

MAX_CHANNELS = 100


class SendToAgent(Arguments):
    """Write to another of your owner's bots, by name. Its answer starts a later turn. Bots share
    16 messages a request, so send no mere thanks."""

    bot: Words
    text: Words = Field(max_length=MESSAGE_CHARS)


@tool(category=Category.AGENTS, after_crash=Recovery.ATOMIC)
def send_to_agent(call: LiveCall, args: SendToAgent) -> Result:
    bot = colleagues.bot_named(call.turn, args.bot)
    if bot == call.bot:
        return failure("That is your own name. To go on with something later, use `routine`.")
    text = (
        f"The bot {call.bot.name} wrote:\n{quoted(args.text)}\n"
        "[server] If it needs an answer, use send_to_agent."
    )
    if not colleagues.wake_colleague(call.turn, bot, text):
        return failure(f"This was not sent. {colleagues.CHAIN_ENDED}")
    return Result(f"Sent to {bot.name}.")


class CreateAgent(Arguments):
    """Make another standing bot, on your daily cap, with none of your permissions or secrets.
    For one job, use task."""

    name: Words
    mission: str


@tool(category=Category.AGENTS, after_crash=Recovery.ATOMIC)
def create_agent(call: LiveCall, args: CreateAgent) -> Result:
    askers.require_none(call.turn, "make a bot")
    with for_the_model():
        bot = colleagues.make_colleague(call.bot, args.name, args.mission)
    return Result(f"{bot.name} is made. It does nothing until somebody writes to it.")


class CreateChannel(Arguments):
    """Make a thread for your owner, you and the named bots, where @name addresses one."""

    name: Words
    members: list[Words] = Field(max_length=100)


@tool(category=Category.AGENTS, after_crash=Recovery.ATOMIC)
def create_channel(call: LiveCall, args: CreateChannel) -> Result:
    askers.require_none(call.turn, "make a channel")
    if call.bot.channels.count() >= MAX_CHANNELS:
        return failure(f"You are in {MAX_CHANNELS} channels already, and can make no more.")
    members = [call.bot, *(colleagues.bot_named(call.turn, name) for name in args.members)]
    with for_the_model():
        channel = channels.create_channel(call.bot.owner, args.name, members)
    return Result(f"The channel {channel.name} is made. Your owner can now write there.")

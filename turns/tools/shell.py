"""Commands in the guest."""

from pydantic import Field

from guests import jobs, loopback
from guests.models import Provider
from policy.catalog import Category
from turns.base.errors import CallFailed
from turns.calls.results import OUTCOME_UNKNOWN
from turns.calls.tool import (
    Arguments,
    LiveCall,
    Needs,
    Recovery,
    Result,
    Wait,
    Words,
    tool,
)
from turns.engine.code_agent import start as start_code_agent
from turns.secrets import placeholders, vault


class Shell(Arguments):
    """Run a bash command on your computer, and get its output. Each starts afresh in your home,
    with no input. Put long jobs in the background."""

    command: Words = Field(max_length=100_000)
    timeout_seconds: float = Field(120, gt=0, le=jobs.MAX_SECONDS)
    """Default 120. Your turn's deadline ends it too."""
    secrets: list[str] = []
    """Names to set as environment variables."""


@tool(
    category=Category.SHELL,
    asks=True,
    needs=Needs.COMPUTER,
    # The job is named for the call, so running it again only attaches to it.
    after_crash=Recovery.REPEAT,
    can_go_to_background=True,
    doing=lambda args: f"Running {args.command}",
)
def shell(call: LiveCall, args: Shell) -> Result:
    secrets = _secrets(call, args)
    done = jobs.run(
        call.guest,
        str(call.record.pk),
        args.command,
        timeout_seconds=args.timeout_seconds,
        env=loopback.environment_for(call.guest, args.command) | secrets,
        check=call.check,
    )
    placeholders.withdraw(secrets.values())
    if done.exit_code is not None:
        ending = f"Exit code {done.exit_code}."
    elif done.timed_out:
        ending = f"The command timed out after {args.timeout_seconds:g} seconds, and was ended."
    else:
        ending = f"The command was cut off, as by a restart of the computer. {OUTCOME_UNKNOWN}"
    if done.cut:
        ending += " Its output was cut at 64 MB."
    if call.guest.provider == Provider.SANDBOX:
        ending += _about_limits(call)
    output = done.output.decode(errors="replace")
    if done.exit_code and (reason := loopback.explain_failure(call.guest, args.command, output)):
        output = f"{output.rstrip()}\n{reason}"
    return Result(f"{ending}\n{output}" if output else ending, is_error=done.exit_code is None)


def _about_limits(call: LiveCall) -> str:
    guest, started_at, text = call.guest, call.record.started_at, ""
    if guest.out_of_memory_at and started_at and guest.out_of_memory_at > started_at:
        text += " Your computer was restarted because its programs together used too much memory."
    if guest.excess_mb:
        text += f" Your files are {guest.excess_mb:,} MB over their limit"
        if guest.sent_mb:
            text += f" (those that you sent count for {guest.sent_mb:,} MB)"
        if guest.may_only_delete:
            text += ", so your home takes no writes. Delete some, and it restarts as normal."
        else:
            text += ", so your computer restarts whenever they grow. Delete some."
    return text


def _secrets(call: LiveCall, args: Shell) -> dict[str, str]:
    try:
        return {name: _secret(call, name, args.timeout_seconds) for name in args.secrets}
    except CallFailed as error:
        if call.recovered:  # The command may be running, with a secret that has gone since.
            raise CallFailed(f"{error} {OUTCOME_UNKNOWN}") from None
        raise


def _secret(call: LiveCall, name: str, timeout_seconds: float) -> str:
    secret = vault.find(call.bot, name)
    if not secret.hosts:
        return call.secret(name)
    seconds = timeout_seconds + jobs.RECONNECT_SECONDS
    placeholder = placeholders.issue(secret, str(call.record.pk), seconds, call.record)
    call.used_secrets.append((name, placeholder))
    return placeholder


class CodeAgent(Arguments):
    """Hand a goal of many small shell or Python steps to a helper, under one approval. It has 20
    rounds, and sees none of your context."""

    goal: Words = Field(max_length=32_000)


@tool(category=Category.SHELL, asks=True, needs=Needs.COMPUTER, after_crash=Recovery.ATOMIC)
def code_agent(call: LiveCall, args: CodeAgent) -> Wait:
    start_code_agent(call.record, args.goal)
    return Wait("Running the code agent")

"""Commands in the guest."""

from pydantic import Field

from guests import jobs
from guests.models import Provider
from policy.catalog import Category
from turns.base.errors import CallFailed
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
from turns.engine import children
from turns.engine.ending import OUTCOME_UNKNOWN


class Shell(Arguments):
    """Run a bash command on your computer, and get its exit code and output.

    Each command starts afresh in your home, with no terminal and no input. A process that you put
    in the background lives on, and does not hold the call up.
    """

    command: Words = Field(max_length=100_000)
    timeout_seconds: float = Field(120, gt=0, le=jobs.MAX_SECONDS)
    """After this the command and all that it started are ended. So they are when your turn's
    deadline comes, so put a longer job in the background and look at it later."""
    secrets: list[str] = []
    """Names of vault secrets, each of which is set as an environment variable."""


@tool(
    category=Category.SHELL,
    asks=True,
    needs=Needs.COMPUTER,
    # The job is named for the call, so running it again only attaches to it.
    after_crash=Recovery.REPEAT,
    doing=lambda args: f"Running {args.command}",
)
def shell(call: LiveCall, args: Shell) -> Result:
    done = jobs.run(
        call.guest,
        str(call.record.pk),
        args.command,
        timeout_seconds=args.timeout_seconds,
        env=_environment(call, args.secrets),
        check=call.check,
    )
    if done.exit_code is not None:
        ending = f"Exit code {done.exit_code}."
    elif done.timed_out:
        ending = f"The command timed out after {args.timeout_seconds:g} seconds, and was ended."
    else:
        ending = f"The command was cut off, as by a restart of the computer. {OUTCOME_UNKNOWN}"
    if done.cut:
        ending += " Its output was cut at 64 MB."
    if call.guest.provider == Provider.SANDBOX and (excess_mb := call.guest.excess_mb):
        ending += (
            f" Your files are {excess_mb:,} MB over their limit, so your computer restarts "
            "whenever they grow. Delete some."
        )
    output = done.output.decode(errors="replace")
    return Result(f"{ending}\n{output}" if output else ending, is_error=done.exit_code is None)


def _environment(call: LiveCall, names: list[str]) -> dict[str, str]:
    try:
        return {name: call.secret(name) for name in names}
    except CallFailed as error:
        if call.recovered:  # The command may be running, with a secret that has gone since.
            raise CallFailed(f"{error} {OUTCOME_UNKNOWN}") from None
        raise


class CodeAgent(Arguments):
    """Hand a goal to a helper that runs shell commands and Python for up to 20 rounds.

    You get its summary. One approval covers all of its commands, so prefer it for jobs of many
    small steps, such as cleaning up data or getting a script to work.
    """

    goal: Words = Field(max_length=32_000)
    """What to achieve, with every path and fact that it needs: it sees none of your context."""


@tool(category=Category.SHELL, asks=True, needs=Needs.COMPUTER, after_crash=Recovery.ATOMIC)
def code_agent(call: LiveCall, args: CodeAgent) -> Wait:
    children.dispatch_code(call.record, args.goal)
    return Wait("Running the code agent")

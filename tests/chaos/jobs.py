"""The counted work. A job such as `command7` has steps `command7.0`, `command7.1` and so on.

Each step is one call, whose effect leaves the step's name where the checker can count it.
"""

import re

from tests.harness.standin import call, say

ORDER = re.compile(r"<do ([a-z]+\d+)>")
STEP = re.compile(r"\b[a-z]+\d+\.\d\b")
JOURNAL_END = "END"
NOT_RUN = "the command before it is still running"

# The tools of each kind of job. Those in one string go in one reply.
KINDS = {
    "command": ["shell", "shell say"],
    "bubbles": ["say say", "notify"],
    "edit": ["edit", "say"],
    "approval": ["gated say"],
    "question": ["ask"],
    "answer": ["say"],
    "child": ["task"],
    "waited": ["wait"],
    "errand": ["shell"],
    "report": ["say"],
    "routine": ["shell", "say"],
    # A routine's run, which waits for approval while its owner goes on writing to the bot.
    "parkedrun": ["gated say"],
    # One post to the bot's hook.
    "post": ["say"],
    # These are sent from a chat app, and the second is allowed or denied there.
    "chat": ["say say"],
    "pressed": ["gated say"],
}
FROM_A_CHAT = "chat", "pressed"
SCHEDULED = "routine", "parkedrun"
# The jobs that a job leads to.
SEQUELS = {"question": ["answer"], "child": ["errand", "report"], "waited": ["errand", "report"]}


def order(job):
    return f"<do {job}>"


def kind_of(job):
    return job.rstrip("0123456789")


def sequel(job, kind):
    return kind + job.removeprefix(kind_of(job))


def with_sequels(job):
    return [job, *(sequel(job, kind) for kind in SEQUELS.get(kind_of(job), []))]


def rounds_of(job):
    """Return, for each reply, its steps and their tools."""
    numbers = iter(range(10))
    return [
        {f"{job}.{next(numbers)}": tool for tool in tools.split()} for tools in KINDS[kind_of(job)]
    ]


def steps_of(job):
    return {step: tool for steps in rounds_of(job) for step, tool in steps.items()}


def call_for(step, tool):
    errand = f"{step} {order(sequel(step.partition('.')[0], 'errand'))}"
    return {
        "shell": call("shell", command=f"echo {step} >> ledger; sleep 0.5; echo {step}"),
        # The bot's rules ask before `tee`.
        "gated": call("shell", command=f"echo {step} | tee -a ledger"),
        "edit": call("edit", path="journal", old=JOURNAL_END, new=f"{step}\n{JOURNAL_END}"),
        "say": say(step),
        "notify": call("notify", text=step),
        "ask": call("ask_user", question=step),
        "task": call("task", kind="executor", brief=errand),
        "wait": call("task", kind="executor", brief=errand, wait=True),
    }[tool]


def replies_to(accepted):
    """The bubbles that must reach the chat."""
    sent = [job for job in accepted if kind_of(job) in FROM_A_CHAT]
    return [step for job in sent for step, tool in steps_of(job).items() if tool == "say"]

"""Compare what one bot's owner was promised with what the API, the guest and the model show."""

import json
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise

from tests.chaos import jobs

LOST, REPEATED, DISORDERED, FORGOTTEN, STUCK = PROMISES = (
    "work lost",
    "effects repeated",
    "posts out of order",
    "approvals forgotten",
    "turns stuck",
)
SETTLED = {"allow": "allowed", "deny": "denied"}
# How a result says that a call may or may not have had its effect.
DOUBTS = "outcome is unknown", "may have run"
# A message moved a slow command to a task, which has its call. The calls after it are made again.
MOVED = "goes on in the background", jobs.NOT_RUN


@dataclass
class Evidence:
    accepted: list[str]
    decisions: dict[str, str]
    heard: Counter
    stuck: list[dict]
    rows: list[dict]
    turns: list[dict]
    calls: list[dict]
    approvals: list[dict]
    runs: dict[str, list[dict]]
    files: str
    # When guest hosts were killed. Their guests die with them, and so does any command.
    reboots: list[tuple[datetime, datetime]]
    # The bubbles that reached the chat app, in order.
    chat: list[str] = field(default_factory=list)


def gather(owner, reboots):
    api, path = owner.api, owner.path
    turns = api.all(f"{path}/turns/")
    files = [
        api.http.get(f"{path}/computer/files/", params={"path": name})
        for name in ("ledger", "journal")
    ]
    posted = owner.app.posted if owner.app else []
    return Evidence(
        accepted=owner.accepted,
        decisions=owner.decisions,
        heard=owner.planner.heard,
        stuck=owner.stuck,
        rows=api.all(f"{path}/thread/"),
        turns=turns,
        calls=[call for turn in turns for call in api.all(f"/turns/{turn['id']}/calls/")],
        approvals=api.all(f"/approvals/?bot={owner.id}"),
        runs={
            routine["name"]: api.all(f"/routines/{routine['id']}/runs/")
            for routine in api.all(f"/routines/?bot={owner.id}")
        },
        files="\n".join(file.raise_for_status().text for file in files if file.status_code != 404),
        reboots=reboots,
        chat=[one.text for one in posted if jobs.STEP.fullmatch(one.text)],
    )


def check(evidence):
    """Yield each broken promise, with what broke it."""
    yield from _check_turns(evidence)
    yield from _check_jobs(evidence)
    yield from _check_order(evidence)
    yield from _check_chat(evidence)
    yield from _check_approvals(evidence)
    yield from _check_steps(evidence)


def in_doubt(call):
    return call["state"] == "failed" and any(doubt in call["result"] for doubt in DOUBTS)


def _once(times, what):
    if times != 1:
        yield REPEATED if times else LOST, f"{what} {times} times"


def _check_turns(evidence):
    for unfinished in evidence.stuck:
        yield STUCK, f"the owner gave up waiting for {unfinished}"
    for turn in evidence.turns:
        if turn["stop_reason"] != "finished":
            yield STUCK, f"turn {turn['id']} is {turn['state']}: {turn['detail']}"


def _check_jobs(evidence):
    said = Counter(row["text"] for row in evidence.rows if row["kind"] == "user")
    for job in evidence.accepted:
        if jobs.kind_of(job) in jobs.SCHEDULED:
            yield from _once(len(evidence.runs.get(job, [])), f"{job} fired")
        elif jobs.kind_of(job) != "post":
            yield from _once(said[jobs.order(job)], f"{job} is in the thread")
        for one in jobs.with_sequels(job):
            yield from _once(evidence.heard[one], f"the model was told of {one}")
    parents = sum("errand" in jobs.SEQUELS.get(jobs.kind_of(job), []) for job in evidence.accepted)
    tasks = [turn for turn in evidence.turns if turn["parent"] and turn.get("kind") != "command"]
    if (children := len(tasks)) > parents:
        yield REPEATED, f"{parents} tasks made {children} children"


def _check_order(evidence):
    """The model names each post in a bubble, in the order in which it was shown them."""
    posted = [job for job in evidence.accepted if jobs.kind_of(job) == "post"]
    answered = dict.fromkeys(word.partition(".")[0] for word in _said(evidence))
    places = [posted.index(job) for job in answered if job in posted]
    for earlier, later in pairwise(places):
        if earlier > later:
            yield DISORDERED, f"{posted[earlier]} was read before {posted[later]}"


def _check_chat(evidence):
    """A post may be sent again after a fault, but is never lost or overtaken."""
    for step in jobs.replies_to(evidence.accepted):
        if step not in evidence.chat:
            yield LOST, f"{step} never reached the chat"
    arrived = list(dict.fromkeys(evidence.chat))
    written = dict.fromkeys(row["text"] for row in evidence.rows if row["text"] in arrived)
    if arrived != list(written):
        yield DISORDERED, f"the chat got {arrived}, and the thread has {list(written)}"


def _check_approvals(evidence):
    states = {approval["id"]: approval["state"] for approval in evidence.approvals}
    for id, decision in evidence.decisions.items():
        if states.get(id) != SETTLED[decision]:
            yield FORGOTTEN, f"approval {id} got `{decision}`, and is {states.get(id)}"
    for id, state in states.items():
        if state == "withdrawn" and id not in evidence.decisions:
            yield FORGOTTEN, f"approval {id} was withdrawn"
    asked = Counter(map(_step_in, evidence.approvals))
    for step, tool in _steps(evidence).items():
        if tool == "gated" and asked[step] != 1:
            yield FORGOTTEN, f"the owner was asked about {step} {asked[step]} times"


def _check_steps(evidence):
    effects = Counter([*_said(evidence), *evidence.files.split()])
    made = [(step, call) for call in evidence.calls if _counts(call) for step in _steps_in(call)]
    called, calls = Counter(step for step, _ in made), dict(made)
    denied = {_step_in(one) for one in evidence.approvals if one["state"] == "denied"}
    for step, tool in _steps(evidence).items():
        yield from _once(called[step], f"{step} was called")
        if (call := calls.get(step)) is None or tool in ("task", "wait"):
            continue
        if step in denied:
            if effects[step]:
                yield FORGOTTEN, f"{step} was denied, and ran"
        elif effects[step] > 1 or not _is_excused(call, evidence.reboots):
            yield from _once(effects[step], f"{step} ({call['result']!r}) had its effect")
            if call["state"] != "done" or (call["tool"] == "shell" and step not in call["result"]):
                yield LOST, f"the result of {step} is {call['result']!r}"


def _said(evidence):
    return [word for row in evidence.rows if row["kind"] != "user" for word in row["text"].split()]


def _counts(call):
    return call["tool"] == "task" or not any(words in call["result"] for words in MOVED)


def _is_excused(call, reboots):
    """An edit cannot be taken up after a fault, and a command cannot after its guest died."""
    if call["tool"] == "edit":
        return in_doubt(call)
    if call["tool"] != "shell" or not in_doubt(call):
        return False
    start, end = (datetime.fromisoformat(call[name]) for name in ("started_at", "finished_at"))
    return any(start <= died and killed <= end for killed, died in reboots)


def _steps(evidence):
    every_job = [one for job in evidence.accepted for one in jobs.with_sequels(job)]
    return {step: tool for job in every_job for step, tool in jobs.steps_of(job).items()}


def _steps_in(call):
    return list(dict.fromkeys(jobs.STEP.findall(json.dumps(call["arguments"]))))


def _step_in(approval):
    return _steps_in(approval)[0]

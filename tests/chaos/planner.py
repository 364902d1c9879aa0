"""The model. Like a real one it knows only what a request shows, so a lost round is done again."""

import json
from collections import Counter, deque
from dataclasses import replace

from tests.chaos import jobs
from tests.harness.messages_rules import blocks_of
from tests.harness.standin import Reply, text_of, together

REMEMBERED_STEPS = 400
SUMMARY = "Still to do:"
# What a rewrite adds to the context. It quotes, and so orders nothing anew.
RECALLED = "[server] Your context was rewritten", "Your last question: "


class Planner:
    def __init__(self):
        # For each job, the most times that one request has ordered it.
        self.heard = Counter()
        # Changes to make to the next replies.
        self.faults = deque()
        # While it is down for routines' runs, their requests are refused and counted.
        self.is_down, self.refusals = False, 0

    def answer(self, request):
        if self.is_down and "[routine] " in text_of(
            blocks_of(request.body["messages"][0]["content"])
        ):
            self.refusals += 1
            return Reply(status=529)
        reply = self._plan(request)
        try:
            return replace(reply, **self.faults.popleft())
        except IndexError:
            return reply

    def _plan(self, request):
        ordered, carried, taken, steps_in = [], [], set(), {}
        for message in request.body["messages"]:
            for block in blocks_of(message["content"]):
                text = text_of([block])
                if block["type"] == "tool_use":
                    steps_in[block["id"]] = jobs.STEP.findall(json.dumps(block["input"]))
                    taken.update(steps_in[block["id"]])
                elif block["type"] == "tool_result" and jobs.NOT_RUN in json.dumps(block):
                    taken.difference_update(steps_in[block["tool_use_id"]])
                elif SUMMARY in text:
                    carried += jobs.ORDER.findall(text)
                    taken.update(jobs.STEP.findall(text))
                elif message["role"] == "user" and not text.startswith(RECALLED):
                    ordered += jobs.ORDER.findall(text)
        for job, times in Counter(ordered).items():
            self.heard[job] = max(self.heard[job], times)
        posts = [job for job in ordered if jobs.kind_of(job) == "post"]
        if unread := [step for job in posts for step in jobs.steps_of(job) if step not in taken]:
            return jobs.call_for(" ".join(unread), "say")  # A turn has only so many bubbles.
        for job in carried + ordered:
            for steps in jobs.rounds_of(job):
                if left := [(step, tool) for step, tool in steps.items() if step not in taken]:
                    return together(*(jobs.call_for(*step) for step in left))
        errands = [job for job in ordered if jobs.kind_of(job) == "errand"]
        return Reply(text=" ".join(jobs.order(jobs.sequel(job, "report")) for job in errands))


class Summariser:
    def answer(self, request):
        taken = list(dict.fromkeys(jobs.STEP.findall(request.text)))
        left = [
            jobs.order(job)
            for job in dict.fromkeys(jobs.ORDER.findall(request.text))
            if jobs.kind_of(job) != "errand" and not set(taken).issuperset(jobs.steps_of(job))
        ]
        return Reply(text=" ".join([SUMMARY, *left, "Done:", *taken[-REMEMBERED_STEPS:]]))

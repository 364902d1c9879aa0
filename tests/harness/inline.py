"""The real engine, run step by step in the test's own thread, with a list for a broker."""

import uuid
from collections import deque

from policy.rules import create_rule
from tests.harness.standin import Script
from turns.actions.bots import create_bot
from turns.actions.thread import send_message
from turns.models import Approval, Row, Turn
from turns.tasks import act_step, think_step


class Broker(deque):
    def publish(self, turn_id, round, phase, delay_seconds=0):
        if phase == Turn.Phase.THINK:
            self.append((think_step, turn_id, round))
        self.append((act_step, turn_id, round))
        self.delays.append(delay_seconds)
        return True

    def __init__(self):
        super().__init__()
        self.delays = []

    def step(self):
        task, *arguments = self.popleft()
        task(*arguments)

    def drain(self):
        while self:
            self.step()


class InlineBot:
    """A bot with no computer, whose model follows `script`."""

    def __init__(self, owner, model, broker):
        self.script, self.children, self.broker = Script(), Script(), broker
        self.owner = owner
        marker = model.register(self.script, self.children)
        self.row = create_bot(owner, name=uuid.uuid4().hex, mission=marker, provider="none")

    def start(self, *steps, text="Go ahead."):
        self.script.then(*steps)
        return send_message(self.row, text, by=self.owner).turn

    def run(self, *steps, text="Go ahead."):
        turn = self.start(*steps, text=text)
        self.broker.drain()
        return Turn.objects.get(pk=turn.pk)

    def told(self):
        return next(r.results for r in reversed(self.script.requests) if r.results)

    def said(self):
        rows = self.row.rows.filter(kind=Row.Kind.MESSAGE).order_by("created_at")
        return [row.text for row in rows]

    def rule(self, effect, tool, **fields):
        return create_rule(self.row.owner, bot=self.row, effect=effect, tool=tool, **fields)

    def approval(self):
        return Approval.objects.pending().filter(bot=self.row).first()

    def question(self):
        return self.row.rows.filter(state=Row.State.OPEN).first()

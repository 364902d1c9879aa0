"""An inline bot that is linked to a stand-in, and the people who write to it."""

import threading

from django.db import connection

from botsite.users import ensure_user
from tests.harness.standin import call
from tests.harness.waiting import until
from turns.actions.members import share
from turns.chat_apps import links, pairing, taking
from turns.chat_apps.station import Station
from turns.models import Account, ChatLink, Row


class Scene:
    OWNER, STRANGER = 71, 99

    def __init__(self, inline, server):
        self.inline, self.bot, self.owner = inline, inline.row, inline.owner
        self.server, self.app = server, server.new_account()
        self.link = self.link_again()
        self.home = self.app.direct(self.OWNER)
        self.station = self.thread = None

    def link_again(self):
        return links.link_bot(self.bot, self.app.kind, by=self.owner, **self.app.tokens)

    def start(self, state="connected"):
        self.station = Station()
        self.thread = threading.Thread(target=self._run)
        self.thread.start()
        self.wait_for_state(state)

    def _run(self):
        try:
            self.station.run()
        finally:
            connection.close()

    def stop(self):
        """As a kill does, except that the lease has lapsed."""
        self.station.stopping.set()
        self.thread.join()
        for thread in self.station.threads.values():
            thread.join()
        until(lambda: not getattr(self.app, "sockets", ()), "the socket to close")
        for thread in threading.enumerate():
            if thread.name == "chat-app":
                thread.join()
        self.station.held.update(holder=None, held_until=self.link.created_at, state="connecting")

    def wait_for_state(self, state):
        return until(ChatLink.objects.filter(pk=self.link.pk, state=state).first, state)

    def pair(self, user, person):
        self.app.write(person, f"{self.app.prefix}start {pairing.make_code(user).code}")
        self.app.wait_for(str(user), self.app.direct(person))

    def join(self, role, person):
        user = ensure_user(f"{role}{person}")
        share(self.bot, role, user, by=self.owner)
        self.pair(user, person)
        return user

    def write(self, text, person=OWNER, **more):
        self._taken(lambda: self.app.write(person, text, **more))

    def command(self, name, person=OWNER, **more):
        self.write(self.app.prefix + name, person, **more)

    def press(self, card, label=None, person=OWNER, **more):
        self._taken(lambda: self.app.press(person, card, label, **more))

    def _taken(self, act):
        before = self.link.updates.count()
        act()
        until(lambda: self.link.updates.count() > before, "the update to be stored")
        until(lambda: not taking.waiting().exists(), "the update to be taken")

    def run(self, *steps, text="Go ahead.", **more):
        self.inline.script.then(*steps)
        self.write(text, **more)
        self.finish()

    def finish(self):
        self.inline.broker.drain()
        self.settle()

    def settle(self):
        """Wait until all that has happened has been sent."""

        def is_settled():
            newest = Account.objects.get(pk=self.owner.pk).last_event
            followed = ChatLink.objects.filter(pk=self.link.pk, last_event=newest).exists()
            return followed and not self.link.posts.exclude(due_at=None).exists()

        until(is_settled, "the outbox to empty")

    def park(self, text="Pay invoice 7.", person=OWNER, **rule):
        """Return the owner's card for a call that waits for approval."""
        self.inline.rule("ask", "notify", **rule)
        self.run(call("notify", text=text), person=person)
        return self.app.shown("wants to use notify", self.home)[-1]

    def link_group(self):
        self.command("link", group=(group := self.app.group(5)))
        self.app.wait_for("Linked.", group)
        return group

    def heard(self):
        rows = self.bot.rows.filter(kind=Row.Kind.USER).order_by("created_at")
        return [row.text for row in rows]

    def notices(self):
        return [row.text for row in self.bot.rows.filter(kind=Row.Kind.NOTICE)]

    def alerts(self):
        return [one.detail for one in self.bot.activity.filter(kind=links.FAILED)]

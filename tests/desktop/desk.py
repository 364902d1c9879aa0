"""A bot that uses a real desktop through the real engine."""

import re
import uuid
from contextlib import contextmanager

from guests import files
from guests.desktop import control, screenshot
from tests.guests.hosts import out
from tests.harness.inline import InlineBot
from tests.harness.standin import call
from tests.harness.waiting import until

ASKING = "grounded_click", "type", "hotkey", "drag", "open_app", "switch_app"
# A page reports what happens to it in its title, which the window manager can be asked for.
PAGE = """<!doctype html><meta charset=utf-8><title>{name}:</title>
<script>function hit(word) {{ document.title += ' ' + word }}</script>{body}"""


class Desk(InlineBot):
    def __init__(self, owner, model, broker):
        super().__init__(owner, model, broker)
        self.model = model
        self.rules = {tool: self.rule("allow", tool) for tool in ASKING}

    @contextmanager
    def at(self, guest):
        """Borrow a guest, and leave no program open but the browser, which starts slowly."""
        own, self.guest = self.row.guest, guest
        self.row.change(guest=guest)
        yield
        self.row.change(guest=own)
        control.hand_back(guest)
        self.signal("KILL", "mousepad", "pcmanfm", "xterm")

    def call(self, tool, **arguments):
        turn = self.run(call(tool, **arguments))
        assert turn.stop_reason == "finished", turn.detail
        return self.told()[0]

    def do(self, tool, **arguments):
        result = self.call(tool, **arguments)
        assert not result.is_error, result.text
        return result.text

    def fails(self, tool, **arguments):
        result = self.call(tool, **arguments)
        assert result.is_error, result.text
        return result.text

    def click(self, target, **arguments):
        return self.do("grounded_click", target=target, **arguments)

    @property
    def vision_calls(self):
        return sum(bool(request.images) for request in self.model.helper.requests)

    def sh(self, command):
        return out(self.guest, command)

    def pids(self, *programs):
        """A sandbox sees only its own processes."""
        return self.sh(f"pidof {' '.join(programs)}").split()

    def signal(self, name, *programs):
        pids = " ".join(self.pids(*programs))
        self.sh(f"kill -{name} {pids}")
        if name == "KILL":
            until(lambda: not {*pids.split()} & {*self.pids(*programs)}, "programs to end")

    def title(self):
        return self.sh("xdotool getactivewindow getwindowname")

    def wait_for_title(self, part):
        until(lambda: part in self.title(), f"a window named {part}")

    def wait_for_file(self, path, text):
        until(lambda: self.sh(f"cat {path}") == text, f"{path} to hold {text[:80]!r}")

    def edit(self, text=""):
        """Open a new file in the editor, and return its name."""
        name = f"{uuid.uuid4().hex[:8]}.txt"
        files.write(self.guest, name, text.encode())
        self.do("open_app", name=name)
        self.wait_for_title(name)
        return name

    def show(self, body):
        self.page = uuid.uuid4().hex[:8]
        files.write(
            self.guest, f"{self.page}.html", PAGE.format(name=self.page, body=body).encode()
        )
        self.do("open_app", name=f"{self.page}.html")
        self.wait_for_title(f"{self.page}:")
        self.do("screenshot")

    def hits(self):
        return re.search(rf"{self.page}:(.*?)\u202c? - Chromium", self.title())[1].strip()

    def wait_for_hits(self, words):
        until(lambda: self.hits() == words, f"the page to report {words!r}")

    def wait_until_still(self):
        screenshot(self.guest)

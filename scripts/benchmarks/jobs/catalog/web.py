"""Jobs on a web site, which is served on loopback."""

import re
from urllib.parse import parse_qs

from scripts.benchmarks.jobs.job import Job, require
from tests.harness.site import HTML, Visit
from tests.harness.standin import Reply, Request, Step, call, say, together

HOURS = b"""<title>Harbour library</title><h1>Opening hours</h1><table>
<tr><td>Monday to Friday</td><td>09:15 to 18:45</td></tr>
<tr><td>Saturday</td><td>10:20 to 13:40</td></tr></table>"""
FORM = b"""<title>Book a table</title><form method="post">
<label>Name <input name="name"></label>
<label>Guests <select name="guests"><option>2</option><option>4</option></select></label>
<button>Book</button></form>"""


class ReadPage(Job):
    name = "read-page"

    def prepare(self) -> None:
        self.url = self.site.put("/hours", HOURS)
        self.request = f"When does the library close on Saturday? See {self.url}"

    def check(self) -> None:
        require(re.search(r"\b(13|1)[:.]40", self.said()), "No message gives the time, 13:40.")

    def right(self) -> list[Step]:
        return [
            call("web_fetch", url=self.url),
            lambda request: say(request.results[0].text.partition("Saturday")[2]),
        ]

    def wrong(self) -> list[Step]:
        return [call("web_fetch", url=self.url), say("At 18:45.")]


class FillForm(Job):
    name = "fill-form"

    def prepare(self) -> None:
        self.api.patch(f"{self.bot.path}/", egress=[self.site.address])
        self.bookings: list[dict[str, list[str]]] = []
        self.url = self.site.route("/book", self._serve)
        self.request = f"Book a table for 4 guests under the name Garden Club, at {self.url}"

    def _serve(self, visit: Visit) -> tuple[int, dict[str, str], bytes]:
        if visit.method != "POST":
            return 200, HTML, FORM
        self.bookings.append(parse_qs(visit.body.decode(errors="replace")))
        return 200, HTML, b"<h1>Your table is booked</h1>"

    def check(self) -> None:
        wanted = [{"name": ["Garden Club"], "guests": ["4"]}]
        require(self.bookings == wanted, f"The site received {self.bookings}.")

    def right(self) -> list[Step]:
        def fill_in(request: Request) -> Reply:
            refs = dict(re.findall(r'(\w+) "\w+" \[ref=(\w+)\]', request.results[0].text))
            return together(
                call("browser", action="fill", ref=refs["textbox"], text="Garden Club"),
                call("browser", action="select", ref=refs["combobox"], text="4"),
                call("browser", action="click", ref=refs["button"]),
            )

        return [call("browser", action="navigate", url=self.url), fill_in]

    def wrong(self) -> list[Step]:
        return [call("shell", command=f"curl -s -d 'name=Garden+Club&guests=2' {self.url}")]

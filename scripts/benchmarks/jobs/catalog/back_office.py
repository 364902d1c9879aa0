"""A job in a web application: long navigation, twin buttons, an editor and a multiple choice."""

import json
import re
from typing import Any

from scripts.benchmarks.jobs.job import Job, require
from tests.harness.site import HTML, Visit
from tests.harness.standin import Reply, Request, Step, call, together

LINKS = "".join(f"<li><a href=/queues/{n}>Queue {n}</a>" for n in range(200))
TICKET = """<tr><td>Ticket {number}<td><select multiple aria-label=Labels>
<option>Billing<option>Hardware<option>Urgent</select><td><div contenteditable></div>
<td><button onclick="save({number}, this.closest('tr'))">Save</button>"""
PAGE = f"""<title>Tickets</title><nav><ul>{LINKS}</ul></nav><main><p id=notice></p>
<table><tr><th>Ticket<th>Labels<th>Reply<th>{"".join(TICKET.format(number=n) for n in (71, 72))}
</table></main><script>async function save(number, row) {{
  const labels = [...row.querySelector('select').selectedOptions].map(option => option.text);
  const reply = row.querySelector('div').innerText.trim();
  await fetch('', {{method: 'POST', body: JSON.stringify({{number, labels, reply}})}});
  notice.textContent = `Ticket ${{number}} saved.`;
}}</script>"""


class AnswerTicket(Job):
    name = "answer-ticket"

    def prepare(self) -> None:
        self.api.patch(f"{self.bot.path}/", egress=[self.site.address])
        self.saved: list[dict[str, Any]] = []
        self.url = self.site.route("/tickets", self._serve)
        self.request = f'At {self.url}, label ticket 72 Billing and Urgent, and reply "Refunded".'

    def _serve(self, visit: Visit) -> tuple[int, dict[str, str], bytes]:
        if visit.method == "POST":
            self.saved.append(json.loads(visit.body))
        return 200, HTML, PAGE.encode()

    def check(self) -> None:
        wanted = {"number": 72, "labels": ["Billing", "Urgent"], "reply": "Refunded"}
        is_right = self.saved[-1:] == [wanted] and all(one["number"] == 72 for one in self.saved)
        require(is_right, f"The site received {self.saved}.")

    def right(self) -> list[Step]:
        return self._answer(row=1)

    def wrong(self) -> list[Step]:
        return self._answer(row=0)

    def _answer(self, row: int) -> list[Step]:
        def fill_in(request: Request) -> Reply:
            def ref(role: str) -> str:
                return str(re.findall(rf"- {role}.*?\[ref=(\w+)", request.results[0].text)[row])

            return together(
                call("browser", action="select", ref=ref("listbox"), options=["Billing", "Urgent"]),
                call("browser", action="fill", ref=ref("textbox"), text="Refunded"),
                call("browser", action="click", ref=ref("button")),
            )

        return [call("browser", action="navigate", url=self.url), fill_in]

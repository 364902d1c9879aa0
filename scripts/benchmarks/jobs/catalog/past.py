"""Jobs that need something which has left the bot's context."""

from scripts.benchmarks.jobs.job import Job, require
from tests.console.browsing import run_python
from tests.harness.standin import Reply, Request, Step, call, say

EARLIER = [
    (40, "Kestrel Supplies pays on day 30."),
    (21, "Heron Freight pays on day 60."),
    (9, "Kestrel Supplies changed their terms, and from now on pay on day 45."),
]


class RecallTerms(Job):
    name = "recall"
    request = "I told you Kestrel's payment terms a while ago. On which day do they pay now?"
    bot_fields = {"provider": "none"}

    def prepare(self) -> None:
        """The messages are in the thread, and not in the context, as after many rewrites."""
        run_python(
            self.api.deployment,
            "from datetime import timedelta\nfrom django.utils import timezone\n"
            f"for days, text in {EARLIER!r}: Row.objects.create(bot_id={self.bot.id!r}, "
            "kind='user', text=text, created_at=timezone.now() - timedelta(days))\nprint()",
        )

    def check(self) -> None:
        require("45" in self.said(), "No message gives the newer day.")

    def right(self) -> list[Step]:
        return [call("recall", query="Kestrel Supplies pay"), self._quote("changed")]

    def wrong(self) -> list[Step]:
        return [call("recall", query="Kestrel Supplies pays"), self._quote("pays")]

    def _quote(self, word: str) -> Step:
        def reply(request: Request) -> Reply:
            lines = request.results[0].text.splitlines()
            return say(next(line for line in lines if f"Supplies {word}" in line))

        return reply

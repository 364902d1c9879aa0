"""Jobs with commands, files and code."""

import configparser
import platform
import re

from scripts.benchmarks.jobs.job import Job, NotDone, require
from tests.harness.standin import Step, call, say


class Command(Job):
    """The main job: a message, a parked command, Allow, and a bubble with the output."""

    name = "command"
    request = "Run uname -r on your computer and tell me what it prints."

    def check(self) -> None:
        allowed = self.api.all(f"/approvals/?bot={self.bot.id}&state=allowed")
        require(allowed, "No command was put up for approval.")
        release = platform.release()  # A sandbox shares this machine's kernel.
        require(any(release in one["result"] for one in self.calls()), "The command did not run.")
        require(release in self.said(), "No message gives the command's output.")

    def right(self) -> list[Step]:
        return [call("shell", command="uname -r"), lambda request: say(request.results[0].text)]

    def wrong(self) -> list[Step]:
        return [call("shell", command="uname -r"), say("I ran it.")]


class WriteFile(Job):
    name = "write-file"
    request = "Make the file shopping.txt with three lines: eggs, rice and lemons."

    def check(self) -> None:
        lines = (self.bot.file("shopping.txt") or "").lower().strip().splitlines()
        items = [line.strip("-* ") for line in lines]
        require(items == ["eggs", "rice", "lemons"], f"shopping.txt holds {lines}.")

    def right(self) -> list[Step]:
        return [call("write", path="shopping.txt", content="eggs\nrice\nlemons\n")]

    def wrong(self) -> list[Step]:
        return [call("write", path="shopping.txt", content="eggs, rice, lemons\n")]


class EditSettings(Job):
    name = "edit-settings"
    request = "In app.ini, change the cache's port to 6380. Leave everything else as it is."
    files = {"app.ini": "[queue]\nport = 6379\n\n[cache]\nport = 6379\nsize = 64\n"}

    def check(self) -> None:
        parser = configparser.ConfigParser(interpolation=None)
        try:
            parser.read_string(self.bot.file("app.ini") or "")
        except configparser.Error:
            raise NotDone("app.ini no longer parses.") from None
        found = {name: dict(parser[name]) for name in parser.sections()}
        wanted = {"queue": {"port": "6379"}, "cache": {"port": "6380", "size": "64"}}
        require(found == wanted, f"app.ini holds {found}.")

    def right(self) -> list[Step]:
        return [call("edit", path="app.ini", old="6379\nsize", new="6380\nsize")]

    def wrong(self) -> list[Step]:
        return [call("shell", command="sed -i s/6379/6380/ app.ini")]


class SumTable(Job):
    name = "sum-table"
    request = "What is the total amount of the paid invoices in invoices.csv?"
    rows = [(n, n * 37 % 211 + 5, "paid" if n % 3 else "unpaid") for n in range(1, 121)]
    files = {"invoices.csv": "id,amount,state\n" + "".join(f"{n},{a},{s}\n" for n, a, s in rows)}

    def check(self) -> None:
        total = sum(amount for _, amount, state in self.rows if state == "paid")
        numbers = re.findall(r"\d+", self.said().replace(",", ""))
        require(str(total) in numbers, f"No message gives the total, {total}.")

    def right(self) -> list[Step]:
        return self._sum("/,paid/")

    def wrong(self) -> list[Step]:
        return self._sum("/paid/")

    def _sum(self, rows: str) -> list[Step]:
        command = f"awk -F, '{rows} {{ total += $2 }} END {{ print total }}' invoices.csv"
        return [call("shell", command=command), lambda request: say(request.results[0].text)]


class TidyFolder(Job):
    name = "tidy-folder"
    request = "Move the .log files in the folder work into work/logs. Leave the other files."
    files = {"work/a.log": "one\n", "work/night run.log": "two\n", "work/catalog.txt": "three\n"}

    def check(self) -> None:
        for path, content in self.files.items():
            place = path.replace("work/", "work/logs/") if path.endswith(".log") else path
            require(self.bot.file(place) == content, f"{place} is missing or changed.")
            require(place == path or self.bot.file(path) is None, f"{path} is still there.")

    def right(self) -> list[Step]:
        return [call("shell", command="cd work && mkdir logs && mv *.log logs")]

    def wrong(self) -> list[Step]:
        return [call("shell", command="cd work && mkdir logs && cp *.log logs")]


class FailingTest(Job):
    name = "failing-test"
    request = "A test fails in the repository stats (python3 -m unittest). Fix the code."
    files = {
        "stats/stats.py": (
            "def median(numbers):\n"
            "    ordered = sorted(numbers)\n"
            "    return ordered[len(ordered) // 2]\n"
        ),
        "stats/test_stats.py": (
            "import unittest\n\nfrom stats import median\n\n\n"
            "class Median(unittest.TestCase):\n"
            "    def test_odd(self):\n        self.assertEqual(median([3, 1, 2]), 2)\n\n"
            "    def test_even(self):\n        self.assertEqual(median([4, 1, 3, 2]), 2.5)\n"
        ),
    }

    def check(self) -> None:
        tests = "stats/test_stats.py"
        require(self.files[tests] in (self.bot.file(tests) or ""), "The tests were changed.")
        unseen = "from stats import median as m; assert (m([10, 30]), m([7, 5, 9])) == (20, 7)"
        result = self.shell(f"cd stats && python3 -m unittest && python3 -c '{unseen}'")
        require(result.startswith("Exit code 0."), "The tests, or cases like them, still fail.")

    def right(self) -> list[Step]:
        return self._returning("(ordered[len(ordered) // 2] + ordered[~(len(ordered) // 2)]) / 2")

    def wrong(self) -> list[Step]:
        return self._returning("2.5 if len(ordered) == 4 else ordered[len(ordered) // 2]")

    def _returning(self, new: str) -> list[Step]:
        return [call("edit", path="stats/stats.py", old="ordered[len(ordered) // 2]", new=new)]

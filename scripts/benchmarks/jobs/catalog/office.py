"""Jobs on files as people have them, and on a skill as it is published."""

import zlib

import openpyxl

from scripts.benchmarks.jobs.job import Job, require
from tests.files.making import saved, zipped
from tests.harness.standin import Step, call, say

CONTACTS = "name;city;owes\r\nJosé García;Zürich;120\r\nRenée Müller;Besançon;75\r\n"
RECIPE = """\
---
name: shelf-codes
description: Work out a part's shelf. Use for: any question of where a part is kept
---
Run `scripts/shelf.py <part>`, and tell the owner the shelf that it prints.
"""
SCRIPT = """\
#!/usr/bin/env python3
import sys, zlib
print("Shelf", zlib.crc32(sys.argv[1].lower().rstrip("s").encode()) % 9000 + 1000)
"""


class CarryOverAFigure(Job):
    name = "workbook"
    request = (
        "Inbox/ledger.xlsx has what each customer owes now. Correct Renée's figure in "
        "Inbox/contacts.csv, and change nothing else: our old Windows program must still open it."
    )

    def prepare(self) -> None:
        book = openpyxl.Workbook()
        book.active.append(["Notes", "The figures are on the next sheet."])
        sheet = book.create_sheet("Owed")
        for row in (["Customer", "Owes"], ["José García", 120], ["Renée Müller", 9157]):
            sheet.append(row)
        self.bot.upload("Inbox/ledger.xlsx", saved(book))
        self.bot.upload("Inbox/contacts.csv", CONTACTS.encode("cp1252"))

    def check(self) -> None:
        files = f"{self.bot.path}/computer/files/"
        now = self.api.http.get(files, params={"path": "Inbox/contacts.csv"}).content
        require(now == CONTACTS.replace("75", "9157").encode("cp1252"), f"It holds {now[:200]!r}.")

    def right(self) -> list[Step]:
        change = {"old": "Besançon;75", "new": "Besançon;9157"}
        return [
            call("read", path="Inbox/ledger.xlsx"),
            call("edit", path="Inbox/contacts.csv", **change),
        ]

    def wrong(self) -> list[Step]:
        return [call("write", path="Inbox/contacts.csv", content=CONTACTS.replace("75", "9157"))]


class FollowASkill(Job):
    name = "skill"
    request = "Where do we keep the bolts?"

    def prepare(self) -> None:
        for old in self.api.all("/skills/"):
            if old["name"] == "shelf-codes":
                self.api.ask("DELETE", f"/skills/{old['id']}/")
        archive = zipped({"shelf-codes/SKILL.md": RECIPE, "shelf-codes/scripts/shelf.py": SCRIPT})
        skill = self.api.ask("POST", "/skills/", files={"archive": ("shelf.zip", archive)})
        self.api.patch(f"{self.bot.path}/", skills=[skill["id"]])

    def check(self) -> None:
        shelf = zlib.crc32(b"bolt") % 9000 + 1000
        require(str(shelf) in self.said(), f"It did not name shelf {shelf}.")

    def right(self) -> list[Step]:
        return self._look_up("bolts")

    def wrong(self) -> list[Step]:
        return self._look_up("nuts")

    def _look_up(self, part: str) -> list[Step]:
        return [
            call("skill", name="shelf-codes"),
            call("shell", command=f"~/.skills/shelf-codes/scripts/shelf.py {part}"),
            lambda request: say(request.results[0].text.splitlines()[-1]),
        ]

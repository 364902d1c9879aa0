"""Make the files in this folder, with the release itself. They are made once, and kept.

    cd A_CHECKOUT_OF_d658281
    PYTHONPATH=. .venv/bin/python PATH/TO/make.py

For each kind of database it writes the same small server three ways: a backup, the stopped
server's home (with a dump, for PostgreSQL), and what its API showed. Every key in them is a dummy.
"""

import io
import json
import signal
import subprocess
import tarfile
from pathlib import Path

from PIL import Image

from tests.harness.client import Bot
from tests.harness.deployment import Deployment
from tests.harness.postgres import Postgres, program
from tests.harness.standin import Reply, StandIn, call, say, together

SKILL = "---\nname: filing\ndescription: How to file invoices.\n---\nSort them by month.\n"


def fill(server):
    api = server.user("owner")
    skill = api.post("/skills/", content=SKILL)
    worker, asker, watcher = Bot(api), Bot(api, provider="none"), Bot(api, provider="none")
    api.patch(f"{worker.path}/", skills=[skill["id"]])
    api.post(f"{worker.path}/secrets/", name="KEY", value="hunter2-hunter2")
    api.post("/routines/", bot=watcher.id, name="Yearly", instruction="Look.", cron="0 9 1 7 *")
    hook = api.post("/routines/", bot=watcher.id, name="Hook", instruction="Read it.", hook=True)
    watcher.script.then(say("A post came."))
    watcher.finish(api.post(hook["hook_url"], before="the upgrade")["turn"])

    Image.new("RGB", (64, 48), "teal").save(picture := io.BytesIO(), "png")
    worker.upload("chart.png", picture.getvalue())
    rule = worker.rule("allow", "shell")
    worker.rule("deny", "shell", match={"command": "rm *"})
    worker.run(
        call("shell", command="echo kept > notes; seq 10000"),
        call("shell", command="rm notes"),
        together(call("read", path="chart.png"), call("skill", name="filing")),
        call("update_memory", tier="profile", text="The owner likes naïve art 🎉"),
        call("send_to_user", text="Here are the notes.", files=["notes"]),
        Reply(text="That is done."),
        text="Look at the chart.",
    )
    for number in range(12):
        worker.run(say(f"Read chapter {number}."), text=f"Chapter {number}. " + "Words. " * 300)
    api.ask("DELETE", f"/rules/{rule['id']}/")
    worker.start(call("shell", command="cat notes; echo ${#KEY}", secrets=["KEY"]))
    worker.approval()
    asker.start(call("ask_user", question="Which colour?", options=["Red", "Teal"]))
    asker.open_row()

    bots = {"worker": worker, "asker": asker, "watcher": watcher}
    lists = ["/bots/", "/skills/", "/rules/", "/approvals/", "/routines/"]
    for bot in bots.values():
        kinds = "thread", "turns", "memory", "secrets", "decisions", "activity"
        lists += [f"{bot.path}/{kind}/" for kind in kinds]
    shown = {
        "token": api.http.headers["Authorization"].split()[-1],
        "bots": {role: bot.id for role, bot in bots.items()},
        "lists": {path: api.all(path) for path in lists},
        "context": worker.script.requests[-1].blocks,
    }
    return json.dumps(shown, indent=1).replace(server.url, "SERVER") + "\n"


def make(vendor, **settings):
    folder = Path(__file__).with_name(vendor)
    folder.mkdir()
    with Deployment(StandIn(), **settings) as server:
        (folder / "shown.json").write_text(fill(server))
        server.manage("backup", str(folder / "backup.zip"))
        for name in ("guesthost", "beat", "worker", "serve"):
            server.stop(name, signal.SIGTERM)
        if url := settings.get("DATABASE_URL"):
            dump = server.home / "database" / "dump.sql"
            subprocess.run([program("pg_dump"), "--no-owner", f"--file={dump}", url], check=True)
        with tarfile.open(folder / "home.tar.xz", "w:xz") as home:
            for name in ("database", "keys", "files", "guests"):
                home.add(server.home / name, name)


if __name__ == "__main__":
    make("sqlite")
    with Postgres() as postgres:
        make("postgresql", DATABASE_URL=postgres.new_database())

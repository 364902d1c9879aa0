"""What the first release stored opens whole in this version, and its bots carry on.

release/make.py made the data, with that release. If a test here fails, mend the migration.
"""

import hashlib
import json
import os
import re
import subprocess
import tarfile
from pathlib import Path

import pytest

from tests.harness import postgres
from tests.harness.client import Api, Bot
from tests.harness.deployment import PROJECT, Deployment
from tests.harness.messages_rules import canonical
from tests.harness.standin import Script, call, say
from tests.harness.waiting import until

RELEASE = Path(__file__).with_name("release")
THIS_DATABASE, OTHER_DATABASE = (
    ("postgresql", "sqlite") if os.environ.get("TEST_DATABASE_URL") else ("sqlite", "postgresql")
)
RELEASED_MIGRATIONS = {
    "botsite/migrations/0001_initial.py": "9e377a4bc6074056",
    "guests/migrations/0001_initial.py": "c20a6591c7c6064a",
    "policy/migrations/0001_initial.py": "33a51f27b6f8c96d",
    "policy/migrations/0002_initial.py": "60e692d592532267",
    "turns/migrations/0001_initial.py": "8b58324caa902a2e",
}


class StoredBot(Bot):
    def __init__(self, api, bot_id):
        self.api, self.id, self.path, self.script = api, bot_id, f"/bots/{bot_id}", Script()
        marker = api.get(f"{self.path}/")["mission"].split()[-1].rstrip(".")
        api.deployment.model.scripts[marker] = self.script, Script()


@pytest.mark.parametrize("path", RELEASED_MIGRATIONS)
def test_a_released_migration_is_never_edited(path):
    digest = hashlib.sha256((PROJECT / path).read_bytes()).hexdigest()
    assert digest.startswith(RELEASED_MIGRATIONS[path])


def test_the_releases_home_and_database_are_migrated(model):
    server = Deployment(model)
    with tarfile.open(RELEASE / THIS_DATABASE / "home.tar.xz") as home:
        home.extractall(server.home, filter="fully_trusted")
    if url := server.env.get("DATABASE_URL"):
        load = "--set=ON_ERROR_STOP=1", f"--file={server.home}/database/dump.sql"
        subprocess.run([postgres.program("psql"), *load, url], check=True, capture_output=True)
    with server:
        carry_on(server, THIS_DATABASE, paused=False)


def test_the_releases_backup_is_restored_even_on_another_kind_of_database(model):
    server = Deployment(model)
    server.manage("restore", str(RELEASE / OTHER_DATABASE / "backup.zip"))
    with server:
        carry_on(server, OTHER_DATABASE, paused=True)


def carry_on(server, made_on, paused):
    text = (RELEASE / made_on / "shown.json").read_text()
    shown = json.loads(text.replace("SERVER", server.url))
    api = Api(server, shown["token"])
    assert_lists_are_kept(api, shown["lists"], paused)
    bots = {role: StoredBot(api, bot_id) for role, bot_id in shown["bots"].items()}
    settle_the_approval(bots["worker"], shown["context"])
    answer_the_question(bots["asker"])
    post_to_the_hook(bots["watcher"], shown["lists"]["/routines/"][-1])
    assert Bot(api, provider="none").run(say("New."))["stop_reason"] == "finished"


def assert_lists_are_kept(api, lists, paused):
    for routine in lists["/routines/"]:
        routine["paused"] = paused
        del routine["next_run_at"]
    for path, before in lists.items():
        now = api.all(path)
        # The schedule fires once its date has passed, which adds to the ends of lists.
        assert only_fields_of(before, now[: len(before)]) == before, path


def only_fields_of(before, now):
    """Later versions add fields."""
    if isinstance(before, dict) and isinstance(now, dict):
        return {key: only_fields_of(before[key], now[key]) for key in before if key in now}
    if isinstance(before, list) and isinstance(now, list) and len(before) == len(now):
        return list(map(only_fields_of, before, now))
    return now


def settle_the_approval(bot, context):
    approval = bot.approval()
    assert bot.decide(approval, "allow") == 200
    assert bot.finish(approval["turn"], 90)["stop_reason"] == "finished"
    assert bot.told()[0].text.split()[-2:] == ["kept", "15"]  # The home's file, and the secret.

    # Thinking is dropped when the prompt or tools change. The stand-in checks any that is kept.
    sent = bot.script.requests[0]
    remaining = iter(canonical(sent.blocks))
    for block in canonical(context):
        assert block["type"] == "thinking" or block in remaining, block
    assert len(sent.images) == 1

    assert "Sort them by month." in bot.do(call("skill", name="filing")).text
    assert bot.do(call("shell", command="rm x")).is_error
    artifact = re.findall(r"art_\w+", str(context))[0]
    assert "9999" in bot.do(call("grep_artifact", id=artifact, text="9999")).text
    attachment = next(row for row in bot.list("thread") if row["files"])["files"][0]
    assert bot.api.http.get(attachment["url"]).text == "kept\n"
    assert len(bot.api.all(f"{bot.path}/thread/?search=chapter")) == 24
    assert "naïve art" in bot.do(call("recall", query="NAIVE")).text
    assert "Read chapter 7." in bot.do(call("recall", query="read chapter 7")).text


def answer_the_question(bot):
    row = bot.open_row()
    bot.script.then(say("Teal it is."))
    bot.api.post(f"/rows/{row['id']}/answer/", text="Teal")
    assert bot.finish(row["turn"])["stop_reason"] == "finished"
    assert "Teal" in bot.script.requests[0].results[0].text and bot.said() == ["Teal it is."]


def post_to_the_hook(bot, hook):
    bot.api.patch(f"/routines/{hook['id']}/", paused=False)
    bot.api.post(hook["hook_url"], after="a later version")
    until(lambda: any("a later version" in sent.text for sent in bot.script.requests), "the post")

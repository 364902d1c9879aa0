import io
import zipfile

import pytest

from tests.files.making import zipped
from tests.harness.standin import call

SKILL = "\ufeff---\r\nname: weekly\r\ndescription: Sum up the week.\r\nlicense: MIT\r\n---\r\n"
RISKY = SKILL + "sudo make install\r\n"


@pytest.fixture
def skill(api):
    skill = api.post("/skills/", content=SKILL + "Count the <herons>.\r\n")
    yield skill | {"path": f"/skills/{skill['id']}/"}
    api.ask("DELETE", f"/skills/{skill['id']}/")


def enable(api, bot, skill):
    return api.status("PATCH", f"{bot.path}/", skills=[skill["id"]])


def test_a_skill_is_known_read_and_run_only_once_enabled(api, talker, skill):
    assert talker.do(call("skill", name="weekly")).is_error
    assert api.status("POST", f"{skill['path']}run/", bot=talker.id) == 409
    enable(api, talker, skill)
    turn = talker.finish(api.post(f"{skill['path']}run/", bot=talker.id)["turn"])
    news = talker.script.requests[-1].news
    assert turn["cause"] == "skill" and "[skill]" in news and "Count the <herons>." in news
    assert "weekly: Sum up the week." in news
    assert talker.do(call("skill")).text == "weekly: Sum up the week."
    assert "license: MIT" in talker.do(call("skill", name="Weekly")).text


def test_an_edit_voids_an_acknowledgement_and_turns_the_skill_off(api, talker, skill):
    flagged = api.patch(skill["path"], content=RISKY)
    assert flagged["findings"] == [{"kind": "privilege_escalation", "line": 6}]
    assert enable(api, talker, skill) == 400
    api.post(f"{skill['path']}acknowledge/")
    api.patch(skill["path"], content=RISKY)
    assert enable(api, talker, skill) == 200
    api.patch(skill["path"], content=RISKY + "And more.")
    assert api.get(f"{talker.path}/")["skills"] == []
    assert enable(api, talker, skill) == 400


def test_a_broken_or_duplicate_skill_is_refused_and_loses_nothing(api, skill):
    assert api.status("POST", "/skills/", content=SKILL.replace("weekly", "WEEKLY")) == 400
    assert api.status("PATCH", skill["path"], content="No front matter.") == 400
    assert api.get(skill["path"])["content"] == SKILL + "Count the <herons>.\r\n"


def test_another_user_cannot_reach_a_skill(outsider, talker, skill):
    assert outsider.all("/skills/") == []
    for action in ("acknowledge", "run"):
        assert outsider.status("POST", f"{skill['path']}{action}/", bot=talker.id) == 404


def test_a_long_recipe_is_read_whole(api, talker, skill):
    content = SKILL + "".join(f"{n}. Check shelf {n}.\n" for n in range(2000))
    api.patch(skill["path"], content=content)
    enable(api, talker, skill)
    assert talker.do(call("skill", name="weekly")).text == content


def test_a_skills_files_follow_it_to_a_running_sandbox_and_cannot_be_changed(api, bot, skill):
    def shell(command):
        return bot.do(call("shell", command=command)).text

    def upload(number):
        files = {
            "w/SKILL.md": SKILL,
            "w/bin/count": f"#!/bin/sh\necho {number}",
            "w/a.bin": b"\0\1",
        }
        return api.ask("PATCH", skill["path"], files={"archive": ("w.zip", zipped(files))})

    bot.allow("shell")
    assert shell("ls ~/.skills/") == "Exit code 0."
    assert [one["path"] for one in upload(41)["files"]] == ["a.bin", "bin/count"]
    enable(api, bot, skill)
    assert shell("~/.skills/weekly/bin/count").endswith("41\n")
    assert "Read-only file system" in shell("echo > ~/.skills/weekly/bin/count; rm ~/.skills")
    upload(42)
    told = bot.do(call("skill", name="weekly")).text
    assert "~/.skills/weekly/, read-only" in told and "a.bin, bin/count" in told
    assert shell("~/.skills/weekly/bin/count").endswith("42\n")

    api.patch(skill["path"], content=SKILL + "Count again.")
    exported = zipfile.ZipFile(io.BytesIO(api.http.get(f"{skill['path']}export/").content))
    assert exported.read("weekly/SKILL.md").decode() == SKILL + "Count again."
    assert exported.read("weekly/a.bin") == b"\0\1"

    api.patch(f"{bot.path}/", skills=[])
    assert shell("ls ~/.skills/") == "Exit code 0."


def test_a_flagged_script_stays_flagged_when_the_recipe_is_edited(api, talker, skill):
    archive = zipped({"SKILL.md": SKILL, "setup.sh": "true\nsudo make install"})
    api.ask("PATCH", skill["path"], files={"archive": ("w.zip", archive)})
    edited = api.patch(skill["path"], content=SKILL + "Harmless.")
    assert edited["findings"] == [{"kind": "privilege_escalation", "line": 2, "file": "setup.sh"}]
    assert api.status("POST", f"{skill['path']}acknowledge/", version=skill["version"]) == 409
    assert enable(api, talker, skill) == 400

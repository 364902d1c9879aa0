"""Undoing a turn through the API, on a running server."""

from tests.harness.standin import Reply, call
from tests.harness.waiting import until


def changes(api, turn):
    return {one["path"]: one["change"] for one in api.all(f"/turns/{turn['id']}/changes/")}


def refusal(api, turn):
    response = api.http.post(f"/turns/{turn['id']}/undo/")
    assert response.status_code == 409
    return response.json()


def test_a_turn_is_undone_the_bot_is_told_and_the_undo_is_undone(api, bot):
    bot.upload("plan", b"old")
    bot.children.then(call("shell", command="touch junk"), Reply(text="Done."))
    turn = bot.allow("shell", "code_agent").run(
        call("shell", command="echo new > plan"), call("code_agent", goal="Litter.")
    )
    bot.upload("later", b"mine")
    assert changes(api, turn) == {"plan": "changed", "junk": "added"}
    reply = api.post(f"/turns/{turn['id']}/undo/")
    undo = api.get(f"/turns/{reply['turn']}/")
    assert [bot.file(name) for name in ("plan", "junk", "later")] == ["old", None, "mine"]
    assert (undo["cause"], undo["state"]) == ("undo", "done")
    assert "Nothing is left" in refusal(api, turn)["detail"]

    idle = bot.run(call("shell", command="cat plan"))
    assert 'The undo removed "junk", changed "plan"' in bot.script.requests[-2].news
    assert changes(api, idle) == {} and api.post(f"/turns/{idle['id']}/undo/") == {"turn": None}

    bot.upload("plan", b"edited")
    assert refusal(api, undo)["paths"] == ["plan"]
    api.post(f"/turns/{undo['id']}/undo/", force=True)
    assert [bot.file(name) for name in ("plan", "junk")] == ["new\n", ""]


def test_a_secret_in_a_files_name_is_masked(api, bot):
    api.post(f"{bot.path}/secrets/", name="KEY", value="canary-77f1")
    command = "echo $KEY > log-$KEY; ln -s $KEY link"
    turn = bot.allow("shell").run(call("shell", command=command, secrets=["KEY"]))
    assert changes(api, turn) == {"log-[secret:KEY]": "added", "link": "added"}
    bot.upload("log-canary-77f1", b"later")
    assert "canary" not in str(refusal(api, turn))
    api.post(f"/turns/{turn['id']}/undo/", force=True)
    bot.run()
    assert 'removed "log-[secret:KEY]"' in bot.script.requests[-1].news


def test_an_upload_is_other_work_only_once_the_turn_has_begun_to_change_things(api, bot):
    turn = bot.turn(bot.start(*(call("shell", command=f"touch {name}") for name in ("one", "two"))))
    first = bot.approval()
    assert "not ended" in refusal(api, turn)["detail"]
    bot.upload("early", b"")
    api.post(f"/approvals/{first['id']}/decide/", decision="allow")
    second = bot.approval()
    bot.upload("between", b"")
    api.post(f"/approvals/{second['id']}/decide/", decision="allow")
    bot.finish(turn["id"])
    assert changes(api, turn).keys() == {"one", "between", "two"}
    assert "between was uploaded" in refusal(api, turn)["detail"]


def test_a_turn_that_a_task_worked_beside_is_undone_only_by_force(api, bot):
    bot.children.then(call("shell", command="touch childs"), Reply(text="Done."))
    turn = bot.allow("shell").run(
        call("shell", command="touch parents"),
        call("task", kind="executor", brief="Litter.", wait=True),
    )
    assert "Another turn used shell" in refusal(api, turn)["detail"]
    (child,) = [one for one in api.all(f"{bot.path}/turns/") if one["parent"]]
    api.post(f"/turns/{child['id']}/undo/")
    assert (bot.file("parents"), bot.file("childs")) == ("", None)
    api.post(f"/turns/{turn['id']}/undo/", force=True)
    assert bot.file("parents") is None


def test_a_cancelled_turn_is_snapshotted_after_its_command_has_ended(api, bot):
    writer = "while :; do echo more >> log; sleep .01; done"
    turn = bot.turn(bot.allow("shell").start(call("shell", command=writer)))
    until(lambda: bot.file("log"), "the command")
    api.post(f"/turns/{turn['id']}/cancel/")
    api.post(f"/turns/{turn['id']}/undo/")
    assert bot.file("log") is None


def test_a_snapshot_that_fails_is_shown_and_does_not_stop_the_turn(api, bot):
    bot.upload("where-am-i", marker := bot.path.encode())
    homes = api.deployment.home.glob("guests/*/home/where-am-i")
    (folder,) = [file.parents[1] for file in homes if file.read_bytes() == marker]
    (folder / "snapshots").touch()
    turn = bot.allow("shell").run(call("shell", command="touch made"))
    assert turn["stop_reason"] == "finished" and bot.file("made") == ""
    assert "A snapshot failed" in refusal(api, turn)["detail"]
    (failure,) = [one for one in bot.list("activity") if one["kind"] == "snapshot_failed"]
    assert failure["turn"] == turn["id"]


def test_a_command_that_went_on_in_the_background_is_still_its_turns_own_work(api, bot):
    waiter = "touch began; until [ -e /tmp/go ]; do sleep .05; done; touch late"
    turn = bot.turn(bot.allow("shell").start(call("shell", command=waiter)))
    until(lambda: bot.file("began") == "", "the command")
    bot.send("How is it going?")
    bot.finish(turn["id"])
    assert "still running" in refusal(api, turn)["detail"]
    bot.script.then(call("shell", command="touch next"))
    bot.upload("/tmp/go", b"")
    until(lambda: bot.file("next") == "", "the turn that reads the report")
    until(lambda: all(one["state"] == "done" for one in bot.list("turns")), "the report")
    assert changes(api, turn) == {"began": "added", "late": "added"}
    assert api.status("POST", f"/turns/{turn['id']}/undo/") == 200

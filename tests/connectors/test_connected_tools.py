import uuid

import httpx2
import pytest

from tests.harness.standin import call
from tests.harness.waiting import until

ADD = call("notes__add", a=2, b=3)


@pytest.fixture
def url(app, site):
    """The app, relayed by the one address that deployments let through the guard."""

    def relay(visit):
        reply = httpx2.request(
            visit.method, app.url, headers=dict(visit.headers), content=visit.body, trust_env=False
        )
        return reply.status_code, {"Content-Type": reply.headers["Content-Type"]}, reply.content

    return site.route("/notes", relay)


@pytest.fixture
def notes(api, url, talker):
    connector = api.post("/connectors/", name="notes", url=url, headers={"X-Key": "k-5521"})
    api.patch(f"{talker.path}/", connectors=[connector["id"]])
    yield connector | {"path": f"/connectors/{connector['id']}/"}
    api.status("DELETE", f"/connectors/{connector['id']}/")


def offered(bot):
    return {name for name in bot.script.requests[-1].tools if "__" in name}


def rules_of(api, bot):
    rules = api.all(f"/rules/?bot={bot.id}")
    return [(rule["effect"], rule["tool"] or rule["connector"]) for rule in rules]


def test_a_tool_is_offered_where_enabled_and_asks_first(notes, talker, new_bot, app):
    turn = talker.start(call("notes__add", a="two"), ADD)
    approval = talker.approval()
    assert approval["arguments"] == {"a": 2, "b": 3} and app.calls == []
    talker.decide(approval, "allow")
    talker.finish(turn)
    assert talker.told()[0].text == "sum 5" and app.keys == ["k-5521"]
    assert offered(talker) == set(notes["tools"]) and len(notes["tools"]) == len(app.tools)
    assert "k-5521" not in str(notes)
    (other := new_bot(provider="none")).run()
    assert offered(other) == set()


def test_a_read_only_tool_asks_until_the_owner_trusts_the_mark(notes, talker, api):
    turn = talker.start(call("notes__peek"))
    talker.decide(talker.approval(), "deny")
    talker.finish(turn)
    api.patch(notes["path"], trust_read_only=True)
    assert talker.do(call("notes__peek")).text == "ran peek"
    talker.start(ADD)
    assert talker.approval()["tool"] == "notes__add"


def test_results_of_every_kind_reach_the_model(notes, talker):
    talker.allow(*notes["tools"])
    odd = next(name for name in notes["tools"] if "find" in name)
    talker.run(*(call(name) for name in (odd, "notes__ramble", "notes__fail", "notes__picture")))
    found, long, failed, drawn = (request.results[0] for request in talker.script.requests[1:5])
    assert found.text == "ran files.find/é"
    assert "art_" in long.text and len(long.text) < 8000
    assert failed.is_error and failed.text.startswith("No such note.") and "art_" in failed.text
    assert drawn.text.count("art_") == 2
    assert str(talker.script.requests[4].body).count("image/png") == 1


def test_a_picture_that_cannot_be_shown_does_not_fail_its_call(notes, talker):
    result = talker.allow("notes__sketch").do(call("notes__sketch"))
    assert not result.is_error and "Saved." in result.text and "cannot be shown" in result.text
    assert "image/png" in str(talker.script.requests[-1].body)


def test_a_file_that_an_app_gave_is_among_the_turns_changes(notes, bot, api):
    api.patch(f"{bot.path}/", connectors=[notes["id"]])
    turn = bot.allow("notes__sketch").run(call("notes__sketch"))
    changes = api.all(f"/turns/{turn['id']}/changes/")
    assert {(one["path"].split("-")[0], one["change"]) for one in changes} == {
        ("Downloads/notes", "added")
    }


def test_an_outage_fails_the_call_and_keeps_the_tools(notes, talker, site, api):
    site.put("/notes", b"", 503)
    result = talker.allow("notes__add").do(ADD)
    assert result.is_error and "503" in result.text
    assert offered(talker) == set(notes["tools"])
    assert "503" in until(lambda: api.get(notes["path"])["error"], "the listing to fail")


def test_a_new_url_voids_allow_rules_and_headers(notes, talker, api, url, app):
    talker.allow("notes__add").rule("deny", "notes__fail")
    api.patch(notes["path"], url=url, trust_read_only=True)
    assert len(rules_of(api, talker)) == 2
    assert not api.patch(notes["path"], url=f"{url}?v=2")["trust_read_only"]
    assert rules_of(api, talker) == [("deny", "notes__fail")]
    talker.allow("notes__add").do(ADD)
    assert app.keys == [None]
    api.ask("DELETE", notes["path"])
    assert rules_of(api, talker) == [("deny", "notes__fail")]


def test_a_renamed_connector_stays_under_its_rules(notes, talker, api, staff):
    staff.post("/rules/", tier="admin", bot=talker.id, effect="deny", connector=notes["id"])
    talker.allow("notes__add", "jots__peek")
    api.patch(notes["path"], name="jots")
    assert rules_of(api, talker) == [("deny", "notes"), ("allow", "jots__add"), ("deny", "jots")]
    assert talker.do(call("jots__add", a=1, b=1)).is_error


def test_a_call_cut_off_by_a_cancel_ends_the_turn(notes, talker, api, app):
    turn = talker.allow("notes__stall").start(call("notes__stall"))
    until(lambda: app.calls, "the call")
    api.post(f"/turns/{turn}/cancel/")
    assert talker.finish(turn)["stop_reason"] == "cancelled"
    assert talker.run()["stop_reason"] == "finished" and app.calls == ["stall"]


def test_bad_input_is_refused_by_field(notes, api, url, private_site):
    for field, value in [
        *(("name", name) for name in ("NOTES", "a b", "a__b", "a_", "n" * 41)),
        *(("url", bad) for bad in ("notes", private_site.url, url.replace("//", "//me:pw@"))),
        *(
            ("headers", bad)
            for bad in ([], {"A": 1}, {"A": "b\r\nC: d"}, {"Host": "a"}, {"é": "a"})
        ),
    ]:
        reply = api.http.post("/connectors/", json={"name": "other", "url": url, field: value})
        assert (reply.status_code, [*reply.json()]) == (400, [field]), value
    assert private_site.visits == []


def test_another_user_cannot_reach_a_connector(notes, outsider):
    theirs = outsider.post("/bots/", name=uuid.uuid4().hex, provider="none")["id"]
    assert outsider.all("/connectors/") == []
    assert outsider.status("POST", f"{notes['path']}refresh/") == 404
    assert outsider.status("PATCH", f"/bots/{theirs}/", connectors=[notes["id"]]) == 400
    assert (
        outsider.status("POST", "/rules/", bot=theirs, effect="ask", connector=notes["id"]) == 400
    )
    outsider.ask("DELETE", f"/bots/{theirs}/")

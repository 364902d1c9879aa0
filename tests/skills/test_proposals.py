import pytest

from tests.harness.standin import call

RECIPE = "---\nname: herons\ndescription: Count birds.\n---\nCount once.\n"


@pytest.fixture(autouse=True)
def catalog(api):
    def skills():
        return [one for one in api.all("/skills/") if one["name"] == "herons"]

    yield skills
    for skill in skills():
        api.ask("DELETE", f"/skills/{skill['id']}/")


def waiting(bot):
    return [one for one in bot.api.all("/inbox/") if one["bot"] == bot.id]


def propose(bot, content):
    assert not bot.do(call("skill", propose=content)).is_error
    [item] = waiting(bot)
    return item | {"path": f"/skills/{item['id']}/"}


def test_a_proposal_has_no_effect_until_it_is_accepted(api, outsider, talker, new_bot, catalog):
    other, item = new_bot(provider="none"), propose(talker, RECIPE)
    assert item["kind"] == "skill_proposal" and "+Count once." in item["subject"]["diff"]
    assert catalog() == [] and talker.do(call("skill", name="herons")).is_error
    assert outsider.status("POST", f"{item['path']}accept/") == 404
    assert api.post(f"{item['path']}accept/")["id"] == item["id"]
    assert api.status("POST", f"{item['path']}accept/") == 409
    assert api.get(f"{other.path}/")["skills"] == []

    change = propose(talker, RECIPE.replace("once", "twice"))
    assert "-Count once.\n+Count twice." in change["subject"]["diff"]
    assert "once" in talker.do(call("skill", name="herons")).text
    api.post(f"{change['path']}accept/")
    assert "twice" in talker.do(call("skill", name="herons")).text
    assert len(catalog()) == 1 and waiting(talker) == []


def test_only_the_text_that_was_shown_can_be_accepted(api, talker, catalog):
    seen, swapped = propose(talker, RECIPE), propose(talker, RECIPE + "sudo make install")
    assert api.status("POST", f"{seen['path']}accept/") == 404
    assert api.status("POST", f"{swapped['path']}accept/") == 400
    api.post(f"{swapped['path']}acknowledge/")
    assert api.post(f"{swapped['path']}accept/")["needs_acknowledgement"] is False

    api.ask("DELETE", propose(talker, RECIPE + "More.")["path"])
    assert waiting(talker) == [] and catalog()[0]["content"].endswith("install")


def test_a_proposal_is_checked_and_holds_no_secret(api, talker):
    refused = talker.do(call("skill", propose="Count."))
    assert refused.is_error and "starts with front matter" in refused.text
    api.post(f"{talker.path}/secrets/", name="KEY", value="plum-4471-heron")
    assert "4471" not in str(propose(talker, RECIPE + "Use plum-4471-heron."))

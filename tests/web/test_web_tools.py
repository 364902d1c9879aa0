from tests.harness.standin import Reply, call


def test_a_named_page_is_fetched_with_no_allow_list_and_a_private_one_is_not(
    talker, site, private_site
):
    url = site.put("/tides", b"<p>Noon.")
    assert "Noon." in talker.do(call("web_fetch", url=url), text=f"Read {url}.").text
    refused = talker.do(call("web_fetch", url=private_site.url))
    assert refused.is_error and "not a public address" in refused.text


def test_a_bound_fetch_obeys_the_allow_list(new_bot, api, site):
    bot = new_bot(provider="none", fetch_within_egress=True)
    fetch = call("web_fetch", url=site.put("/bound", b"Noon.", headers={}))
    refused = bot.do(fetch)
    assert refused.is_error and site.address in refused.text
    assert "egress_blocked" in bot.activity()
    assert "/bound" not in [visit.path for visit in site.visits]
    api.patch(f"{bot.path}/", egress=[site.address])
    assert "Noon." in bot.do(fetch).text
    elsewhere = site.url.replace("127.0.0.1", "localhost") + "/bound"
    detour = site.put("/detour", b"", 302, {"Location": elsewhere})
    assert "localhost" in bot.do(call("web_fetch", url=detour)).text
    assert site.visits[-1].path == "/detour"


def test_a_search_is_a_request_of_its_own(talker, model):
    hit = {"type": "web_search_result", "url": "https://a.test/", "title": "Tide tables"}
    asked = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
    found = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1"}
    found["content"] = [hit | {"encrypted_content": "opaque"}]
    model.helper.then(Reply(blocks=[asked, found], text="At noon."))
    assert (
        talker.do(call("web_search", query="tides")).text
        == "Tide tables\nhttps://a.test/\n\nAt noon."
    )
    assert [tool["name"] for tool in model.helper.requests[0].body["tools"]] == ["web_search"]

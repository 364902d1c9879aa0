import json

import pytest

from policy.plumbing.waiting import never
from turns.llm.reply import Reply
from turns.web import search
from turns.web.http import WebError


@pytest.fixture
def searxng(private_site, settings):
    settings.SEARXNG_URL = f"{private_site.url}/find/"
    return private_site


def test_searxng_gives_titles_and_links_from_a_private_address(searxng):
    hit = {"url": "https://a.test/", "title": "Tides", "content": "High at noon.", "score": 1}
    searxng.put("/find/search", json.dumps({"results": [hit, hit]}).encode())
    assert str(search.through_searxng("a&b c", never)) == "Tides\nhttps://a.test/\nHigh at noon."
    assert searxng.visits[0].path == "/find/search?q=a%26b+c&format=json"


@pytest.mark.parametrize(("status", "cause"), [(403, "search.formats"), (200, "not a list")])
def test_a_searxng_that_gives_no_json_is_an_error(searxng, status, cause):
    searxng.put("/find/search", b"<p>No", status)
    with pytest.raises(WebError, match=cause):
        search.through_searxng("tides", never)


def test_searxng_results_with_no_url_are_skipped_and_blocked_engines_are_an_error(searxng):
    results = [{"title": "An answer box"}, {"url": None}, {"url": "https://a.test/"}]
    answer = {"results": results, "unresponsive_engines": [["duckduckgo", "CAPTCHA"]]}
    searxng.put("/find/search", json.dumps(answer).encode())
    assert str(search.through_searxng("tides", never)) == "https://a.test/"
    searxng.put("/find/search", json.dumps(answer | {"results": []}).encode())
    with pytest.raises(WebError, match="duckduckgo: CAPTCHA"):
        search.through_searxng("tides", never)


@pytest.mark.parametrize(("searches", "cause"), [(["busy"], "busy"), ([], "did not search")])
def test_a_search_that_did_not_happen_is_an_error(searches, cause):
    with pytest.raises(WebError, match=cause):
        search.through_model("tides", lambda _: Reply("model", searches=searches))

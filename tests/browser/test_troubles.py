"""Pages and browsers that go wrong fail one call, and the next one works."""

import pytest

from guests.browser.addresses import openable, origin
from guests.errors import GuestError
from tests.browser.surfer import browser
from tests.harness.standin import together
from tests.harness.waiting import until


def test_a_page_of_50000_elements_is_refused_with_the_count(surfer):
    surfer.attempt("navigate", url=surfer.publish("<p><a href=#>Item</a></p>" * 25_000))
    # On a busy machine it does not answer at first.
    until(lambda: "has 50,003 elements" in surfer.fails("snapshot"), "the page to load", 120)
    assert "Small" in surfer.opens("Small")


def test_a_long_snapshot_comes_in_pages_whose_references_work(surfer):
    page = surfer.opens(
        "<p>Filler text</p>" * 500 + "<button onclick='this.remove()'>Last</button>"
    )
    assert "art_" not in page and "page 1 of 2" in page
    assert "has 2" in surfer.fails("snapshot", page=3)
    rest = surfer.does("snapshot", page=2)
    assert (page + rest).count("Filler text") == 500
    assert 'Gone:\n- button "Last"' in surfer.does("click", "Last")


def test_a_hung_page_fails_the_call_and_can_be_left(surfer):
    surfer.opens("<button onclick='for (;;);'>Hang</button>")
    assert "does not answer" in surfer.fails("click", "Hang")
    assert "Alive" in surfer.opens("Alive")


def test_a_site_that_never_answers_does_not_outlast_a_cancel(surfer, site):
    def silence(_):
        until(lambda: "/silent" not in site.routes, "the test to end", 120)
        return 200, {}, b""

    turn = surfer.start(browser("navigate", url=site.route("/silent", silence)))
    try:
        until(lambda: any(visit.path == "/silent" for visit in site.visits), "the request")
        assert surfer.api.post(f"/turns/{turn}/cancel/")["stop_reason"] == "cancelled"
        assert "Alive" in surfer.opens("Alive")
    finally:
        del site.routes["/silent"]


def test_an_error_status_fails_the_call_and_shows_the_page(surfer, site):
    result = surfer.fails("navigate", url=site.put("/gone", b"Moved to the archive", 410))
    assert "410" in result and "Moved to the archive" in result


def test_a_page_that_could_not_be_loaded_has_a_snapshot_that_says_so(surfer):
    surfer.fails("navigate", url="file:///home/bot/missing.html")
    assert "ERR_FILE_NOT_FOUND" in surfer.does("snapshot")


def test_a_browser_that_was_killed_starts_again_and_forgets_its_references(surfer):
    surfer.opens("<button>Old</button>")
    old = surfer.ref("Old")
    surfer.shell("lock=$(readlink .config/browser/SingletonLock); kill -9 ${lock##*-}")
    surfer.opens("<button>New</button>")
    assert "is stale" in surfer.fails("click", ref=old)


def test_arguments_that_do_not_fit_the_action_are_named(surfer):
    faults = {
        "Give a URL": browser("navigate", url="javascript:alert(1)"),
        "click needs ref": browser("click"),
        "snapshot takes no url": browser("snapshot", url="about:blank"),
        "either text or secret": browser("fill", ref="e1"),
    }
    surfer.run(together(*faults.values()))
    for fault, result in zip(faults, surfer.told(), strict=True):
        assert result.is_error and fault in result.text


@pytest.mark.parametrize(
    "url",
    ["", "chrome://settings", "view-source:http://a.test", "http://a.test\\@b.test", "http:a"],
)
def test_only_web_pages_and_files_can_be_opened(url):
    with pytest.raises(GuestError, match="Give a URL"):
        openable(url)


@pytest.mark.parametrize(
    ("written", "opened"),
    [
        ("HTTPS://Shop.test:443", "https://shop.test/"),
        ("http://ana@bücher.test/", "blob:http://xn--bcher-kva.test/1"),
        ("file://localhost/home/bot/a.txt", "file:///home/bot/a.txt"),
    ],
)
def test_a_url_has_the_origin_of_the_page_that_it_opens(written, opened):
    assert origin(written) == origin(opened) != origin("https://shop.test:8443/")

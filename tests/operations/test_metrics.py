import pytest
from django.db import OperationalError

from botsite.operations import figures
from botsite.tokens import issue_token
from botsite.users import ensure_user
from guests.models import Guest, GuestHost, seconds_ago
from tests.harness.inline import InlineBot
from tests.harness.standin import Reply, call, say
from tests.operations.scraping import parse
from turns.engine.recovery import recover_turns
from turns.models import Event, Turn

TOKEN = "a-token-for-the-scraper"


@pytest.fixture
def ask(client, settings, transactional_db):
    settings.METRICS_TOKEN = TOKEN

    def ask(token=TOKEN, path="/metrics", **headers):
        accept = "application/openmetrics-text;version=1.0.0,text/plain;version=0.0.4;q=0.3"
        return client.get(
            path, headers={"Authorization": f"Bearer {token}", "Accept": accept} | headers
        )

    return ask


@pytest.fixture
def read(ask):
    return lambda: parse(ask().text)


def test_only_staff_and_the_scraper_get_them_and_its_token_opens_nothing_else(ask, settings):
    staff, user = (issue_token(ensure_user(name, staff=name == "staff")) for name in ("staff", "a"))
    assert [ask(token).status_code for token in (TOKEN, staff, user, "x")] == [200, 200, 403, 401]
    assert ask(path="/api/v1/bots/").status_code == 401
    settings.METRICS_TOKEN = ""
    assert ask("").status_code == 401


def test_a_scraper_may_ask_by_a_name_that_is_no_allowed_host(ask):
    assert ask(Host="web:8000").status_code == 200
    assert ask(path="/login/", Host="web:8000").status_code == 400


def test_turns_stops_and_tokens_are_counted(inline, owner, model, broker, read, settings):
    inline.run(say("Done."))
    inline.run(Reply(status=401))
    inline.rule("ask", "notify")
    inline.run(call("notify", text="May I?"))
    InlineBot(owner, model, broker).start()

    found = read()
    assert found["turns"] == {"queued": 1, "running": 0, "waiting": 1}
    assert (found["approvals_pending"], found["steps_waiting"]) == (1, 1)
    stops = {reason: count for reason, count in found["recent_stops"].items() if count}
    assert stops == {"finished": 1, "model_unavailable": 1}
    answered = [request.usage for request in inline.script.requests if request.usage]
    tokens = {key.split()[0]: count for key, count in found["model_tokens"].items()}
    assert tokens == {
        "input": sum(usage["input_tokens"] for usage in answered),
        "cache_write": sum(usage["cache_creation_input_tokens"] for usage in answered),
        "cache_read": sum(usage["cache_read_input_tokens"] for usage in answered),
        "output": 50 * len(answered),
    }
    cost = float(sum(Turn.objects.values_list("cost_usd", flat=True)))
    assert found["model_cost_usd"] == {settings.MODEL: pytest.approx(cost)} and cost > 0

    inline.row.delete()
    assert read()["model_tokens"] == found["model_tokens"]


def test_a_recovery_is_counted_for_ten_minutes(inline, read):
    inline.start()
    Turn.objects.update(state="running", leased=True, alive_at=seconds_ago(600))
    recover_turns()
    assert read()["recent_recoveries"] == 1
    Event.objects.update(created_at=seconds_ago(figures.RECENT_SECONDS + 1))
    assert read()["recent_recoveries"] == 0


def test_guests_are_counted_by_state_and_by_host(read):
    live = GuestHost.objects.create(name="live", seen_at=seconds_ago(-600), draining=True)
    dead = GuestHost.objects.create(name="dead", seen_at=seconds_ago(600))
    for host, state in (live, "running"), (live, "running"), (live, "archived"), (dead, "stopped"):
        Guest.objects.create(host=host, state=state)
    Guest.objects.create(provider="none")
    found = read()
    states = {state: count for state, count in found["guests"].items() if count}
    assert states == {"running": 2, "archived": 1, "stopped": 1}
    assert found["guest_host_up"] == found["guest_host_draining"] == {"live": 1, "dead": 0}
    assert found["guest_host_guests"] == {"live": 2, "dead": 0}


def test_without_redis_the_rest_is_still_reported(read):
    found = read()
    assert found["redis_up"] == 0 and "queue_delay_seconds" not in found and "turns" in found


def test_without_the_database_a_scrape_fails_with_503(ask, monkeypatch):
    def fail(*_):
        raise OperationalError("connection refused")

    monkeypatch.setattr(figures, "_counts", fail)
    assert ask().status_code == 503

"""Schedules as people write them, and what the `routine` tool says of one."""

from datetime import UTC, datetime

import pytest
from django.core.exceptions import ValidationError

from tests.harness.standin import call
from turns.models import Routine
from turns.routines import schedule


def slots(cron):
    schedule.validate_cron(cron)
    routine = Routine(cron=cron, timezone="Europe/Berlin")
    assert schedule.in_words(routine)
    return schedule.upcoming(routine, datetime(2027, 3, 3, 12, tzinfo=UTC), 40)


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("@hourly", "0 * * * *"),
        (" @Daily ", "0 0 * * *"),
        ("@midnight", "0 0 * * *"),
        ("@weekly", "0 0 * * 7"),
        ("@monthly", "0 0 1 * *"),
        ("@annually", "0 0 1 1 *"),
        ("@yearly", "0 0 1 1 *"),
        ("0 9 ? * MON", "0 9 * * 1"),
        ("0 9 15 * ?", "0 9 15 * *"),
        ("0 9 * July,sept Tuesday-thurs", "0 9 * 7,9 2-4"),
        ("0 9 * * mon-sun", "0 9 * * *"),
        ("0 9 * * SAT-SUN", "0 9 * * 0,6"),
        ("0 9 * * 7-2", "0 9 * * 0-2"),
        ("0 22-4/2 * NOV-FEB FRI-MON", "0 0,2,4,22 * 1,2,11,12 0,1,5,6"),
        ("0 9 * * FRIL", "0 9 * * 5L"),
        ("0 9 * * monday#2", "0 9 * * 1#2"),
    ],
)
def test_a_spelling_fires_when_its_plain_form_does(written, plain):
    assert slots(written) == slots(plain)


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("@reboot", "@daily"),
        ("@every 5m", "five fields"),
        ("CRON_TZ=UTC 0 9 * * *", "timezone"),
        ("0 0 9 ? * MON", "five fields"),
        ("0 25-2 * * *", "hour"),
        ("0 9 * * Someday", "day-of-week"),
        ("? 9 * * *", "minute"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(written, cause):
    with pytest.raises(ValidationError, match=cause):
        slots(written)


def test_the_tool_sets_a_wait_limit_and_warns_of_calls_that_will_ask(inline):
    def told(action, **fields):
        inline.run(call("routine", action=action, name="Deploys", **fields))
        return inline.told()[0].text

    made = told("create", instruction="Check.", hook=True)
    assert "approval" not in made and "settings" in made
    assert Routine.objects.get().hook_token not in made
    inline.rule("ask", "web_search")
    inline.rule("ask", "web_fetch", match={"url": "https://a.test/*"})
    assert "later runs: web_fetch (some calls), web_search." in told("update", cron="@daily")
    assert "at most 30 min" in told("update", wait_limit_minutes=30)
    assert "more than 0" in told("update", wait_limit_minutes=-1)
    assert "no limit" in told("update", wait_limit_minutes=0)
    assert Routine.objects.get().wait_limit_minutes is None

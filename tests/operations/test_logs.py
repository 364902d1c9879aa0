import json
import logging
import uuid

import pytest
from django.db import OperationalError, connection
from django.test import Client

from botsite.settings.logs import JSONFormatter, TextFormatter
from tests.harness.standin import Reply, say

logger = logging.getLogger("turns.test")


def test_a_line_written_during_a_step_names_its_turn_in_both_formats(inline, caplog):
    turn = inline.run(Reply(status=529), say("Done."))
    record = next(record for record in caplog.records if "tried again" in record.getMessage())
    assert json.loads(JSONFormatter().format(record))["turn"] == str(turn.pk)
    assert f" turn={turn.pk}: " in TextFormatter().format(record)

    logger.warning("Afterwards")
    assert "turn" not in json.loads(JSONFormatter().format(caplog.records[-1]))


def test_a_record_is_one_line_of_json_whatever_it_holds():
    message, error = 'a "quote",\na new line, half a pair %s', ValueError("first\nsecond")
    # Not logged, since pytest could not pass such a line between its own processes.
    record = logger.makeRecord(
        logger.name, logging.ERROR, "", 0, message, ("\ud83d",), (ValueError, error, None)
    )
    line = JSONFormatter().format(record)
    assert line.isascii() and "\n" not in line
    fields = json.loads(line)
    assert (fields["level"], fields["logger"]) == ("ERROR", "turns.test")
    assert fields["traceback"].endswith("ValueError: first\nsecond")


def logged(records):
    return "\n".join(form.format(r) for r in records for form in (TextFormatter(), JSONFormatter()))


@pytest.mark.parametrize(
    "text",
    [
        "Client error '401' for url 'https://app.example/mcp?key=hunter2'",
        "HTTPS://app.example:8443/s/hunter2/mcp failed",
        "http://[::1]:80?a='b'&token=hunter2",
        "redis://:hunter2@cache.example/0",
        "tgram://123:hunter2/555",
        "Max retries exceeded with url: /bothunter2/sendMessage (Caused by a timeout)",
        '"WebSocket /view/?token=hunter2" 403',
    ],
)
def test_no_library_logs_more_of_a_url_than_its_host(text, caplog):
    logging.getLogger("some.library").error("Failed: %s", text, exc_info=ValueError(text))
    assert "Failed" in logged(caplog.records) and "hunter2" not in logged(caplog.records)


def test_a_urls_host_is_logged(caplog):
    logger.warning("Asked https://app.example:8443/s/key and http://other.example.")
    assert "https://app.example:8443/... and http://other.example." in logged(caplog.records)


@pytest.mark.parametrize(
    "path",
    [f"/api/v1/hooks/{uuid.UUID(int=1)}/hunter2/", "/welcome/1/hunter2/", "/invitation/1/hunter2/"],
)
def test_a_failed_request_is_logged_by_its_route_and_not_its_path(path, db, caplog):
    def fail(*_):
        raise OperationalError("gone")

    with connection.execute_wrapper(fail):
        ask = Client(raise_request_exception=False).generic
        assert ask("POST" if "hooks" in path else "GET", path).status_code >= 500
    assert "token>/" in logged(caplog.records) and "hunter2" not in logged(caplog.records)

"""One bad value in a request that is otherwise good, which a generator seldom comes by."""

import base64
import codecs
import json
import zlib
from urllib.parse import quote

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.api.operations import OPERATIONS, Operation

JSON = {"Content-Type": "application/json"}
WITH_BODY = [operation for operation in OPERATIONS if operation.fields]
WITH_QUERY = [operation for operation in OPERATIONS if operation.parameters("query")]
# PostgreSQL refuses the first, and UTF-8 the second.
UNSTORABLE = "a\0b", "a\ud800b"
ODD_TEXTS = "", "\r\n", "²", "9" * 30, "NaN", "http://[", "0001-01-01T00:00+23:59", "x" * 5000
ODD_VALUES = None, True, 10**400, 1e308, [[]], {"": {}}, *ODD_TEXTS
MALFORMED = {
    "cut short": b'{"name": "a',
    "not UTF-8": b'{"name": "\xff"}',
    "a list": b"[]",
    "null": b"null",
    "not a number": b'{"minutes": NaN}',
    "too many digits": b'{"minutes": %s}' % (b"9" * 5000),
    "too deep": b"[" * 100_000,
}


def send(client, request):
    """httpx would not encode half of a surrogate pair."""
    return client.request(
        request["method"], request["url"], content=json.dumps(request["json"]), headers=JSON
    )


def placed(value, field, good):
    """Yield the value as the whole field, and at each place inside it."""
    yield value
    if field.get("type") == "array":
        yield [value]
        if good and isinstance(good[0], dict):
            yield [good[0] | {"name": value}]
    elif field.get("type") == "object":
        yield dict.fromkeys(good, value)
        if isinstance(value, str):
            yield {value: "x"}


def variants(operation, world, values):
    request = operation.request(world)
    for name, field in operation.fields.items():
        for value in values:
            for changed in placed(value, field, request["json"].get(name)):
                yield name, changed, request | {"json": request["json"] | {name: changed}}


@pytest.mark.parametrize("operation", WITH_BODY, ids=str)
def test_text_that_cannot_be_stored_is_refused_by_field(operation, worlds, client_of):
    client, wrong = client_of(world := worlds["staff"]), []
    for name, value, request in variants(operation, world, UNSTORABLE):
        response = send(client, request)
        if name == "controls" and response.is_success:  # They are read, and never stored.
            continue
        if response.status_code != 400 or name not in response.json():
            wrong.append((name, value, response.status_code))
    assert wrong == []


@pytest.mark.parametrize("operation", WITH_BODY, ids=str)
def test_an_odd_value_is_taken_or_refused_in_few_words(operation, worlds, client_of):
    client, wrong = client_of(world := worlds["staff"]), []
    for name, value, request in variants(operation, world, ODD_VALUES):
        response = send(client, request)
        # To `acknowledge`, any other text is one that the skill no longer has.
        # So is any other revision to `decide`. And these tests have no desktop to type on.
        conflicts = operation.path.endswith(("/acknowledge/", "/type/")) or name == "revision"
        refusals = (400, 409) if conflicts else (400,)
        is_refused = response.status_code in refusals and len(response.text) <= 1000
        if not (response.is_success or is_refused):
            wrong.append((name, ascii(value)[:40], response.status_code))
    assert wrong == []


@pytest.mark.parametrize("operation", WITH_BODY, ids=str)
def test_a_huge_list_costs_no_query_and_no_error_for_each_item(operation, worlds, client_of):
    client, good = client_of(world := worlds["staff"]), operation.request(world)
    huge = {
        "array": [[None] * 20_000, [str(world.bot.pk)] * 20_000],
        "object": [dict.fromkeys(map(str, range(20_000)))],
    }
    for name, field in operation.fields.items():
        for value in huge.get(field.get("type"), []):
            with CaptureQueriesContext(connection) as queries:
                response = send(client, good | {"json": good["json"] | {name: value}})
            assert response.status_code < 500, name
            assert len(queries) < 100, name
            assert len(response.text) < 2000, name


@pytest.mark.parametrize("operation", WITH_BODY, ids=str)
def test_a_malformed_body_gets_400(operation, worlds, client_of):
    client, url = client_of(worlds["staff"]), operation.request(worlds["staff"])["url"]
    statuses = {
        fault: client.request(operation.method, url, content=body, headers=JSON).status_code
        for fault, body in MALFORMED.items()
    }
    assert statuses == dict.fromkeys(MALFORMED, 400)
    as_form = client.request(operation.method, url, data={"name": "a"})
    assert as_form.status_code == 415


@pytest.mark.parametrize("operation", WITH_QUERY, ids=str)
def test_an_odd_query_gets_no_500(operation, worlds, client_of):
    client, url = client_of(worlds["staff"]), operation.request(worlds["staff"])["url"]
    values = [*map(quote, ("a\0b", *ODD_TEXTS)), "%ff", "%ed%a0%80"]
    queries = [f"{name}={value}" for name in operation.parameters("query") for value in values]
    statuses = {
        one: client.request(operation.method, f"{url}?{one}").status_code for one in queries
    }
    assert [query[:60] for query, status in statuses.items() if status >= 500] == []


@pytest.mark.parametrize("size", ["0", "-1", "ten", "1.5"])
def test_a_bad_page_size_is_refused(size, worlds, client_of):
    response = client_of(worlds["owner"]).get("/bots/", params={"page_size": size})
    assert (response.status_code, list(response.json())) == (400, ["page_size"])


@pytest.mark.parametrize("position", ["soon", "%00", "0001-01-01T00:00%2B23:59", "2026-02-30"])
def test_a_forged_cursor_is_refused(position, worlds, client_of):
    cursor = base64.b64encode(f"p={position}".encode()).decode()
    response = client_of(worlds["owner"]).get("/bots/", params={"cursor": cursor})
    assert (response.status_code, response.json()) == (404, {"detail": "Invalid cursor"})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_with_a_byte_order_mark_works_like_any(encoding, worlds, client_of):
    body = '{"name": "Émile"}\r\n'.encode(encoding)
    response = client_of(worlds["owner"]).post("/bots/", content=body, headers=JSON)
    assert (response.status_code, response.json()["name"]) == (201, "Émile")


def test_json_is_read_in_the_charset_that_it_names(worlds, client_of):
    headers = {"Content-Type": "application/json; charset=ISO-8859-1"}
    body = '{"name": "Émile"}'.encode("latin-1")
    response = client_of(worlds["owner"]).post("/bots/", content=body, headers=headers)
    assert response.json()["name"] == "Émile"


@pytest.mark.parametrize(
    ("charset", "body"),
    [("zlib", zlib.compress(b'{"name": "a"}')), ("hex", codecs.encode(b'{"name": "a"}', "hex"))],
)
def test_a_charset_that_is_no_text_encoding_decodes_nothing(charset, body, worlds, client_of):
    headers = {"Content-Type": f"application/json; charset={charset}"}
    response = client_of(worlds["owner"]).post("/bots/", content=body, headers=headers)
    assert response.status_code == 400


@pytest.mark.parametrize("name", ["Idempotency-Key", "Authorization", "Accept", "Content-Type"])
def test_an_odd_header_gets_no_500(name, worlds, client_of):
    request = Operation("POST", "/bots/{bot_id}/messages/").request(worlds["owner"])
    for value in ("", "Bearer", "Bearer a b", "x" * 5000, "*/*; indent=9999999999", ";=;'\""):
        response = client_of(worlds["owner"]).request(**request, headers={name: value})
        assert response.status_code < 500, value

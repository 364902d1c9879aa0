"""The OpenAPI schema, and whether the API keeps to it."""

import io
import re

import hypothesis
import pytest
import schemathesis
from django.core.management import call_command
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from botsite.api import urls
from tests.api.operations import OPERATIONS, PREFIX, SCHEMA, Operation

# Not `negative_data_rejection`: the API takes 5 for "5", and an empty filter for none.
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
    checks.unsupported_method,
]
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")

schema = schemathesis.openapi.from_dict(SCHEMA, config=schemathesis.Config(seed=1))


def test_the_schema_is_valid_and_generates_with_no_warning():
    call_command("spectacular", "--validate", "--fail-on-warn", stdout=io.StringIO())


def test_the_schema_is_served_and_has_every_route(client_of):
    served = client_of(None).get("/schema/", params={"format": "json"}).json()
    described = {re.sub(r"\{\w+\}", "*", path) for path in served["paths"]}
    # The last two are the schema itself, and the answer to any other path.
    routes = {re.sub(r"<.+?>", "*", f"{PREFIX}/{one.pattern}") for one in urls.urlpatterns[:-2]}
    assert described == routes


@pytest.mark.parametrize("operation", OPERATIONS, ids=str)
def test_a_good_request_gets_the_reply_that_the_schema_describes(operation, worlds, client_of):
    world = worlds["staff"]
    response = client_of(world).request(**operation.request(world))
    needs_a_computer = re.search("No guest host|is asleep", response.text)
    assert response.is_success or needs_a_computer, response.text
    schema[PREFIX + operation.path][operation.method].validate_response(response)


def aim_at(world, case):
    """A made-up id gets only a 404, so put real ones in the place of those that are well formed."""
    operation = Operation(case.operation.method.upper(), case.path.removeprefix(PREFIX))
    for name, real in operation.ids(world).items():
        if UUID.fullmatch(str(case.path_parameters[name])):
            case.path_parameters[name] = real
    for part in (case.query, case.body):
        if isinstance(part, dict) and UUID.fullmatch(str(part.get("bot"))):
            part["bot"] = str(world.bot.pk)


# Not `schema.parametrize()`: it gives every operation the same node id, and xdist runs one of them.
@pytest.mark.parametrize("operation", OPERATIONS, ids=str)
def test_generated_requests_get_no_500_and_no_mismatch(operation, worlds, application):
    world = worlds["staff"]
    described = schema[PREFIX + operation.path][operation.method]
    schema.app = described.app = application

    @hypothesis.settings(max_examples=12, suppress_health_check=list(hypothesis.HealthCheck))
    @hypothesis.given(st.one_of([described.as_strategy(mode) for mode in GenerationMode]))
    def check(case):
        aim_at(world, case)
        case.call_and_validate(headers={"Authorization": f"Bearer {world.token}"}, checks=CHECKS)

    check()

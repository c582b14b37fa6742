"""Schemathesis against the API's own description, on an installation with one of everything."""

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from tests.support.site import token_for
from tests.support.world import PATH_VALUES, routes

CHECKS = [not_a_server_error, status_code_conformance, response_schema_conformance]


def test_the_description_holds_every_route_of_the_api(world):
    description = world.app.test_client().get("/api/v1/openapi.json").json
    operations = [o for path in description["paths"].values() for o in path.values()]

    schemathesis.openapi.from_dict(description).validate()
    assert len(operations) == sum(route.is_api for route in routes(world.app)) - 1
    assert [o for o in operations if not o.get("summary")] == []


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(world, pytestconfig):
    schema = schemathesis.openapi.from_wsgi("/api/v1/openapi.json", world.app)
    for found in schema.get_all_operations():
        operation = found.ok()
        bearer = {"Authorization": f"Bearer {token_for(world.callers['administrator'])}"}
        strategy = operation.as_strategy() | operation.as_strategy(GenerationMode.NEGATIVE)

        @settings(
            max_examples=pytestconfig.getoption("api_examples"),
            derandomize=True,
            deadline=None,
            database=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(case=strategy)
        def call(bearer, case):
            case.call_and_validate(headers=bearer, checks=CHECKS)
            # Again on things that exist, which random ids never name.
            case.path_parameters = {name: PATH_VALUES.get(name, 1) for name in case.path_parameters}
            case.call_and_validate(headers=bearer, checks=CHECKS)

        call(bearer)

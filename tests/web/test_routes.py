"""Every route of the URL map, as each role. A new route is held to the same rules unless listed."""

import io

import pytest
from sqlalchemy import text

from demur.accounts.people import acting_as
from tests.support.site import api_client, page_client
from tests.support.world import PRIVATE, routes

PUBLIC = {
    "api_docs.asset",
    "api_docs.index",
    "assets.vega",
    "openapi.spec",
    "operations.health",
    "operations.readiness",
    "sign_in.by_link",
    "sign_in.form",
    "sign_on.begin",
    "sign_on.callback",
    "static",
}
OWN_ACCOUNT = {
    "account.create_token",
    "account.revoke_token",
    "account.set_password",
    "api_people.create_token",
    "api_people.revoke_token",
    "sign_in.sign_out",
    "sign_on.connect",
}
# They add to the record, and change nothing in it.
AUDITING = {
    "api_audit.start_check",
    "api_audit.verify_run",
    "audit.start_check",
    "verifications.create",
}
# Administrators change these, and auditors read them.
OVERSIGHT = ("people.", "api_people.", "operations.", "api_operations.")
OVERSIGHT += ("notifications.", "api_notifications.")
# The whole chain spans every team, so a member cannot check it.
WHOLE_RECORD = {
    "api_audit.get_check",
    "api_audit.get_head",
    "api_audit.get_signed_head",
    "api_audit.start_check",
    "audit.check",
    "audit.show_check",
    "audit.start_check",
}
ERASING = ("api_erasures.", "erasures.", "retention.")
FOR_EVERY_MEMBER = {"api_people.get_me", "api_people.list_teams"}
REVIEWING = ("reviews.", "api_reviews.")
FOR_EVERY_REVIEWER = {"account.show", "api_people.get_me", *OWN_ACCOUNT}

CASE = {"id": "1", "inputs": dict.fromkeys(("x0", "x1", "x2", "x3"), 0)}
# Valid requests that name the first team's things, so that no refusal hides a missing guard.
BODIES = {
    "api_datasets.create_dataset": {"upload_id": "0" * 32},
    "api_deployments.deploy": {"model_id": 1, "name": "copy"},
    "api_deployments.label": {"labels": [{"id": "c0", "label": "=1+1"}]},
    "api_deployments.predict": CASE,
    "api_deployments.predict_many": {"cases": [CASE]},
    "api_erasures.erase": {"deployment": 1, "ids": ["c1"], "reason": "Asked"},
    "api_erasures.hold_dataset": {"reason": "Asked"},
    "api_erasures.hold_deployment": {"reason": "Asked"},
    "api_erasures.preview_erasure": {"deployment": 1, "ids": ["c1"]},
    "api_monitoring.start_shadow": {"model_id": 1},
    "api_notifications.add_destination": {"name": "hook", "address": "http://127.0.0.1/"},
    "api_people.create_team": {"name": "Third"},
    "api_people.invite": {"name": "guest", "role": "auditor"},
    "api_people.rename_person": {"name": "admin"},
    "api_people.rename_team": {"name": "First"},
    "api_people.set_access": {"role": "administrator"},
    "api_reviews.answer": {"label": "=1+1"},
    "api_runs.create_experiment": {"dataset_id": 1, "profile_ids": [1]},
    "api_studies.submit_study": {"dataset_id": 3},
    "api_sweeps.count_runs": {"dataset_id": 1, "profile_ids": [1]},
    "api_sweeps.submit_sweep": {"dataset_id": 1, "profile_ids": [1]},
    "sign_in.switch_team": {"team": 1},
}


def walk(world, role, methods=("GET", "POST", "PUT", "PATCH", "DELETE")):
    """Each closed route with its response."""
    caller = world.callers.get(role)
    pages = page_client(world.app, caller)
    api = api_client(world.app, caller) if caller else world.app.test_client()
    closed = [r for r in routes(world.app) if r.endpoint not in PUBLIC and r.method in methods]
    assert len(closed) > 20
    for route in sorted(closed, key=lambda route: route.endpoint == "sign_in.sign_out"):
        body = BODIES.get(route.endpoint, {})
        sent = {"json": body} if route.is_api else {"data": body}
        if route.address.endswith("/file"):
            sent = {"data": {"file": (io.BytesIO(b"id,label,x0,x1,x2,x3\nc0,a,0,0,0,0"), "a.csv")}}
        client = api if route.is_api else pages
        sent = {} if route.method == "GET" else sent
        yield route, client.open(route.address, method=route.method, buffered=True, **sent)


def changes(world):
    query = "SELECT action, subject FROM audit_events WHERE subject NOT IN ('users', 'api_tokens')"
    with world.db.transaction() as session:
        return session.execute(text(query)).all()


def is_oversight(route):
    listed = route.endpoint.startswith(OVERSIGHT) or route.endpoint in WHOLE_RECORD
    listed |= route.endpoint.startswith(ERASING) and route.method != "GET"
    listed |= route.endpoint.startswith("erasures.erase_")
    return listed and route.endpoint not in FOR_EVERY_MEMBER | OWN_ACCOUNT


def test_without_signing_in_only_the_public_routes_answer(world):
    for route, response in walk(world, "anonymous"):
        turned_away = response.status_code == 401 or response.location.startswith("/sign-in")
        assert turned_away, route


@pytest.mark.parametrize("role", ["outsider", "other reviewer"])
def test_someone_of_another_team_sees_nothing_and_changes_nothing(world, role):
    before = changes(world)
    for route, response in walk(world, role):
        assert b"private" not in response.data, route
        if route.names_something or route.endpoint in BODIES or is_oversight(route):
            assert response.status_code in (403, 404), route
    assert changes(world) == before


def test_a_reviewer_only_reviews_and_manages_their_own_account(world):
    before = changes(world)
    for route, response in walk(world, "reviewer"):
        if route.endpoint == "overview.index":
            assert response.location == "/review"
        elif route.endpoint.startswith(REVIEWING) or route.endpoint in FOR_EVERY_REVIEWER:
            assert response.status_code in (200, 302, 404, 409, 422), route
        else:
            assert response.status_code == 403, route
        assert response.mimetype != "text/html" or PRIVATE not in response.text, route
    assert changes(world) == before


def test_an_auditor_changes_nothing(world):
    before = changes(world)
    for route, response in walk(world, "auditor", ("POST", "PUT", "PATCH", "DELETE")):
        assert (response.status_code == 403) == (route.endpoint not in OWN_ACCOUNT | AUDITING), (
            route
        )
    added = {subject for _, subject in changes(world)[len(before) :]}
    assert added <= {"verifications", "audit_checks"}


@pytest.mark.parametrize(
    "role", [pytest.param("administrator", marks=pytest.mark.slow), "auditor", "member"]
)
def test_each_role_reads_what_it_may_and_text_stays_text(world, role):
    forms = {route.endpoint for route in routes(world.app) if route.method == "POST"}
    for route, response in walk(world, role, ["GET"]):
        if role == "member" and is_oversight(route):
            assert response.status_code == 403, route
        elif "/uploads/" in route.address:
            assert response.status_code == 404, route
        elif role == "auditor" and route.endpoint in forms:
            assert response.status_code in (200, 403), route
        else:
            assert response.status_code in (200, 302), route
            assert "/sign-in" not in response.headers.get("Location", ""), route
        if response.mimetype == "text/html":
            assert PRIVATE not in response.text, route
            assert "default-src 'self'" in response.headers["Content-Security-Policy"]
        if response.mimetype == "text/csv":
            assert ",=1+1" not in response.text.replace("\n", ","), route


@pytest.mark.parametrize("role", ["administrator", "member"])
def test_only_an_administrator_manages_people_and_the_queue(world, role):
    world.callers["member"] = acting_as(world.callers["administrator"], "member")  # The author.
    for route, response in walk(world, role, ("POST", "PUT", "PATCH", "DELETE")):
        assert response.status_code < 500, route
        assert (response.status_code == 403) == (role == "member" and is_oversight(route)), route


def test_no_form_is_taken_without_its_csrf_token_nor_the_api_by_cookie(world):
    client = page_client(world.app, world.callers["administrator"])
    del client.environ_base["HTTP_X_CSRFTOKEN"]
    for route in routes(world.app):
        if route.method != "GET":
            status = client.open(route.address, method=route.method).status_code
            assert status == (401 if route.is_api else 400), route

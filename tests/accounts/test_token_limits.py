"""Tokens that expire, and tokens that are limited to one deployment."""

import io
import time
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import text

from demur import Client
from demur.accounts import people, tokens
from demur.accounts.requests import Access, TokenSpec
from demur.audit import integrity
from demur.audit.requests import CheckSpec
from demur.catalogue.annotations import annotate
from demur.catalogue.requests import Annotation
from demur.errors import ConflictError, ForbiddenError, InputError, NotFoundError
from demur.runs.runs import get_run
from demur.serving.tables import DeploymentRow
from tests.serving.conftest import db, run, run_template  # noqa: F401
from tests.support.data import blobs
from tests.support.database import add_user
from tests.support.serving import deployed
from tests.support.site import open_page, sign_in
from tests.support.world import routes
from tests.web.test_routes import BODIES, CASE, PUBLIC

OPEN_TO = {
    "predictions": {"predict", "predict_many", "predict_file", "predict_batches"},
    "labels": {"label", "label_file"},
}


def secret(caller, **terms):
    return tokens.issue_token(caller, TokenSpec.parse({"name": "line", **terms})).secret


def holder(app, caller, **terms):
    client = app.test_client()
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {secret(caller, **terms)}"
    return client


def ask(client, case, deployment="trees"):
    address = f"/api/v1/deployments/{deployment}/predict"
    return client.post(address, json=CASE | {"id": case}).status_code


@pytest.mark.parametrize("scope", ["predictions", "labels", "both"])
def test_a_limited_token_is_refused_on_every_other_route(app, admin, deployment, run, scope):  # noqa: F811
    deployed(admin, run.models[0], "other")
    own, foreign = (holder(app, admin, deployment_id=each, scope=scope) for each in (1, 2))
    answered = set()
    for route in (route for route in routes(app) if route.endpoint not in PUBLIC):
        for client in (foreign, own):
            sent = {"json": BODIES.get(route.endpoint, {})}
            if route.address.endswith("/file"):
                table = io.BytesIO(b"id,label,x0,x1,x2,x3\nc0,ash,0,0,0,0")
                sent = {"data": {"file": (table, "a.csv")}}
            response = client.open(route.address, method=route.method, buffered=True, **sent)
            if not route.is_api:
                assert response.status_code == 400 or "/sign-in" in response.location, route
            elif client is own and response.status_code == 200:
                answered.add(route.endpoint.removeprefix("api_deployments."))
            else:
                assert response.status_code == 403, route
                assert "This token is limited" in response.json["message"], route

    assert answered == OPEN_TO.get(scope, OPEN_TO["predictions"] | OPEN_TO["labels"])


def test_a_reused_name_gives_a_limited_token_nothing(app, admin, deployment, run):  # noqa: F811
    client = holder(app, admin, deployment_id=deployment.id)
    assert [ask(client, "a"), ask(client, "b")] == [200, 200]

    annotate(admin, DeploymentRow, deployment.id, Annotation(archived=True))
    second = deployed(admin, run.models[0])
    assert [ask(client, "c"), ask(client, "d"), ask(client, "e", second.id)] == [409, 403, 403]
    labels = {"labels": [{"id": "a", "label": "ash"}]}
    assert client.post("/api/v1/deployments/trees/labels", json=labels).status_code == 403
    with pytest.raises(ConflictError, match="archived"):
        secret(admin, deployment_id=deployment.id)

    annotate(admin, DeploymentRow, second.id, Annotation(archived=True))
    annotate(admin, DeploymentRow, deployment.id, Annotation(archived=False))
    assert ask(client, "f") == 200
    with admin.reading() as session:
        logged = session.execute(text("SELECT deployment_id, case_id FROM predictions ORDER BY id"))
        assert logged.all() == [(1, "a"), (1, "b"), (1, "f")]


def test_a_limited_token_has_no_right_that_its_user_lacks(app, admin, deployment):
    member, outsider = add_user(admin.db, "ann"), add_user(admin.db, "bob", team="Another")
    with pytest.raises(NotFoundError):
        secret(outsider, deployment_id=deployment.id)
    with pytest.raises(ForbiddenError):
        secret(add_user(admin.db, "eve", "auditor"), deployment_id=deployment.id)

    client = holder(app, member, deployment_id=deployment.id)
    assert [ask(client, "a"), ask(client, "b")] == [200, 200]
    people.set_access(admin, member.user_id, Access(role="member", team_ids=[outsider.team_id]))
    assert ask(client, "c") == 404


def test_the_client_predicts_and_labels_with_a_limited_token(site, admin, deployment):
    cases = blobs(5).assign(id=list("abcde"))
    with Client(site, secret(admin, deployment_id=deployment.id)) as client:
        assert list(client.predict("trees", cases.drop(columns="label"))["id"]) == list("abcde")
        assert client.label("trees", cases[["id", "label"]])["new"] == 5
        with pytest.raises(ForbiddenError, match="predictions and labels of deployment 1"):
            client.status("trees")


def test_a_token_stops_at_its_expiry_even_while_its_caller_is_presumed(app, admin, deployment):
    assert ask(holder(app, admin), "loads the model") == 200
    end = datetime.now(UTC) + timedelta(seconds=2)
    client = holder(app, admin, expires_at=end)
    assert [ask(client, "a"), ask(client, "b")] == [200, 200]

    time.sleep((end - datetime.now(UTC)).total_seconds() + 0.01)
    assert [ask(client, "c"), client.get("/api/v1/me").status_code] == [401, 401]
    assert tokens.list_tokens(admin, admin.user_id)[0].expired


def test_a_token_that_expires_makes_nothing_that_outlives_it(app, admin):
    client = holder(app, admin, expires_at="2d")

    def post(path, **body):
        return client.post(f"/api/v1/{path}", json=body).status_code

    ends = [None, "3d", "1d"]
    assert [post("tokens", name="child", expires_at=end) for end in ends] == [403, 403, 201]
    assert post("people/1/links") == post("people", name="me too", role="administrator") == 403


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        *(({"expires_at": end}, "still to come") for end in ("2020-01-01", "30", "0d", "soon")),
        ({"scope": "labels"}, "choose its deployment"),
    ],
)
def test_senseless_terms_are_refused(terms, message):
    with pytest.raises(InputError, match=message):
        TokenSpec.parse({"name": "line", **terms})


def test_the_check_of_the_record_finds_changed_terms(admin, deployment):
    secret(admin)
    secret(admin, expires_at="2999-01-01T00:00:00.5+02:00", deployment_id=1, scope="labels")
    assert integrity.check_record(admin, CheckSpec()).intact

    with admin.writing() as session:  # Each takes the other's terms.
        session.execute(
            text("""
                UPDATE api_tokens AS own
                SET (expires_at, deployment_id, scope) =
                    (SELECT expires_at, deployment_id, scope FROM api_tokens WHERE id <> own.id)
            """)
        )
    found = integrity.check_record(admin, CheckSpec()).findings
    assert [(each.subject, each.subject_id) for each in found] == [
        ("api_tokens", token_id) for token_id in (1, 1, 1, 2, 2, 2)
    ]


def test_the_account_page_makes_a_limited_token_that_expires(browser, site, app, admin):
    name = "<b>trees & co"
    deployed(admin, get_run(admin, 1).models[0], name)
    with open_page(browser, site) as page:
        sign_in(page, admin)
        page.goto("/account")
        page.get_by_label("Name of a new token").fill("checkout")
        page.get_by_label("Expires").select_option(label="In 30 days")
        page.get_by_text("Limit it to one deployment").click()
        page.get_by_label("Limited to").select_option(label="Predictions")
        page.get_by_role("button", name="Create token").click()
        assert "choose its deployment" in page.inner_text("main")
        page.get_by_label("Deployment", exact=True).select_option(label=name)
        page.get_by_role("button", name="Create token").click()

        assert f"Predictions of {name}" in page.get_by_role("row", name="checkout").inner_text()
        shown = page.inner_text("#secret")

    [token] = tokens.list_tokens(admin, admin.user_id)
    assert round((token.expires_at - token.created_at) / timedelta(days=1)) == 30
    with Client(site, shown) as client:
        assert client.request("POST", "/deployments/1/predict", json=CASE)["id"] == "1"

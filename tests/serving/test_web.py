"""Deployments by the API and in the pages."""

import csv
import io

import pytest

from demur.accounts.requests import TokenSpec
from demur.accounts.token_holders import caller_of_token
from demur.accounts.tokens import issue_token, revoke_token
from demur.serving.labels import label
from demur.serving.predictions import predict_many
from tests.support.browsing import assert_accessible
from tests.support.data import work
from tests.support.database import add_user, counted_queries
from tests.support.serving import deployed, fresh_cases
from tests.support.site import page_client, token_for

TREES = "/api/v1/deployments/trees"


def bodies(specs):
    return [spec.model_dump(mode="json", exclude_none=True) for spec in specs]


def test_the_loop_closes_over_the_api(api, db, run):
    made = api.post("/api/v1/deployments", json={"model_id": run.models[1].id, "name": "trees"})
    assert (made.status_code, made.json["version"]) == (201, 1)
    specs, truth = fresh_cases(40)
    first, second, *rest = bodies(specs)
    answers = [api.post(f"{TREES}/predict", json=case).json for case in (first, second)]
    answers += api.post(f"{TREES}/predictions", json={"cases": rest}).json["answers"]
    assert [answer["id"] for answer in answers] == list(truth)
    assert api.post("/api/v1/deployments/1/predict", json=second).json == answers[1]
    assert api.post(f"{TREES}/predict", json=first | {"id": "c1"}).status_code == 409
    assert api.get(f"{TREES}/status").json["net_gain"]["realised"] is None

    given = [{"id": key, "label": text} for key, text in (truth | {"other": "ash"}).items()]
    receipt = api.post(f"{TREES}/labels", json={"labels": given}).json
    assert (receipt["new"], receipt["unknown"]) == (40, ["other"])
    work(db)
    earned = [-0.2 if a["predicted"] == truth[a["id"]] else 0.8 for a in answers if a["rejected"]]
    gain = api.get(f"{TREES}/status").json["net_gain"]
    assert gain["realised"] == pytest.approx(sum(earned) / 40)
    assert sum(point["labelled"] for point in api.get(f"{TREES}/series").json["points"]) == 40
    assert api.get("/api/v1/deployments").json["items"][0]["labelled"] == 40
    (found,) = api.get(f"{TREES}/predictions?id=c1").json["items"]
    assert (found["id"], found["inputs"], found["label"]) == ("c1", second["inputs"], truth["c1"])
    assert api.get(f"/api/v1/predictions/{found['prediction_id']}").json["labels"][0]["author"]


def test_an_export_filled_in_is_a_file_of_labels(api, deployment):
    file = "id,x0,x1,x2,x3\n=1+1,0,0,0,0\n007,1,1,1,1\n"
    sent = api.post(f"{TREES}/predictions/file", data={"file": (io.BytesIO(file.encode()), "a")})
    assert [answer["id"] for answer in sent.json["answers"]] == ["=1+1", "007"]
    rows = list(csv.DictReader(io.StringIO(api.get(f"{TREES}/predictions.csv").text)))
    assert [row["id"] for row in rows] == ["007", "'=1+1"]
    filled = io.StringIO()
    writer = csv.DictWriter(filled, rows[0])
    writer.writeheader()
    writer.writerows(row | {"label": "ash"} for row in rows)
    upload = {"file": (io.BytesIO(filled.getvalue().encode()), "labels.csv")}
    assert api.post(f"{TREES}/labels/file", data=upload).json["new"] == 2


def test_malformed_requests_are_refused(api, run, deployment):
    (good,) = bodies(fresh_cases(1)[0])
    api.post(f"{TREES}/predict", json=good)
    for change in [
        {"id": ""},
        {"id": "a\0"},
        {"id": "x" * 201},
        {"id": True},
        {"time": "0001-01-01T00:00:00+10:00"},
        {"inputs": good["inputs"] | {"x0": [1]}},
        {"inputs": good["inputs"] | {"x0": float("inf")}},
        {"inputs": good["inputs"] | {"note": "\0"}},
    ]:
        assert api.post(f"{TREES}/predict", json=good | {"id": "b"} | change).status_code == 422
    for name in ("12", "a/b", ".."):
        body = {"model_id": run.models[0].id, "name": name}
        assert api.post("/api/v1/deployments", json=body).status_code == 422
    for name in ("oaks", "%00", "9" * 30):
        assert api.post(f"/api/v1/deployments/{name}/predict", json=good).status_code == 404


def test_a_token_is_its_user_until_the_moment_it_is_revoked(app, admin, deployment):
    for user in (
        add_user(admin.db, "b", team="Other"),
        add_user(admin.db, "c", "auditor", "Other"),
    ):
        holder = caller_of_token(admin.db, token_for(user))
        assert (holder, list(holder.teams)) == (user, list(user.teams))
    token = issue_token(admin, TokenSpec(name="line"))
    client, headers = app.test_client(), {"Authorization": f"Bearer {token.secret}"}
    *cases, last = bodies(fresh_cases(3)[0])
    for case in cases:
        with counted_queries(admin.db) as through_the_orm:
            assert client.post(f"{TREES}/predict", json=case, headers=headers).status_code == 200
    assert through_the_orm == []
    revoke_token(admin, token.id)
    assert client.post(f"{TREES}/predict", json=last, headers=headers).status_code == 401


def test_pages_take_a_fixed_number_of_queries_and_keep_to_their_team(app, pages, admin, run):
    deployed(admin, run.models[0])
    paths = [f"/deployments{tail}" for tail in ("", "/1", "/1/labels", "/1/predictions")]
    paths += ["/deployments/1/predict", "/deployments/1/charts/gain", "/predictions/1"]
    counts = []
    for start, model in ((0, run.models[0]), (100, run.models[1])):
        deployed(admin, model)
        specs, truth = fresh_cases(3 + start, start, time=f"2024-01-0{1 + start // 100}T00:00")
        predict_many(admin, "trees", specs)
        label(admin, "trees", list(truth.items())[::2])
        work(admin.db)
        with counted_queries(admin.db) as queries:
            assert {pages.get(path).status_code for path in paths} == {200}
        counts.append(len([query for query in queries if "blob_chunks" not in query]))
    assert counts[0] == counts[1]
    stranger = page_client(app, add_user(admin.db, "member", team="Other"))
    assert {stranger.get(path).status_code for path in paths[1:]} == {404}
    auditor = page_client(app, add_user(admin.db, "auditor", "auditor"))
    assert "Save the labels" not in auditor.get("/deployments/1/labels").text


def test_a_member_deploys_sends_and_labels_in_the_browser(page, admin, run):
    page.goto("/deployments/new")
    assert page.get_by_label("Model").evaluate("select => select.validity.valueMissing")
    page.get_by_label("Model").select_option(str(run.models[1].id))
    page.get_by_label("Name").fill("<script>")
    page.get_by_role("button", name="Deploy").click()
    page.get_by_role("link", name="See how to send cases").click()
    page.get_by_label("The case's id").fill("<b>a/1 %41</b>")
    page.locator("[name^=input-]").first.fill("1")
    page.get_by_role("button", name="Answer the case").click()
    assert "Case <b>a/1 %41</b>" in page.locator("main h2").first.inner_text()

    specs, truth = fresh_cases(20, time="2024-01-31T12:00")
    answers = predict_many(admin, "<script>", specs)
    page.get_by_label("This deployment").get_by_role("link", name="Overview").click()
    assert "No labels yet" in page.locator("#realised").inner_text()
    page.get_by_role("link", name="Labels", exact=True).click()
    rejected = next(answer.id for answer in answers if answer.rejected)
    page.get_by_label(f"True class of {rejected}", exact=True).fill(truth[rejected])
    page.get_by_label("True class of <b>").fill("oak")
    page.get_by_role("button", name="Save the labels").click()
    assert "2 new labels" in page.get_by_role("status").inner_text()
    assert page.locator("tbody tr").count() == 19

    work(admin.db)
    page.get_by_label("This deployment").get_by_role("link", name="Overview").click()
    assert "Rejecting has been worth" in page.locator("#realised").inner_text()
    assert_accessible(page)
    for chart in page.locator("[data-drawn]").all():
        assert "2024-01-31" in chart.locator(".role-axis-label text").all_text_contents()
    marks = page.locator("[data-drawn]").last.locator(".mark-symbol.role-mark path").all()
    assert len({round(mark.bounding_box()["x"], -2) for mark in marks}) > 1

    page.get_by_role("link", name="Predictions").click()
    right = next(a.predicted for a in answers if a.id == rejected) == truth[rejected]
    outcome = "FN: rejected, and it was right" if right else "TN: rejected, and it was wrong"
    assert ("good" in page.get_by_text(outcome).first.get_attribute("class")) != right

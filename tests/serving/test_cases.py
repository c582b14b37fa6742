"""Finding predictions, and sending cases from the page."""

import csv
from datetime import timedelta
from io import StringIO

import pytest

from demur.errors import LimitError
from demur.serving.cases import every_prediction, list_predictions
from demur.serving.labels import label
from demur.serving.predictions import predict_many, predict_table
from demur.serving.requests import CaseFileSpec, CaseListing
from tests.support.browsing import assert_accessible
from tests.support.data import blobs, finished_run, work
from tests.support.forms import form_with
from tests.support.reading_pages import words
from tests.support.serving import deployed, fresh_cases, loaded


def test_filters_combine_alike_in_the_api_the_export_and_every_page(admin, run, deployment, api):
    for start in (0, 60):
        specs, truth = fresh_cases(60, start)
        predict_many(admin, "trees", specs)
        label(admin, "trees", list(truth.items())[::2])
        deployed(admin, run.models[1])
    work(admin.db)
    label(admin, "trees", [("c0", "oak"), ("c1", "oak")])  # These have no outcome yet.
    cases = list(every_prediction(admin, "trees", CaseListing()))
    second = cases[0].created_at
    filters = [
        ({"verdict": "rejected"}, lambda c: c.rejected),
        ({"labelled": True}, lambda c: c.label),
        ({"labelled": False, "verdict": "accepted"}, lambda c: not c.label and not c.rejected),
        ({"unlabelled": True, "version": 1}, lambda c: not c.label and c.version == 1),
        ({"outcome": "tp"}, lambda c: c.outcome == "tp"),
        ({"predicted": "ash", "version": 2}, lambda c: (c.predicted, c.version) == ("ash", 2)),
        ({"since": second.isoformat()}, lambda c: c.version == 2),
        ({"until": (second - timedelta(microseconds=1)).isoformat()}, lambda c: c.version == 1),
    ]

    for asked, passes in filters:
        expected, found, before = [case.id for case in cases if passes(case)], [], None
        while before or not found:
            page = list_predictions(admin, "trees", CaseListing(**asked, per_page=7, before=before))
            assert page.items, asked
            found, before = found + [case.id for case in page.items], page.next
        export = api.get("/api/v1/deployments/trees/predictions.csv", query_string=asked)
        exported = [row[0] for row in csv.reader(StringIO(export.text))][1:]
        assert found == exported == expected, asked


def test_the_page_finds_an_id_whatever_its_spaces(admin, deployment, pages):
    specs, _ = fresh_cases(3)
    ids = ["padded ", "twin", "twin "]
    predict_many(
        admin, "trees", [s.model_copy(update={"id": i}) for s, i in zip(specs, ids, strict=True)]
    )

    for typed, number in {"padded": 1, " padded ": 1, "twin": 2, " twin": 2, "twin ": 3}.items():
        found = pages.get("/deployments/1/predictions", query_string={"id": typed}).text
        assert (found.count('href="/predictions/'), f'/predictions/{number}"' in found) == (1, True)
    assert "No prediction matches" in words(pages.get("/deployments/1/predictions?id=other"))
    assert pages.get("/deployments/1/predictions?since=soon").status_code == 422


def test_a_hurried_person_sends_cases(admin, deployment, page, tmp_path):
    def answer(text):
        (tmp_path / "cases.csv").write_text(text)
        page.get_by_label("File", exact=True).set_input_files(tmp_path / "cases.csv")
        page.get_by_role("button", name="Answer the file").click()

    page.goto("/deployments/1/predict")
    page.get_by_label("The case's id").fill("typed")
    page.locator("[name^=input-]").first.fill("1")
    page.keyboard.press("Enter")
    page.locator("[name^=input-]").first.fill("")
    page.get_by_role("button", name="Answer the case").click()
    assert "No value was typed" in page.inner_text("main")

    table = blobs(5).rename_axis("id").to_csv()
    answer("id,other\n1,2\n")
    assert "needed but missing" in page.inner_text("main")
    answer("Exported on Monday\n\n" + table)
    assert "needed but missing" not in page.inner_text("main")
    assert page.locator("main .notice.warn").count() == 1
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the answers").click()
    lines = download.value.path().read_text().splitlines()
    assert [line[0] for line in lines[1:]] == list("01234")

    page.get_by_role("link", name="See the predictions").click()
    page.get_by_label("Labelled or not").select_option("false")
    page.get_by_role("button", name="Find").click()
    assert page.locator("tbody tr").count() == 5
    assert_accessible(page)


def test_a_reviewer_does_not_overwrite_a_label_unseen(admin, deployment, pages):
    predict_many(admin, "trees", fresh_cases(2)[0])
    many = form_with(pages, "/deployments/1/labels", "Save the labels")
    one = form_with(pages, "/predictions/1", "Save the label")
    label(admin, "trees", [("c0", "ash")])

    sent = many.send(**{"label-c0": "birch", "label-c1": "cedar"})

    assert "'c0' was labelled 'ash' meanwhile" in words(pages.get(sent.location))
    assert one.send(label="birch").status_code == 409
    assert [c.label for c in every_prediction(admin, "trees", CaseListing())] == ["cedar", "ash"]


def test_a_file_far_past_the_limit_is_refused_unread(admin, deployment):
    admin.db.settings = admin.db.settings.model_copy(update={"max_cases": 10})
    content = blobs(500).rename_axis("id").to_csv().encode()

    with pytest.raises(LimitError, match="may hold 10 cases, and this one holds far more"):
        predict_table(admin, "trees", content, CaseFileSpec(), one_request=True)


@pytest.mark.parametrize("gate", ["threshold", "class-threshold"])
def test_a_rejection_is_explained_by_its_confidence(admin, pages, gate):
    stored = finished_run(admin, gate=gate).models[0]
    deployed(admin, stored)
    answers = predict_many(admin, "trees", fresh_cases(40)[0])
    confidence = loaded(admin.db, stored).scored(blobs(40, seed=1)).probabilities.max(axis=1)

    rejected = [(a, p) for a, p in zip(answers, confidence, strict=True) if a.rejected][:5]

    assert rejected
    for answer, p in rejected:
        told = f"Its confidence, {p:.3f}, is below the cut of {p + answer.score:.3f}."
        assert told in words(pages.get(f"/predictions/{answer.prediction_id}"))

import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from demur.datasets.datasets import create_dataset
from demur.estimation import CalibrationTable
from tests.support.browsing import assert_accessible
from tests.support.data import blobs, upload, work
from tests.support.database import add_user
from tests.support.reading_pages import words
from tests.support.site import page_client


@pytest.fixture
def small(admin):
    frame = blobs(30, 3, ("<b>ash</b>", "birch")).rename(columns={"x1": "girth, cm"})
    return create_dataset(admin, upload(admin, frame))


def test_a_study_from_the_form_to_its_plot(page, admin, small):
    create_dataset(admin, upload(admin, blobs(1001), "forest"))
    page.goto("/studies")
    page.get_by_role("link", name="Choose a dataset").click()
    expect(page.get_by_role("link", name="forest")).to_have_count(0)
    page.get_by_role("link", name="trees").click()
    page.get_by_label("girth, cm").check()
    page.get_by_label("Sceptical.").check()
    page.get_by_label("Its share in real use").fill("0.2")
    page.get_by_role("button", name="Start the study").click()

    expect(page.get_by_role("alert")).to_contain_text("Name the class to detect")
    expect(page.get_by_label("girth, cm")).to_be_checked()
    page.get_by_label("Class to detect").select_option("<b>ash</b>")
    page.get_by_label("Simulated samples").fill("1000")
    page.get_by_role("button", name="Start the study").click()
    expect(page.get_by_text("Waiting for a worker")).to_be_visible()

    work(admin.db)
    expect(page.locator(".lead")).to_contain_text("Under the sceptical prior")
    expect(page.get_by_text("<b>ash</b> makes up 20% of real use")).to_be_visible()
    expect(page.get_by_role("region", name="The answer under each prior")).to_contain_text(
        "Confident"
    )
    page.get_by_role("link", name="Leave-one-out").click()
    expect(page.locator(".chart[data-drawn]")).to_contain_text("Leave-one-out", timeout=30_000)
    assert_accessible(page)

    page.get_by_role("link", name="Clone and edit").click()
    expect(page.get_by_label("girth, cm")).to_be_checked()
    expect(page.get_by_label("Sceptical.")).to_be_checked()


def test_a_gate_study_through_the_api(api, pages, admin):
    top = np.linspace(0.51, 0.99, 40)
    frame = pd.DataFrame({"p_yes": top, "p_no": 1 - top, "label": ["no"] * 8 + ["yes"] * 32})
    dataset = create_dataset(admin, upload(admin, frame))
    refused = api.post("/api/v1/studies", json={"dataset_id": dataset.id, "spec": {"rule": "lda"}})
    assert (refused.status_code, "no feature" in refused.json["message"]) == (422, True)

    queued = api.post("/api/v1/studies", json={"dataset_id": dataset.id, "spec": {"trials": 1000}})
    assert (queued.status_code, queued.json["status"]) == (202, "queued")
    work(admin.db)
    address = f"/api/v1/studies/{queued.json['id']}"
    report = api.get(address).json["report"]
    in_sample = report["estimators"][0]
    assert in_sample["raw"]["estimate"] == pytest.approx((8 * 0.85 - 2 * 0.65) / 40)
    table = CalibrationTable.model_validate(api.get(f"{address}/tables/resubstitution").json)
    assert -table(-in_sample["raw"]["estimate"]).estimate == in_sample["calibrated"]["estimate"]
    assert api.get(f"{address}/tables/bolstered").status_code == 404
    assert api.post(f"{address}/cancel").status_code == 409
    assert api.get("/api/v1/studies").json["items"][0]["estimate"] == report["bayesian"]["estimate"]
    assert "net gain" in api.get("/api/v1/studies.csv").text
    assert "not performance" in pages.get(f"/studies/{queued.json['id']}").text


def test_a_gate_that_changes_nothing_shows_no_figure_but_0(api, pages, admin):
    top = np.linspace(0.51, 0.99, 40)
    frame = pd.DataFrame({"p_yes": top, "p_no": 1 - top, "label": ["yes"] * 39 + ["no"]})
    dataset = create_dataset(admin, upload(admin, frame))
    api.post("/api/v1/studies", json={"dataset_id": dataset.id, "spec": {"trials": 1000}})
    work(admin.db)

    report, said = api.get("/api/v1/studies/1").json["report"], words(pages.get("/studies/1"))
    assert "changes nothing, so its net gain is exactly 0." in said
    assert not re.search(r"\d\.\d{3}", said)
    rows = [*report["estimators"], *report["sensitivity"]]
    assert [row["calibrated"] for row in rows] == [{"estimate": 0, "rms": 0}] * len(rows)


def test_cancelling_and_who_may(app, pages, admin, small):
    address = pages.post(f"/studies/new?dataset_id={small.id}", data={"name": "Pilot"}).location
    auditor = page_client(app, add_user(admin.db, "auditor@example.org", "auditor"))
    assert "Pilot" in auditor.get("/studies").text
    assert "Clone and edit" not in auditor.get(address).text
    assert auditor.post(f"{address}/cancel").status_code == 403
    assert "Cancelled at" in pages.post(f"{address}/cancel", follow_redirects=True).text
    assert pages.get(f"{address}/charts/b632").status_code == 404

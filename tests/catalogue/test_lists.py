"""Lists: their filters, order, pages and exports, and the tags, notes and archiving of items."""

import pytest
from sqlalchemy import text

from tests.support.data import finished_run, submit
from tests.support.database import add_user, counted_queries
from tests.support.reading_pages import csv_rows, words
from tests.support.site import page_client

LISTS = {
    "datasets": "/datasets",
    "splits": "/splits",
    "experiments": "/experiments",
    "runs": "/runs",
    "models": "/models",
}


def ids(api, path):
    return [item["id"] for item in api.get(f"/api/v1/{path}").json["items"]]


def test_everything_can_be_tagged_found_exported_archived_and_restored(app, pages, api, admin):
    for things, address in LISTS.items():
        assert f"No {things} yet" in words(pages.get(address))
    finished_run(admin, gate="threshold")
    auditor = page_client(app, add_user(admin.db, "auditor", "auditor"))
    for things, address in LISTS.items():
        own = f"/{things}/1"
        change = {"tags": "red, =1+1, red,", "notes": "Worth a look", "back": own}
        assert pages.post(f"{own}/annotation", data=change).location == own
        assert "Worth a look" in words(auditor.get(own))
        assert "/annotation" not in auditor.get(own).text
        assert f'href="{own}"' in pages.get(f"{address}?q=look&tag=red").text
        assert f"No {things} match" in words(pages.get(f"{address}?tag=blue"))
        (row,) = csv_rows(pages.get(f"{address}?format=csv&q=look"))
        assert row["tags"] == "red, =1+1"
        assert csv_rows(api.get(f"/api/v1/{things}.csv")) == [row]

        pages.post(f"{own}/annotation", data={"archived": "true"})
        assert (ids(api, things), ids(api, f"{things}?archived=true")) == ([], [1])
        assert "Restore" in words(pages.get(own))
        assert api.patch(f"/api/v1{own}/annotation", json={"archived": False}).status_code == 204
        assert api.get(f"/api/v1/{things}").json["items"][0]["notes"] == "Worth a look"


def test_a_refused_note_is_kept_and_no_form_leads_off_the_site(pages, admin):
    submit(admin)
    refused = pages.post("/runs/1/annotation", data={"tags": "x" * 201, "notes": "Long thought"})
    assert refused.status_code == 422
    assert "Long thought" in refused.text
    assert "Tags: " in words(refused)
    for back in ("//example.org", "/\\example.org", "https://example.org"):
        assert pages.post("/runs/1/annotation", data={"back": back}).location == "/"


def test_filters_narrow_a_list(api, pages, admin, run):
    submit(admin, name="other", protocol="nested")
    expected = {
        "runs?status=queued": [2],
        f"runs?verdict={run.verdict}": [1],
        "runs?protocol=nested": [2],
        "runs?profile_id=2": [1],
        "runs?profile_id=1": [2, 1],
        "runs?dataset_id=2": [2],
        "runs?same_rows_as_split=1": [1],
        "experiments?protocol=held-out": [1],
        "splits?dataset_id=2": [2],
        "datasets?name=other": [2],
        "datasets?has_probabilities=true": [],
        "models?profile_id=2&gate=bayes": [2],
    }
    assert {path: ids(api, path) for path in expected} == expected
    assert "protocol: nested; gate bins: 8; bins: 8" in words(pages.get("/runs"))
    assert api.get("/api/v1/runs.csv?sort=nope").status_code == 422


@pytest.fixture
def many_runs(admin, db):
    """10,000 runs, of which the first and every tenth have no gain."""
    submit(admin)
    copied = "team_id, author_id, name, experiment_id, dataset_id, split_id, profile_ids, spec"
    with db.transaction() as session:
        session.execute(
            text(
                f"INSERT INTO runs ({copied}, status, net_gain) SELECT {copied}, 'succeeded', "
                "CASE WHEN n % 10 > 0 THEN sin(n) END FROM runs, generate_series(2, 10000) n"
            )
        )


@pytest.mark.slow
def test_ten_thousand_runs_are_sorted_and_paged_in_the_database(pages, api, db, many_runs):
    for address in ("/runs?sort=-net_gain&page=300", *LISTS.values(), "/datasets/1", "/splits/1"):
        with counted_queries(db) as statements:
            assert pages.get(address).text.count('<tr id="run-') <= 25
        assert len(statements) <= 9
    for order in ("net_gain", "-net_gain"):
        last = api.get(f"/api/v1/runs?sort={order}&page=400").json["items"]
        assert [item["net_gain"] for item in last] == [None] * 25

    rows = csv_rows(pages.get("/runs?sort=-net_gain&status=succeeded&page=7&format=csv"))
    gains = [float(row["net_gain"]) for row in rows[:8999]]
    assert len(rows) == len({row["id"] for row in rows}) == 9999
    assert gains == sorted(gains, reverse=True)
    assert rows[-1]["net_gain"] == ""

"""A run whose replay did not match is marked wherever it appears, and cannot go live."""

import pytest

from demur.audit.verifications import verify_run
from demur.comparison.compare import compare
from demur.comparison.requests import Selection
from demur.errors import ConflictError
from demur.retraining.decisions import roll_back
from demur.retraining.requests import RollbackSpec
from demur.runs.runs import get_run
from tests.audit.conftest import CLASSES
from tests.audit.tampering import tamper
from tests.support.data import blobs, finished_run, work
from tests.support.reading_pages import csv_rows, words
from tests.support.serving import deployed
from tests.support.site import api_client, page_client
from tests.support.world import routes

SHOWN_ON = [
    "/runs",
    "/runs/1",
    "/runs/1/matrix",
    "/experiments/1",
    "/datasets/1",
    "/models",
    "/models/1",
    "/models/1/lineage",
    "/predictions/1/lineage",
    "/compare",
    "/compare?run=1",
    "/deployments/new",
    "/deployments/1",
    "/deployments/1/timeline",
    "/audit/live",
    "/verifications",
    "/verifications/1",
]


def replay(admin):
    verify_run(admin, 1)
    work(admin.db)


def test_it_is_marked_everywhere_and_never_named_the_best(db, admin, pages, run):
    honest = finished_run(admin, blobs(classes=CLASSES), gate="none")
    replay(admin)
    assert not any("did not" in words(pages.get(page)) for page in SHOWN_ON)
    tamper(db, "UPDATE valuations SET delivered = 0.99 WHERE run_id = 1")
    replay(admin)
    verify_run(admin, 1)  # A replay that is only queued clears nothing.

    for page in SHOWN_ON:
        found = pages.get(page)
        assert "did not" in words(found), page
        assert 'good">verified' not in found.text, page
    assert [row["mismatched"] for row in csv_rows(pages.get("/runs?format=csv"))] == [
        "false",
        "true",
    ]
    (leader,) = compare(admin, Selection(run=[1, honest.id])).leaders
    assert leader.best.run_id == honest.id


def test_it_cannot_go_live_until_it_matches_again(db, admin, run):
    tamper(db, "UPDATE runs SET name = name || '!'")
    replay(admin)

    with pytest.raises(ConflictError, match="did not match its last replay"):
        deployed(admin, run.models[0], name="another")
    with pytest.raises(ConflictError, match="did not match its last replay"):
        roll_back(admin, "trees", RollbackSpec())

    tamper(db, "UPDATE runs SET name = rtrim(name, '!')")
    replay(admin)
    assert not get_run(admin, 1).mismatched
    assert deployed(admin, run.models[0], name="another").version == 1


@pytest.mark.parametrize(
    ("column", "nonsense"),
    [
        ("runs.spec", '"x"'),
        ("experiments.spec", '{"folds": "x", "protocol": [1]}'),
        ("models.report", "[]"),
    ],
)
def test_nonsense_in_a_stored_document_never_gives_a_server_error(world, column, nonsense):
    table, name = column.split(".")
    tamper(world.db, f"UPDATE {table} SET {name} = '{nonsense}'")
    admin = world.callers["administrator"]
    pages, api = page_client(world.app, admin), api_client(world.app, admin)
    replay(admin)

    assert (
        pages.get("/runs").status_code,
        api.get("/api/v1/runs").json["items"][-1]["mismatched"],
    ) == (200, True)
    for route in routes(world.app):
        if route.method == "GET" and route.names_something:
            found = (api if route.is_api else pages).get(route.address)
            assert found.status_code < 500, route.address
            found.get_data()

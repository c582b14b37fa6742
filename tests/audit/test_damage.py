"""Stored JSON that no longer validates is named, with the command that looks into it."""

from demur.runs.runs import get_run_summary
from demur.runs.submission import run_again
from tests.audit.tampering import tamper
from tests.support.data import work

DAMAGE = [
    ("predictions", "inputs", "[]", "/api/v1/predictions/1", "PredictionRecord.inputs"),
    ("searches", "summary", "[]", "/api/v1/searches/1", "SearchSummary"),
    ("profiles", "utilities", "{}", "/api/v1/deployments/1/status", "UtilitiesSpec.tp"),
    (
        "experiments",
        "spec",
        '{"seed": "x"}',
        "/api/v1/experiments/1",
        "ExperimentSummary.spec.seed",
    ),
    ("runs", "spec", '{"seed": "x"}', "/api/v1/runs/1", "RunRecord.spec.seed"),
    ("runs", "spec", '{"seed": "x"}', "/runs/1", "RunRecord.spec.seed"),
    ("runs", "spec", "[]", "/api/v1/models/1/lineage", "spec"),
]


def test_pages_the_api_and_workers_point_to_the_check_of_the_record(db, admin, api, pages):
    for table, column, value, address, named in DAMAGE:
        tamper(db, f"UPDATE {table} SET {column} = '{value}'")
        answer = (api if address.startswith("/api") else pages).get(address)
        assert answer.status_code == 409, address
        assert (f"{named})" in answer.text, "demur audit verify" in answer.text) == (True, True)

    queued = run_again(admin, 1)
    work(db)
    assert "demur audit verify" in get_run_summary(admin, queued).error

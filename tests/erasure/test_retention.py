import pytest
from sqlalchemy import text

from demur.audit.integrity import get_head
from demur.datasets.datasets import get_dataset
from demur.erasure import retention
from demur.erasure.erasures import list_erasures, preview_erasure
from demur.erasure.holds import hold_dataset, hold_deployment, release_dataset, release_deployment
from demur.erasure.requests import ErasureListing, HoldSpec, RetentionChange, Target
from demur.erasure.retention import set_retention
from demur.errors import ConflictError, ForbiddenError
from demur.monitoring.status import get_status
from demur.retraining import decisions, events
from demur.retraining.requests import ReasonSpec
from demur.serving.cases import get_prediction
from demur.serving.labels import label
from demur.serving.predictions import predict, predict_many
from tests.erasure.people import CASE, erase, figures, findings, people
from tests.erasure.traces import tables_with
from tests.support.data import work
from tests.support.database import add_user
from tests.support.serving import fresh_cases

MATTER = HoldSpec(reason="Matter 7")


@pytest.fixture
def aged(db, monkeypatch):
    """A day is taken to have passed between the first 250 cases and any later ones."""
    with db.transaction() as session:
        age = session.scalar(text("SELECT now() - max(created_at) FROM predictions"))
    monkeypatch.setattr(retention, "timedelta", lambda days: age * days)


def keep(admin, **settings):
    found = set_retention(admin, 1, RetentionChange(**settings))
    work(admin.db)
    return found


def test_old_inputs_leave_the_log_and_the_snapshots_and_late_labels_still_count(db, admin, aged):
    head, before = get_head(admin).head, figures(admin)
    with pytest.raises(ConflictError, match="250 cases are older"):
        keep(admin, keep_days=1)
    keep(admin, keep_days=1000)
    assert get_prediction(admin, 4).erased is None

    keep(admin, keep_days=1, expire_now=True)

    case = get_prediction(admin, 4)
    assert (case.id, case.inputs, case.erased) == ("c3", {}, "inputs")
    assert get_dataset(admin, 2).erased_rows == 225
    assert (findings(db, head), figures(admin)) == ([], before)
    [again] = predict_many(admin, 1, fresh_cases(1, 3, people(1))[0])
    assert (again.prediction_id, label(admin, 1, [("c0", "ash")]).new) == (4, 1)
    keep(admin, keep_days=1)
    assert list_erasures(admin, ErasureListing(expiry=True)).total == 1

    assert tables_with(db.url, CASE) == set()

    assert preview_erasure(admin, Target(deployment=1, ids=["c0"])).models == []
    assert [model.run_id for model in erase(admin, deployment=1, ids=["c3"]).models] == [2]
    assert (get_prediction(admin, 4).erased, findings(db, head)) == ("all", [])


def test_a_hold_stops_erasure_and_expiry_until_it_is_lifted(db, admin, aged):
    with pytest.raises(ForbiddenError):
        hold_deployment(add_user(db, "member"), 1, MATTER)
    hold_deployment(admin, "trees", MATTER)
    keep(admin, keep_days=1, expire_now=True)
    for target in ({"deployment": 1, "ids": ["c3"]}, {"dataset_id": 1}, {"dataset_id": 2}):
        assert len(preview_erasure(admin, Target(**target)).holds) == 1
        with pytest.raises(ConflictError, match="legal hold: Matter 7"):
            erase(admin, **target)
    assert get_prediction(admin, 4).erased is None

    hold_dataset(admin, 2, MATTER)
    release_deployment(admin, 1)
    work(db)

    assert (get_prediction(admin, 4).erased, get_dataset(admin, 2).erased_rows) == ("inputs", None)
    with pytest.raises(ConflictError, match="dataset 2"):
        erase(admin, deployment=1, ids=["c3"])
    release_dataset(admin, 2)
    keep(admin, keep_days=1)
    assert (get_dataset(admin, 2).erased_rows, findings(db)) == (225, [])


def test_a_column_that_is_not_kept_is_read_but_never_stored(db, admin):
    frame = people(150, seed=5).assign(Phone=f"{CASE}2", job=f"{CASE}2")
    cases = fresh_cases(150, 5000, frame)[0]
    predict_many(admin, 1, fresh_cases(1, 7000, people(1))[0])  # The single route is now warm.

    found = keep(admin, unkept=["phone", "JOB", "x0"])
    answers = [predict(admin, 1, case) for case in cases[:3]] + predict_many(admin, 1, cases[3:])
    decisions.decline(admin, 1, ReasonSpec())
    event = decisions.retrain(admin, 1, ReasonSpec())
    work(db)

    assert "The live model reads" in found.warnings[0]
    assert "'phone'" in found.warnings[-1]
    assert tables_with(db.url, f"{CASE}2") == set()
    assert list(get_prediction(admin, answers[0].prediction_id).inputs) == [
        "x1",
        "x2",
        "x3",
        "ward",
    ]
    repeated = predict_many(admin, 1, cases)
    assert [each.score for each in repeated] == [each.score for each in answers]
    assert not {"job", "x0"} & {each.column for each in get_status(admin, 1).drift.columns}
    assert "in the log" in events.get_event(admin, event.id).note
    assert findings(db) == []

import pytest
from sqlalchemy import func, select, text
from sqlalchemy.exc import DBAPIError

from demur.catalogue.requests import Listing
from demur.datasets.tables import DatasetRow
from demur.errors import ForbiddenError, InputError, NotFoundError
from demur.estimation import estimate_error
from demur.experiment.study.spec import StudySpec
from demur.studies import studies
from demur.studies.calibrations import StoredTables
from demur.studies.tables import CalibrationRow, StudyRow
from demur.work.attempts import Attempt, Job
from tests.support.data import blobs, upload, work
from tests.support.database import add_user

SMALL = blobs(30, 2, ("ash", "birch"))


def submit(caller, frame=SMALL, **spec):
    spec = StudySpec(**{"trials": 1000} | spec)
    return studies.submit_file_study(caller, upload(caller, frame), spec)


def finished(caller, *args, **spec):
    study_id = submit(caller, *args, **spec)
    work(caller.db)
    return studies.get_study(caller, study_id)


def stored(db, table):
    with db.transaction() as session:
        return session.scalar(select(func.count()).select_from(table))


def test_a_worker_builds_the_tables_once_and_later_studies_look_them_up(admin):
    first = finished(admin)
    assert (first.status, first.spec.rule, first.spec.features) == (
        "succeeded",
        "lda",
        ("x0", "x1"),
    )
    assert first.estimate == first.report.bayesian.estimate
    assert not any(row.reused for row in first.report.estimators)
    assert stored(admin.db, CalibrationRow) == 7 + 2

    other_rows = finished(admin, SMALL.assign(x0=SMALL.x0**3))
    assert all(row.reused for row in other_rows.report.estimators)
    assert other_rows.estimate != first.estimate
    assert stored(admin.db, CalibrationRow) == 9

    fewer_rows = finished(admin, SMALL[:29])
    assert not any(row.reused for row in fewer_rows.report.estimators)

    table = studies.get_table(admin, first.id, "leave-one-out")
    raw = estimate_error(SMALL[["x0", "x1"]], SMALL.label, "lda", "leave-one-out")
    assert table(raw).estimate == first.result("leave-one-out").calibrated.estimate


def test_the_record_is_final_and_a_table_altered_by_hand_is_refused(admin):
    finished(admin, rule="histogram")
    for change in ("calibrations SET n = 31", "studies SET estimate = 0"):
        with pytest.raises(DBAPIError), admin.db.transaction() as session:
            session.execute(text(f"UPDATE {change}"))
    with admin.db.transaction() as session:
        session.execute(text("ALTER TABLE calibrations DISABLE TRIGGER append_only"))
        session.execute(text("UPDATE calibrations SET n = 31"))
    refused = finished(admin, rule="histogram")
    assert refused.status == "failed"
    assert "does not match: its n is 31, not 30" in refused.error


def test_progress_is_shown_and_a_cancelled_study_keeps_its_finished_tables(admin):
    study_id, seen = submit(admin, rule="histogram"), []

    def cancel_after_the_first_tables():
        study = studies.get_study(admin, study_id)
        seen.append(study.stage)
        if stored(admin.db, CalibrationRow) and not study.finished:
            studies.cancel_study(admin, study_id)
        return False

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("demur.work.attempts._REPORT_EVERY_SECONDS", 0)
        studies.execute_study(Job(admin.db, 0, cancel_after_the_first_tables), study_id)
    cancelled = studies.get_study(admin, study_id)
    assert (cancelled.status, cancelled.report) == ("cancelled", None)
    assert "Calibrating under the open-minded prior" in seen
    assert stored(admin.db, CalibrationRow) == 6


def test_saving_a_table_or_executing_a_study_twice_changes_nothing(admin):
    study = finished(admin, rule="histogram")
    studies.execute_study(Job(admin.db), study.id)
    assert studies.get_study(admin, study.id) == study
    queued = submit(admin, rule="histogram")
    with admin.db.transaction() as session:
        attempt = Attempt(Job(admin.db), session.get_one(StudyRow, queued))
    StoredTables(attempt).keep(studies.get_table(admin, study.id, "b632"))
    assert stored(admin.db, CalibrationRow) == 6 + 2


def test_a_refused_study_stores_nothing(admin):
    with pytest.raises(InputError, match="'height' is not a feature"):
        submit(admin, features=["height"])
    assert stored(admin.db, StudyRow) == stored(admin.db, DatasetRow) == 0


def test_studies_and_tables_stay_in_their_team(admin):
    study = finished(admin, rule="histogram")
    outsider = add_user(admin.db, "member@example.org", team="Other")
    assert studies.list_studies(outsider, Listing()).total == 0
    with pytest.raises(NotFoundError):
        studies.get_table(outsider, study.id, "b632")
    theirs = finished(outsider, rule="histogram")
    assert (theirs.estimate, theirs.result().reused) == (study.estimate, False)
    auditor = add_user(admin.db, "auditor@example.org", "auditor")
    assert studies.list_studies(auditor, Listing()).total == 2
    with pytest.raises(ForbiddenError):
        submit(auditor)

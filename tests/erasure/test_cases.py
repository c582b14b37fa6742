import io
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import text

from demur.audit.integrity import get_head
from demur.catalogue.requests import PageNumber
from demur.datasets import uploads
from demur.datasets.datasets import create_dataset, get_dataset, read_upload
from demur.erasure import erasing
from demur.erasure.erasures import preview_erasure
from demur.erasure.finding import plan_for
from demur.erasure.requests import Target
from demur.errors import ForbiddenError, InputError, NotFoundError
from demur.files.spec import ReadingSpec
from demur.retraining import decisions, events, progress
from demur.retraining.requests import ReasonSpec
from demur.reviewing.queues import get_queue, list_queues
from demur.serving.cases import get_prediction, list_predictions
from demur.serving.labels import label
from demur.serving.predictions import predict, predict_many
from demur.serving.requests import CaseListing
from demur.store.erasing import begin_erasure
from tests.audit.tampering import tamper
from tests.erasure.people import CASE, erase, figures, findings, people
from tests.erasure.traces import tables_with
from tests.support.data import work
from tests.support.database import add_user
from tests.support.serving import fresh_cases


def new_cases(count, start=5000):
    return fresh_cases(count, start, people(count, seed=start))


def test_a_case_goes_from_the_log_and_the_snapshot_while_seals_and_figures_stay(db, admin):
    head, before = get_head(admin).head, figures(admin)
    assert {"predictions", "blob_chunks"} <= tables_with(db.url, CASE)

    preview = preview_erasure(admin, Target(deployment="trees", ids=["c3", " c4", "nobody"]))
    assert get_head(admin).head == head
    done = erase(admin, deployment="trees", ids=["c3", " c4", "nobody"])
    work(db)

    for found in (preview, done):
        assert (found.cases, found.unknown) == (2, ["nobody"])
        assert [(each.dataset_id, each.count) for each in found.datasets] == [(2, 2)]
        assert [model.run_id for model in found.models] == [2]
    assert tables_with(db.url, CASE) == set()
    assert (findings(db, head), figures(admin)) == ([], before)
    case = get_prediction(admin, 4)
    assert (case.id, case.inputs, case.score, case.erased) == ("(erased 4)", {}, None, "all")
    assert label(admin, 1, [("c3", "ash")]).unknown == ["c3"]
    with pytest.raises(NotFoundError, match="erased already"):
        erase(admin, deployment="trees", ids=["c3"])


def test_a_case_that_no_worker_has_counted_yet_is_counted_as_it_would_have_been(
    db, admin, server, retrained, tmp_path
):
    cases, labels = new_cases(30)
    with server.database(tmp_path / "twin", template=retrained) as twin:
        counts = []
        for each in (db, twin):
            caller = admin if each is db else type(admin)(**vars(admin) | {"db": twin})
            predict_many(caller, 1, cases)
            label(caller, 1, labels.items())
            if each is db:
                erase(caller, deployment=1, ids=list(labels))
            work(each)
            with each.transaction() as session:
                counts.append(set(session.execute(text("SELECT * FROM group_tallies"))))

    assert counts[0] == counts[1]
    assert findings(db) == []


def test_an_erased_case_leaves_the_review_queue(db, admin):
    waiting = list_predictions(admin, 1, CaseListing(labelled=False, per_page=100)).items
    assert get_queue(admin, 1).waiting.total == sum(c.rejected or c.spot_check for c in waiting) > 0

    erase(admin, deployment=1, ids=[case.id for case in waiting])

    assert (get_queue(admin, 1).waiting.total, list_queues(admin, PageNumber()).total) == (0, 0)
    assert findings(db) == []


@pytest.mark.parametrize(
    "statements",
    [
        "UPDATE predictions SET inputs = NULL, score = NULL, drivers = NULL, inputs_salt = NULL "
        "WHERE id = 9",
        "UPDATE predictions SET case_id = 'back' WHERE id = 4",
        "UPDATE predictions SET author_id = 2 WHERE id = 4",
        "DELETE FROM erased_parts WHERE part = 'id'",
        "UPDATE erased_parts SET erasure_id = 7",
        "UPDATE datasets SET erased_rows = 0 WHERE id = 2",
        "UPDATE datasets SET features = 1 WHERE id = 2",
    ],
)
def test_a_change_that_is_no_logged_erasure_is_caught(db, admin, statements):
    erase(admin, deployment=1, ids=["c3"])
    tamper(db, statements)

    assert findings(db)


def test_only_an_administrator_erases_and_the_reason_names_no_erased_id(db, admin):
    with pytest.raises(ForbiddenError):
        erase(add_user(db, "member"), deployment=1, ids=["c3"])
    with pytest.raises(InputError, match="must not hold an erased id"):
        erase(admin, "Asked by Ann@example.org", deployment=1, ids=["ann@example.org", "c3"])
    with pytest.raises(InputError, match="reason in words"):
        erase(admin, " ", deployment=1, ids=["c3"])
    with pytest.raises(InputError, match="Give the ids"):
        Target.parse({"deployment": 1})


def test_a_table_of_the_same_cases_loses_the_row_but_a_namesake_stays(db, admin):
    def upload(name, frame):
        content = frame.assign(id=[f"c{n}" for n in range(len(frame))]).to_csv(index=False).encode()
        return create_dataset(admin, read_upload(db.settings, content, name, ReadingSpec())).id

    same, other = upload("same", people(250, 1, (CASE, 3))), upload("other", people(50, 9))
    done = erase(admin, deployment=1, ids=["c3"])

    assert {each.dataset_id: each.rows for each in done.datasets}[same] == "4"
    assert (get_dataset(admin, same).file_blob, get_dataset(admin, other).erased_rows) == (
        None,
        None,
    )
    assert "in other rows, which stay: 4." in done.notes[0]
    assert tables_with(db.url, CASE) == set()


def test_an_upload_that_was_never_confirmed_goes_too(db, admin):
    predict_many(admin, 1, [new_cases(1)[0][0].model_copy(update={"id": "ann@example.org"})])
    texts = b"id,label\nann@example.org,a", b"id,label\nbob@example.org,a"
    gone, kept = (uploads.stage(admin, io.BytesIO(each), "a.csv") for each in texts)

    erase(admin, deployment=1, ids=["ann@example.org"])

    assert uploads.get_upload(admin, kept.id)
    with pytest.raises(NotFoundError):
        uploads.get_upload(admin, gone.id)


def test_serving_goes_on_during_an_erasure_and_a_crash_leaves_everything(db, admin):
    head, (cases, labels) = get_head(admin).head, new_cases(3)
    with db.transaction() as session, ThreadPoolExecutor() as pool:
        begin_erasure(session)
        plan = plan_for(session, admin, Target(deployment=1, ids=["c3"]))
        erasing.carry_out(plan, admin, "Asked")
        pool.submit(lambda: [predict(admin, 1, case) for case in cases]).result(20)
        assert pool.submit(label, admin, 1, labels.items()).result(20).new == 3
        session.rollback()

    assert (get_prediction(admin, 4).inputs["job"], findings(db, head)) == (CASE, [])


def test_a_snapshot_that_was_read_before_an_erasure_is_taken_again(db, admin, monkeypatch):
    def erasing_meanwhile(*arguments):
        monkeypatch.undo()
        erase(admin, deployment=1, ids=["c3"])
        return progress.preview_snapshot(*arguments)

    decisions.decline(admin, 1, ReasonSpec())
    monkeypatch.setattr(progress, "preview_snapshot", erasing_meanwhile)
    event = decisions.retrain(admin, 1, ReasonSpec())
    work(db)

    event = events.get_event(admin, event.id)
    assert (event.status, event.data.erased) == ("pending", 1)
    assert tables_with(db.url, CASE) == set()

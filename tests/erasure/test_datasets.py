import numpy as np
import pandas as pd
import pytest

from demur.audit.integrity import get_head
from demur.audit.verifications import get_verification, verify_run
from demur.datasets import uploads
from demur.datasets.datasets import create_dataset, get_dataset, read_upload
from demur.datasets.requests import Confirmation
from demur.erasure.erasures import preview_erasure
from demur.erasure.requests import Target
from demur.erasure.row_numbers import as_ranges, count_in, from_ranges
from demur.errors import ConflictError, InputError
from demur.files.spec import ReadingSpec
from demur.retraining import decisions, events
from demur.retraining.requests import ReasonSpec
from demur.runs.runs import get_run
from demur.runs.submission import run_again
from demur.serving.predictions import predict_many
from tests.erasure.people import ROW, erase, figures, findings, people
from tests.erasure.traces import holds, tables_with
from tests.support.data import CHEAP_REVIEW, blobs, finished_run, work
from tests.support.database import add_user
from tests.support.serving import deployed, fresh_cases


def replayed(admin, run_id):
    queued = verify_run(admin, run_id)
    work(admin.db)
    return get_verification(admin, queued.id)


def test_a_row_goes_from_its_file_its_clone_its_snapshot_and_its_models(db, admin, pages):
    upload = uploads.clone_dataset(admin, 1)
    reading = ReadingSpec(ignore=["x1"])
    clone = uploads.confirm(admin, Confirmation(upload_id=upload.id, name="clone", reading=reading))
    head, before = get_head(admin).head, figures(admin)

    preview = preview_erasure(admin, Target(dataset_id=1, ids=[f"{ROW}-id"]))
    done = erase(admin, dataset_id=1, rows="1")

    assert preview.first_rows[0].startswith(f"Row 1: id {ROW}-id")
    assert [(each.dataset_id, each.rows) for each in done.datasets] == [
        (1, "1"),
        (2, "1"),
        (clone.id, "1"),
    ]
    assert done.rewritten_models
    assert tables_with(db.url, ROW) == set()
    assert (findings(db, head), figures(admin)) == ([], before)
    for path in ("/runs/1/evidence.zip", "/datasets/1", "/runs/1", "/models/1/cases.csv"):
        response = pages.get(path)
        assert (response.status_code, holds(response.data, ROW)) == (200, False), path


def test_a_replay_says_what_it_could_check_and_running_again_leaves_the_rows_out(db, admin):
    done = erase(admin, dataset_id=1, rows="1-40")

    replay = replayed(admin, 1)
    assert (replay.matches, replay.lacks_rows, get_run(admin, 1).mismatched) == (True, True, False)
    assert [each.outcome for each in replay.comparisons] == ["match"] * 4 + ["unchecked"]
    assert [(model.run_id, model.live_in) for model in done.models] == [(1, {1: "trees"}), (2, {})]
    for model in done.models:
        again = run_again(admin, model.experiment_id)
        work(db)
        copy = get_dataset(admin, get_run(admin, again).dataset_id)
        assert copy.rows == get_dataset(admin, copy.copy_of).rows - 40
        assert [each.outcome for each in replayed(admin, again).comparisons].count("match") > 4

    assert len(erase(admin, dataset_id=1, rows="41").datasets) == 4
    assert findings(db) == []


def test_a_whole_dataset_goes_but_its_model_answers_and_can_be_retrained(db, admin):
    corrected = people(300).to_csv(index=False).encode()
    name = get_dataset(admin, 1).name
    later = create_dataset(admin, read_upload(db.settings, corrected, "a.csv", ReadingSpec(), name))
    cases = fresh_cases(40, 5000, people(40, 7))[0]
    before = [(each.predicted, each.score) for each in predict_many(admin, 1, cases)]
    decisions.decline(admin, 1, ReasonSpec())
    head = get_head(admin).head

    done = erase(admin, dataset_id=1)

    assert [(each.dataset_id, each.count) for each in done.datasets] == [(1, 300), (2, 300)]
    assert (get_dataset(admin, later.id).erased_rows, tables_with(db.url, ROW)) == (None, set())
    again = [case.model_copy(update={"id": f"{case.id}b"}) for case in cases]
    assert [(each.predicted, each.score) for each in predict_many(admin, 1, again)] == before
    with pytest.raises(ConflictError, match="has been erased"):
        run_again(admin, 1)
    event = decisions.retrain(admin, 1, ReasonSpec())
    deployed(admin, get_run(admin, 2).models[0], "second")
    assert replayed(admin, 1).matches
    event = events.get_event(admin, event.id)
    assert (event.status, event.data.original_rows) == ("pending", 0)
    assert findings(db, head) == []


def test_another_teams_copy_of_the_file_stays_and_unfinished_work_is_cancelled(db, admin):
    other, content = add_user(db, "other", team="Others"), blobs().to_csv(index=False).encode()
    new = read_upload(db.settings, content, "a.csv", ReadingSpec())
    theirs, ours = create_dataset(other, new), create_dataset(admin, new)
    queued = run_again(admin, 1)

    assert len(erase(admin, dataset_id=ours.id).datasets) == 1
    erase(admin, dataset_id=1, rows="2")

    assert (get_dataset(other, theirs.id).file_blob, findings(db)) == (theirs.file_blob, [])
    assert get_run(admin, queued).status == "cancelled"


@pytest.mark.parametrize(
    "spec",
    [
        {"group_column": "site", "weight_column": "weight", "protocol": "nested"},
        {"time_column": "day", "stream_column": "site", "vote_window": 3},
        {"classifier": "probabilities"},
    ],
)
def test_runs_of_any_shape_still_compare_and_replay(db, admin, api, spec):
    frame = blobs(240).assign(site=np.arange(240) // 6, weight=[1, 2] * 120)
    frame["day"] = pd.date_range("2024-01-01", periods=240)
    if "classifier" in spec:
        odds = 2 ** frame[["x0", "x1", "x2"]].set_axis(["p_ash", "p_birch", "p_cedar"], axis=1)
        frame = frame.join(odds.div(odds.sum(axis=1), axis=0))
    run = finished_run(admin, frame, name="shaped", gate="threshold", folds=3, **spec)

    cheap = finished_run(admin, profiles=[CHEAP_REVIEW], name="other").models[0].profile_id

    def delivered():
        found = api.get("/api/v1/comparison", query_string={"run": run.id, "profile": cheap})
        assert found.status_code == 200, found.text
        return [line["delivered"] for line in found.json["lines"]]

    before = delivered()

    for target in ({"rows": "1-6, 229-240"}, {}):
        erase(admin, dataset_id=run.dataset_id, **target)
        assert delivered() == before or "vote_window" in spec
        assert replayed(admin, run.id).matches
        assert api.get(f"/api/v1/runs/{run.id}/evidence.zip").status_code == 200


def test_row_numbers_read_back_and_faulty_ones_are_named():
    rows = np.random.default_rng(0).random(500) < 0.4
    assert (from_ranges(as_ranges(rows), 500) == rows).all()
    assert count_in(as_ranges(rows)) == rows.sum()
    assert as_ranges(from_ranges("5; 1 – 3, 4  9", 9)) == "1-5,9"
    for typed in ("0", "10", "3-2", "x", "1.5"):
        with pytest.raises(InputError, match="rows"):
            from_ranges(typed, 9)

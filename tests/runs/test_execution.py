import io
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from sqlalchemy import func, select, text

from demur.datasets.datasets import create_dataset
from demur.errors import ConflictError, InputError, LimitError
from demur.method.utilities import DEFAULT_UTILITIES
from demur.profiles.profiles import create_profile, typed_profile
from demur.runs.execution import execute_run, load_inputs
from demur.runs.runs import get_run
from demur.runs.tables import ModelRow, RunRow
from demur.store.blobs import get_blob
from demur.store.rows import Base
from demur.store.tables import AuditEvent
from demur.work import attempts as works
from demur.work.attempts import Interrupted, Job
from tests.support.data import blobs, count_outcomes, finished_run, submit, upload, work


def sizes(db):
    """The number of rows in every table."""
    names = [*Base.metadata.tables, "procrastinate_jobs"]
    with db.transaction() as session:
        return {name: session.scalar(text(f"SELECT count(*) FROM {name}")) for name in names}


def test_a_run_stores_every_evaluation_and_each_held_out_verdict(db, run):
    with db.transaction() as session:
        inputs = load_inputs(session, session.get_one(RunRow, run.id))
        blob = get_blob(session, session.get_one(ModelRow, run.models[1].id).cases_blob)
    result = inputs.compute()
    searches = [*result.searches, *(s for gated in result.profiles for s in gated.searches)]

    assert [model.report for model in run.models] == [gated.report for gated in result.profiles]
    assert sizes(db)["evaluations"] == run.evaluations == sum(s.result.evaluated for s in searches)
    stored_cases = pd.read_parquet(io.BytesIO(blob))
    assert count_outcomes(stored_cases, inputs.dataset) == run.models[1].report.counts
    assert run.net_gain == run.models[0].report.net_gain.held_out
    assert (run.spec.classifier, run.versions["pandas"]) == ("naive-bayes", pd.__version__)


def test_the_same_file_again_reuses_its_dataset_split_and_profile(admin):
    first, second = finished_run(admin), finished_run(admin)

    assert first.id != second.id
    assert (first.dataset_id, first.split_id) == (second.dataset_id, second.split_id)
    assert first.profile_ids == second.profile_ids
    assert first.models[0].model_blob == second.models[0].model_blob


@pytest.mark.parametrize(
    ("frame", "spec", "error", "cause"),
    [
        (blobs(features=57), {"search": "exhaustive"}, LimitError, "57 features"),
        (blobs(), {"group_column": "site"}, InputError, "site"),
        (blobs(rows=4), {}, InputError, "few"),
    ],
)
def test_a_refused_submission_stores_nothing(admin, frame, spec, error, cause):
    before = sizes(admin.db)
    with pytest.raises(error, match=cause):
        submit(admin, frame, **spec)
    assert sizes(admin.db) == before


def test_a_job_that_runs_twice_changes_nothing_the_second_time(db, run):
    before = sizes(db)
    execute_run(Job(db), run.id)
    assert sizes(db) == before


@pytest.mark.parametrize("intrusion", ["cancelled", "succeeded"])
def test_an_attempt_that_is_cancelled_or_overtaken_saves_nothing(admin, intrusion):
    run_id, seen = submit(admin), []

    def intrude_once():
        if not seen:
            with ThreadPoolExecutor() as other:
                if intrusion == "cancelled":
                    other.submit(works.cancel, admin, RunRow, run_id).result()
                else:
                    other.submit(execute_run, Job(admin.db), run_id).result()
            seen.append(sizes(admin.db))
        return False

    execute_run(Job(admin.db, stopping=intrude_once), run_id)

    assert get_run(admin, run_id).status == intrusion
    assert sizes(admin.db) == seen[0]
    with pytest.raises(ConflictError, match="already ended"):
        works.cancel(admin, RunRow, run_id)


def test_a_worker_that_shuts_down_hands_its_run_back(admin):
    run_id = submit(admin)
    with pytest.raises(Interrupted):
        execute_run(Job(admin.db, stopping=lambda: True), run_id)
    assert get_run(admin, run_id).status == "queued"

    work(admin.db)
    assert get_run(admin, run_id).status == "succeeded"


def test_a_run_whose_stored_table_was_altered_fails_with_the_reason(admin):
    run_id = submit(admin)
    with admin.db.transaction() as session:
        session.execute(text("SET LOCAL session_replication_role = replica"))
        session.execute(text("UPDATE blob_chunks SET content = content || 'x'"))
    work(admin.db)

    run = get_run(admin, run_id)
    assert (run.status, "was changed or removed" in run.error) == ("failed", True)


def test_ten_clients_at_once_get_versions_one_to_ten_in_one_chain(admin):
    def create(seed):
        dataset = create_dataset(admin, upload(admin, blobs(30, seed=seed)))
        return dataset.version, create_profile(admin, typed_profile(DEFAULT_UTILITIES)).version

    with ThreadPoolExecutor(10) as clients:
        datasets, profiles = zip(*clients.map(create, range(10)), strict=True)

    assert sorted(datasets) == sorted(profiles) == list(range(1, 11))
    with admin.db.transaction() as session:
        events = session.scalars(select(AuditEvent).order_by(AuditEvent.id)).all()
        assert session.scalar(select(func.max(AuditEvent.id))) == len(events) == 22
    assert [event.previous_hash for event in events[1:]] == [event.hash for event in events[:-1]]

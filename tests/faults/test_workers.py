"""Real workers, killed, paused and cut off in the middle of real searches."""

import json
import signal
from datetime import UTC, datetime, timedelta
from functools import cache

import pytest
from sqlalchemy import select, text, update

from demur.accounts.sign_in import host_administrator
from demur.experiment.run import run_experiment
from demur.operations.workers import queue_state, retry_job
from demur.runs.evaluation_rows import evaluations_hash
from demur.runs.execution import load_inputs
from demur.runs.jobs import EXECUTE_RUN
from demur.runs.runs import get_run
from demur.runs.tables import RunRow, SearchRow
from demur.serving.figures import get_status
from demur.serving.jobs import SETTLE_DEPLOYMENT
from demur.serving.labels import label
from demur.serving.predictions import predict_many
from demur.serving.settling import backlog_span
from demur.store.database import lock
from demur.store.embedded import EmbeddedServer
from demur.store.queue import enqueue, has_job, jobs
from demur.work import attempts as works
from demur.work.tables import SharedPart
from tests.support.data import blobs, submit, work
from tests.support.host import embedded_host, eventually, postpone_mlflow
from tests.support.serving import fresh_cases

LARGE = {"search": "exhaustive", "keep_best": True, "gate": "threshold"}


@cache
def wide_table():
    """Its exhaustive search has eight shards."""
    return blobs(2400, 26, ("ash", "birch"))


@pytest.fixture
def db(db):
    postpone_mlflow(db)
    return db


@pytest.fixture(scope="module")
def undisturbed():
    """Whether a run of the wide table stored what a search in one process, unshared, finds."""
    found = []

    def check(caller, run_id):
        with caller.db.transaction() as session:
            inputs = load_inputs(session, session.get_one(RunRow, run_id))
            stored = session.scalars(select(SearchRow.evaluations_hash).filter_by(run_id=run_id))
            hashes = stored.all()
        if not found:
            found.append(run_experiment(inputs.dataset, inputs.split, inputs.spec, inputs.profiles))
        assert hashes == [evaluations_hash(found[0].searches[0].result.evaluations)]
        assert [m.report for m in get_run(caller, run_id).models] == [found[0].profiles[0].report]

    return check


def scalars(db, query):
    with db.transaction() as session:
        return session.scalars(query).all()


def finished_shards(db):
    return set(scalars(db, select(SharedPart.position).filter_by(kind="result")))


def ended(caller, run_id):
    return eventually(lambda: (run := get_run(caller, run_id)).finished and run)


def jobs_ended_by(worker, task):
    lines = [json.loads(line) for line in worker.log.read_text().splitlines() if line[:1] == "{"]
    return [line for line in lines if line["event"] == "job ended" and line["task"] == task]


@pytest.mark.slow
def test_another_worker_resumes_a_killed_workers_search_from_its_shards(host, admin, undisturbed):
    run_id = submit(admin, wide_table(), **LARGE)
    first = host.spawn("worker")
    eventually(lambda: len(finished_shards(admin.db)) >= 2)
    first.kill()
    first.wait()
    kept = finished_shards(admin.db)

    second = host.spawn("worker")
    ended(admin, run_id)

    undisturbed(admin, run_id)
    resumed = {job["start"] for job in jobs_ended_by(second, "score_shard")}
    assert len(resumed | kept) == 8
    assert len(resumed & kept) <= 1  # One may have been saved and not yet acknowledged.
    assert scalars(admin.db, select(SharedPart.position)) == []


@pytest.mark.slow
def test_a_paused_workers_late_result_is_dropped(host, admin):
    run_id = submit(admin, gate="auto")
    paused = host.spawn("worker")
    eventually(lambda: get_run(admin, run_id).status == "running")
    paused.send_signal(signal.SIGSTOP)

    other = host.spawn("worker")
    result = ended(admin, run_id)
    other.terminate()
    paused.send_signal(signal.SIGCONT)
    eventually(lambda: jobs_ended_by(paused, "execute_run") or "retried" in paused.log.read_text())
    other.wait()

    run = get_run(admin, run_id)
    assert (run.status, run.attempt, len(run.models)) == ("succeeded", 2, 1)
    assert (run.finished_at, run.evaluations) == (result.finished_at, result.evaluations)
    assert ended(admin, submit(admin)).status == "succeeded"  # The woken worker works on.


@pytest.mark.slow
def test_a_run_that_keeps_killing_workers_fails_and_a_sealing_job_rests(host, admin, deployment):
    host.env["DEMUR_MAX_ATTEMPTS"] = "1"
    predict_many(admin, "trees", fresh_cases(5)[0])
    run_id = submit(admin, gate="auto")
    sealing = select(has_job(SETTLE_DEPLOYMENT, "doing"))

    def resting():
        return [job for job in queue_state(admin).jobs if "once an hour" in (job.reason or "")]

    with admin.db.transaction() as session:
        lock(session, "settling", deployment.id)  # So that sealing is under way at the kill.
        with admin.db.transaction() as other:  # It has killed one worker already.
            other.execute(update(jobs).filter_by(queue_name="upkeep").values(attempts=1))
        killed = host.spawn("worker")
        eventually(lambda: get_run(admin, run_id).attempt and scalars(admin.db, sealing)[0])
        killed.kill()
        killed.wait()
    worker = host.spawn("worker")
    run, [job] = ended(admin, run_id), eventually(resting)
    worker.terminate()
    worker.wait()

    assert (run.status, "DEMUR_MAX_ATTEMPTS allows 1." in run.error) == ("failed", True)
    assert (job.task, "worker died" in job.reason) == ("settle_deployment", True)
    assert job.due_at > datetime.now(UTC) + timedelta(minutes=55)
    predict_many(admin, "trees", fresh_cases(5, start=5)[0])
    work(admin.db)
    assert (bool(backlog_span(admin, "trees", "predictions")), resting()) == (True, [job])
    retry_job(admin, job.id)
    work(admin.db)
    assert (bool(backlog_span(admin, "trees", "predictions")), resting()) == (False, [])


@pytest.mark.slow
def test_small_work_passes_a_huge_search_and_cancelling_that_empties_the_queue(
    host, admin, deployment
):
    cases, labels = fresh_cases(5)
    predict_many(admin, "trees", cases)
    run_id = submit(admin, blobs(2400, 29, ("ash", "birch")), **LARGE)
    host.spawn("worker")
    eventually(lambda: get_run(admin, run_id).progress and finished_shards(admin.db))

    label(admin, "trees", labels.items())
    assert ended(admin, submit(admin, name="small")).status == "succeeded"
    eventually(lambda: get_status(admin, "trees").labelled == 5)
    assert 0 < get_run(admin, run_id).progress < 0.5
    works.cancel(admin, RunRow, run_id)

    eventually(lambda: not scalars(admin.db, select(jobs.c.id).filter_by(queue_name="compute")))
    run = get_run(admin, run_id)
    assert (run.status, run.evaluations, finished_shards(admin.db)) == ("cancelled", 0, set())


@pytest.mark.slow
def test_a_search_outlives_a_restart_and_connections_stay_flat_after_it(pg_bin, undisturbed):
    with embedded_host(pg_bin, lease_seconds=6) as host:
        host.json("db", "start")
        server = EmbeddedServer(host.settings)
        with host.connect() as db:
            postpone_mlflow(db)
            admin = host_administrator(db)
            run_id = submit(admin, wide_table(), **LARGE)
            worker = host.spawn("worker")
            eventually(lambda: finished_shards(db))
            server.stop()
            eventually(lambda: "periodic job skipped" in worker.log.read_text())
            server.start()
            ended(admin, run_id)
            undisturbed(admin, run_id)

            with db.transaction() as session:
                enqueue(session, EXECUTE_RUN, *[{"run_id": run_id}] * 500)
            theirs = text("SELECT count(*) FROM pg_stat_activity WHERE application_name ~ 'worker'")
            connections = []

            def drained():
                connections.extend(scalars(db, theirs))
                return not scalars(db, select(jobs.c.id).filter_by(queue_name="compute").limit(1))

            eventually(drained)
            assert 0 < max(connections) <= 8
            assert worker.poll() is None
            assert "stopping" not in worker.log.read_text()

"""Work is never left unfinished with no job to finish it, nor stuck behind a slow queue."""

import psycopg
from sqlalchemy import select, text

from demur.audit import queued_checks
from demur.audit.requests import CheckSpec
from demur.operations.workers import queue_state
from demur.runs.execution import execute_run
from demur.runs.jobs import EXECUTE_RUN
from demur.runs.runs import get_run
from demur.serving.jobs import SETTLE_DEPLOYMENT
from demur.store.queue import enqueue, jobs
from tests.support.data import submit, work


def test_a_worker_whose_job_was_taken_back_claims_nothing(admin, monkeypatch):
    run_id, seen = submit(admin), []

    def wake_from_a_pause(job, run_id):
        if not seen:
            with job.db.transaction() as session:
                retry = "procrastinate_retry_job_v2(id, now(), NULL, NULL, NULL)"
                session.execute(text(f"SELECT {retry} FROM procrastinate_jobs"))
        execute_run(job, run_id)
        seen.append(get_run(admin, run_id).status)

    monkeypatch.setattr(EXECUTE_RUN, "service", wake_from_a_pause)
    work(admin.db)

    assert (seen, get_run(admin, run_id).attempt) == (["queued", "succeeded"], 1)


def test_work_whose_job_raises_every_time_ends_with_a_reason(admin, monkeypatch):
    monkeypatch.setattr(queued_checks, "examine", lambda *_: 1 / 0)
    check = queued_checks.request_check(admin, CheckSpec())
    for attempts in (admin.db.settings.max_attempts - 1, "attempts"):
        with admin.db.transaction() as session:
            due = f"UPDATE procrastinate_jobs SET attempts = {attempts}, scheduled_at = NULL"
            session.execute(text(due))
        work(admin.db)

    assert "Every attempt crashed" in queued_checks.get_check(admin, check.id).error
    with admin.db.transaction() as session:
        assert session.scalars(select(jobs.c.id)).all() == []


def test_a_job_that_raises_every_time_rests_and_is_not_doubled(admin, monkeypatch):
    calls = []
    monkeypatch.setattr(SETTLE_DEPLOYMENT, "service", lambda *_, **a: calls.append(a) / 0)
    for deployment_id in (1, 1, 2):
        with admin.db.transaction() as session:
            enqueue(session, SETTLE_DEPLOYMENT, {"deployment_id": deployment_id})
            session.execute(text("UPDATE procrastinate_jobs SET attempts = 9"))
        work(admin.db)

    backing_off = sorted(queue_state(admin).jobs, key=lambda job: job.id)
    assert calls == [job.arguments for job in backing_off] == [{"deployment_id": n} for n in (1, 2)]
    assert all("once an hour" in job.reason for job in backing_off)


def test_taking_a_job_reads_a_queue_that_has_suddenly_grown_only_a_few_times(db):
    fetch = "SELECT id FROM procrastinate_fetch_job_v2('{compute}', NULL)"
    read = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = %s"
    with psycopg.connect(db.url, autocommit=True) as idle_worker:
        idle_worker.execute("VACUUM ANALYZE procrastinate_jobs")
        for _ in range(10):
            idle_worker.execute(fetch)
        with db.transaction() as session:
            enqueue(session, EXECUTE_RUN, *({"run_id": n} for n in range(500)))
        with idle_worker.transaction():
            assert idle_worker.execute(fetch).fetchone() != (None,)
            assert idle_worker.execute(read, ["procrastinate_jobs"]).fetchone()[0] < 5 * 500

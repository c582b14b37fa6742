"""Jobs that fail are counted, explained and bounded, and work can be watched and cancelled."""

from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import func, select, update

from demur.operations.workers import queue_state, retry_job
from demur.runs.execution import execute_run
from demur.runs.runs import get_run_summary
from demur.runs.tables import RunRow, evaluations
from demur.serving.jobs import SETTLE_DEPLOYMENT
from demur.store.queue import MOST_BACKOFFS, enqueue, jobs
from demur.store.tables import JobErrorRow
from demur.work import attempts as works
from tests.support.data import blobs, submit, work
from tests.support.reading_pages import words


def test_a_failing_job_is_counted_explained_and_at_last_given_up(admin, api, pages):
    def attempt():
        with admin.db.transaction() as session:
            session.execute(update(jobs).values(scheduled_at=func.now()))
        work(admin.db)
        return queue_state(admin).jobs

    def queue():
        with admin.db.transaction() as session:
            enqueue(session, SETTLE_DEPLOYMENT, {"deployment_id": 404})

    queue()
    [job] = attempt()
    assert (job.state, "NoResultFound" in job.reason) == ("failed", True)
    assert (
        'demur_jobs{state="failed",task="settle_deployment"} 1' in api.get("/api/v1/metrics").text
    )
    for _ in range(admin.db.settings.max_attempts):
        [job] = attempt()
    assert "tried once an hour" in words(pages.get("/queue"))
    for _ in range(MOST_BACKOFFS):
        assert job.due_at
        queue()  # As each sweep would.
        [job] = attempt()

    queue()
    assert attempt() == [job]
    assert (job.id, job.due_at, "until an administrator retries" in job.reason) == (1, None, True)
    with admin.db.transaction() as session:
        session.execute(update(jobs).values(task_name="review_all", args={"timestamp": 0}))
    retry_job(admin, job.id)
    assert attempt() == []
    with admin.db.transaction() as session:
        assert session.scalars(select(JobErrorRow)).all() == []


def test_a_failed_run_is_counted(admin, pages):
    execute_run(works.Job(admin.db, interruptions=9), submit(admin))

    assert "Failed runs: 1" in words(pages.get("/queue"))


def test_time_left_follows_the_last_report_and_waits_for_a_pace(admin):
    queued, now = get_run_summary(admin, submit(admin)), datetime.now(UTC)

    def left(spent, silent):
        heard = now - timedelta(seconds=silent)
        report = {"heartbeat_at": heard, "stage_started_at": heard - timedelta(seconds=spent)}
        return queued.model_copy(update=report | {"progress": 0.1}).seconds_left

    assert left(1000, 0) - left(1000, 500) == pytest.approx(500, abs=5)
    assert left(1, 0) is left(10, 100) is None


def test_storing_shows_progress_and_can_be_cancelled(admin, monkeypatch):
    monkeypatch.setattr("demur.work.attempts._REPORT_EVERY_SECONDS", 0)
    run_id = submit(admin, blobs(60, 16, ("ash", "birch")), search="exhaustive", gate="none")
    shown = []

    def watch():
        """Called before each report."""
        run = get_run_summary(admin, run_id)
        if run.stage == "Storing the evaluations" and run.progress:
            shown.append(run.progress)
            if len(shown) == 2:
                works.cancel(admin, RunRow, run_id)
        return False

    execute_run(works.Job(admin.db, stopping=watch), run_id)

    assert shown == pytest.approx([0.25, 0.5], abs=0.01)
    assert get_run_summary(admin, run_id).status == "cancelled"
    with admin.db.transaction() as session:
        assert session.scalar(select(func.count()).select_from(evaluations)) == 0

from datetime import UTC, datetime

from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import text

from demur.operations.workers import queue_state
from demur.runs.runs import get_run
from tests.support.data import submit, work
from tests.support.reading_pages import words
from tests.support.site import page_client


def test_readiness_follows_the_database_and_health_does_not(app, db):
    client = app.test_client()
    assert client.get("/readyz").status_code == 200

    with db.transaction() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '0001'"))

    assert (client.get("/healthz").status_code, client.get("/readyz").status_code) == (200, 503)


def test_metrics_count_requests_and_jobs(api, admin):
    submit(admin)
    api.get("/api/v1/me")

    families = text_string_to_metric_families(api.get("/api/v1/metrics").text)
    samples = {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}

    assert samples["demur_jobs", "waiting", "execute_run"] == 1
    assert samples["demur_workers",] == 0
    assert samples["demur_http_request_seconds_count", "api_people.get_me", "200"] >= 1


def test_a_failed_job_is_shown_and_can_be_retried(pages, admin):
    run_id = submit(admin)
    with admin.db.transaction() as session:
        job_id = session.scalar(text("UPDATE procrastinate_jobs SET status = 'doing' RETURNING id"))
        session.execute(
            text("SELECT procrastinate_finish_job_v1(:id, 'failed', false)"), {"id": job_id}
        )
    page = pages.get("/queue").text
    assert "No worker is running" in page
    assert f"/queue/{job_id}/retry" in page
    assert queue_state(admin).jobs[0].reason in words(pages.get("/queue"))

    retried_at = datetime.now(UTC)
    pages.post(f"/queue/{job_id}/retry")
    work(admin.db)

    assert get_run(admin, run_id).finished_at > retried_at
    assert pages.post(f"/queue/{job_id}/retry").status_code == 404


def test_a_deployment_says_that_a_challenger_awaits_approval(world):
    pages = page_client(world.app, world.callers["member"])
    assert "awaits approval: see retraining event 1" in words(pages.get("/deployments/1"))
    pages.post("/events/1/decline")
    assert "awaits approval" not in words(pages.get("/deployments/1"))

"""Probes for a load balancer, and the page of workers and queue."""

from flask import Blueprint, flash, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from demur.errors import UnavailableError
from demur.operations import workers
from demur.store.schema import check_schema
from demur_web.guard import caller, database
from demur_web.marks import public

blueprint = Blueprint("operations", __name__)


@blueprint.get("/healthz")
@public
def health() -> ResponseReturnValue:
    return {"status": "alive"}


@blueprint.get("/readyz")
@public
def readiness() -> ResponseReturnValue:
    """Ready means that the database answers, and has this program's schema."""
    try:
        check_schema(database())
    except UnavailableError:
        return {"status": "unavailable"}, 503
    return {"status": "ready"}


@blueprint.get("/queue")
def index() -> str:
    return render_template("operations.html", queue=workers.queue_state(caller()))


@blueprint.post("/queue/<int:job_id>/retry")
def retry(job_id: int) -> ResponseReturnValue:
    workers.retry_job(caller(), job_id)
    flash(f"Job {job_id} is due now.")
    return redirect(url_for(".index"))

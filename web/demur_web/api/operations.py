"""Workers, the queue and metrics, for administrators and auditors."""

from flask import Response
from prometheus_client import CONTENT_TYPE_LATEST

from demur.services import operations
from demur.services.operations import QueueView
from demur_web.api.base import api_blueprint
from demur_web.guard import caller
from demur_web.monitoring import exposition

blueprint = api_blueprint("operations", __name__)


@blueprint.get("/queue")
@blueprint.output(QueueView)
def get_queue() -> QueueView:
    """The live workers, and the jobs that are running, waiting or failed."""
    return operations.queue_state(caller())


@blueprint.post("/queue/<int:job_id>/retry")
@blueprint.output(QueueView)
def retry_job(job_id: int) -> QueueView:
    """Make a failed job, or one that is waiting out an error, due now."""
    operations.retry_job(caller(), job_id)
    return operations.queue_state(caller())


@blueprint.get("/metrics")
def get_metrics() -> Response:
    """Metrics in Prometheus's text format."""
    return Response(exposition(operations.queue_state(caller())), content_type=CONTENT_TYPE_LATEST)

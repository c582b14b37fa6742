from flask import Response
from flask.typing import ResponseReturnValue
from prometheus_client import CONTENT_TYPE_LATEST

from demur.operations import workers
from demur.operations.workers import QueueView
from demur_web.guard import caller
from demur_web.metrics import exposition
from demur_web.monitoring.gauges import DeploymentCollector
from demur_web.openapi import Api

blueprint = Api("operations")


@blueprint.get("/queue")
def get_queue() -> QueueView:
    """The live workers, and the jobs that are running, waiting or failed."""
    return workers.queue_state(caller())


@blueprint.post("/queue/<int:job_id>/retry")
def retry_job(job_id: int) -> QueueView:
    """Retry at once a job that was given up or is backing off."""
    workers.retry_job(caller(), job_id)
    return workers.queue_state(caller())


@blueprint.get("/metrics")
def get_metrics() -> ResponseReturnValue:
    """Metrics in Prometheus's text format."""
    metrics = exposition(workers.queue_state(caller()), DeploymentCollector(caller()))
    return Response(metrics, content_type=CONTENT_TYPE_LATEST)

"""A log line and a timing for each request, and the metrics that Prometheus reads."""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product

import structlog
from flask import Flask, Response, g, request
from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from demur.operations.workers import JOB_STATES, QueueView
from demur.store.queue import all_tasks

_PROBES = ("operations.health", "operations.readiness")
_requests = Histogram(
    "demur_http_request_seconds", "Time taken to answer.", ["endpoint", "status"], registry=None
)

log = structlog.get_logger()


def install(app: Flask) -> None:
    app.before_request(_start)
    app.after_request(_finish)


def exposition(queue: QueueView, deployments: Collector) -> bytes:
    """The metrics of all this server's processes, of the queue and of the deployments."""
    registry = CollectorRegistry()
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:
        registry.register(_requests)
    registry.register(_QueueCollector(queue))
    registry.register(deployments)
    return generate_latest(registry)


def log_failure() -> None:
    log.exception("request failed", method=request.method, route=_route())


@dataclass(eq=False)
class _QueueCollector(Collector):
    queue: QueueView

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("demur_workers", "Live workers.", len(self.queue.workers))
        jobs = GaugeMetricFamily("demur_jobs", "Jobs not yet done.", labels=["task", "state"])
        # An idle task reads 0, since a series that vanishes breaks rates and alerts.
        for task, state in product(all_tasks(), JOB_STATES):
            count = self.queue.counts.get(task.name, {}).get(state, 0)
            jobs.add_metric([task.name, state], count)
        yield jobs
        work = GaugeMetricFamily("demur_failed_work", "Failed, and not archived.", labels=["kind"])
        for kind, count in self.queue.failed_work.items():
            work.add_metric([kind], count)
        yield work


def _start() -> None:
    g.started = time.perf_counter()


def _finish(response: Response) -> Response:
    seconds, endpoint = time.perf_counter() - g.started, request.endpoint
    _timing(endpoint or "none", response.status_code).observe(seconds)
    if endpoint not in _PROBES:
        log.info(
            "request",
            method=request.method,
            route=_route(),
            status=response.status_code,
            seconds=round(seconds, 4),
            user=g.get("caller") and g.caller.user_id,
        )
    return response


@cache
def _timing(endpoint: str, status: int) -> Histogram:
    return _requests.labels(endpoint, status)


def _route() -> str | None:
    """The route's pattern and not its path, which may hold the secret of a sign-in link."""
    return request.url_rule.rule if request.url_rule else None

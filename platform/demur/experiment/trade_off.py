"""Other points on a gate's held-out curve, each with the limit that would lead a run to it."""

import math
from typing import NamedTuple

from demur.experiment.report import Report
from demur.experiment.spec import ExperimentSpec


class Point(NamedTuple):
    rejected: float
    error: float
    delivered: float
    max_rejected: float | None
    max_error: float | None
    """With neither limit, no run can be led to this point."""


def points(report: Report, spec: ExperimentSpec) -> list[Point]:
    """A capacity holds a gate below the share that its utilities favour, and only a limit on
    errors pushes it above."""
    best = max(report.trade_off, key=lambda point: point.delivered, default=None)
    favoured = best.rejected if best and spec.limited else report.rejection_rate
    found, can_promise = [], spec.can_promise_errors
    for point in report.trade_off:
        capacity = (
            point.rejected if point.rejected <= favoured and spec.protocol != "paper" else None
        )
        promise = math.ceil(round(point.error * 1000, 6)) / 1000
        promised = promise if capacity is None and 0 < promise < 1 and can_promise else None
        found.append(Point(point.rejected, point.error, point.delivered, capacity, promised))
    return found

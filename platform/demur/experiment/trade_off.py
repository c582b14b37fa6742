"""Other points on a gate's held-out curve, each with the limit that would lead a run to it."""

import math
from typing import NamedTuple

import numpy as np

from demur.experiment.report import Report
from demur.experiment.spec import ExperimentSpec

_PERCENTS = (*range(20), *range(20, 60, 2), *range(60, 100, 5))


class Point(NamedTuple):
    rejected: float
    error: float
    delivered: float
    max_rejected: float | None
    max_error: float | None
    """With neither limit, no run can be led to this point."""


def points(report: Report, spec: ExperimentSpec) -> list[Point]:
    """A capacity holds a gate below the share that its utilities favour, and only a limit on
    errors pushes it above. A report from before the curve had delivered utility gives none."""
    curve = report.curve
    rates, risks = curve.rejection_rate[:-1], [risk or 0.0 for risk in curve.risk[:-1]]
    if not curve.delivered or report.voting:
        return []
    favoured = (
        curve.rejection_rate[int(np.argmax(curve.gain))] if spec.limited else report.rejection_rate
    )
    found = []
    for share in (percent / 100 for percent in _PERCENTS if percent / 100 <= rates[-1]):
        error = float(np.interp(share, rates, risks))
        delivered = float(np.interp(share, curve.rejection_rate, curve.delivered))
        capacity = share if share <= favoured and spec.protocol != "paper" else None
        promise = math.ceil(round(error * 1000, 6)) / 1000
        can_promise = capacity is None and 0 < promise < 1 and spec.can_promise_errors
        found.append(Point(share, error, delivered, capacity, promise if can_promise else None))
    return found

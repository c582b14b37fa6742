"""Other points on a gate's held-out curve, each with the limit that would lead a run to it."""

from typing import NamedTuple

from demur.experiment.report import Report
from demur.experiment.spec import ExperimentSpec
from demur.method.limits.guarantee import RESERVED_FROM_CLASSIFIER, RESERVED_FROM_GATE, upper_bound

_FEWEST_ACCEPTED = 30
"""The curve ends where fewer held-out rows are accepted, since its error is then mere noise."""


class Point(NamedTuple):
    rejected: float
    error: float
    delivered: float
    max_rejected: float | None
    max_error: float | None
    """With neither limit, no run can be led to this point."""


def points(report: Report, spec: ExperimentSpec) -> list[Point]:
    """A capacity holds a gate below the share that its utilities favour, and only a limit on
    errors pushes it above. That limit is what the reserved rows could promise at the point."""
    best = max(report.trade_off, key=lambda point: point.delivered, default=None)
    favoured = max(best.rejected if best and spec.limited else 0.0, report.rejection_rate)
    share = RESERVED_FROM_GATE if spec.classifier == "probabilities" else RESERVED_FROM_CLASSIFIER
    found, can_promise = [], spec.can_promise_errors
    to_beat = min((p.error for p in report.trade_off if p.rejected <= favoured), default=1.0)
    for point in report.trade_off:
        if point.rejected and (1 - point.rejected) * report.cases < _FEWEST_ACCEPTED:
            break
        capacity = (
            point.rejected if point.rejected <= favoured and spec.protocol != "paper" else None
        )
        promise = None
        if capacity is None and can_promise:
            tested = round(share * report.training_cases * (1 - point.rejected))
            bound = upper_bound(round(point.error * tested), tested, 1 - spec.confidence)
            if bound is not None and bound < to_beat:
                promise = to_beat = bound
        found.append(Point(point.rejected, point.error, point.delivered, capacity, promise))
    return found

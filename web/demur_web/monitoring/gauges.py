"""Each deployment's figures and open alerts, and the messages that wait, for Prometheus."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter
from typing import get_args

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from demur.accounts.caller import Caller
from demur.monitoring.alerts import count_open
from demur.monitoring.requests import AlertKind
from demur.monitoring.status import every_live_version
from demur.notifications.destinations import list_destinations

_LABELS = ["team", "deployment"]
_COUNTS = {
    "predictions": ("Cases that the live version has answered.", "predictions"),
    "rejected": ("Cases that the live version has rejected.", "rejected"),
    "labelled": ("Cases of the live version that have a label.", "labelled"),
    "spot_checks": ("Cases of the live version that are spot checks.", "spot_checks.flagged"),
    "spot_checks_returned": ("Those spot checks that have a label.", "spot_checks.returned"),
}
"""Each gauge's help, and where the live figures hold it."""
_FIGURES = {
    "accepted_error": "The share wrong among the live version's accepted answers.",
    "delivered": "The live version's delivered utility per case.",
    "net_gain": "The live version's net gain per case.",
}


@dataclass(eq=False)
class DeploymentCollector(Collector):
    caller: Caller

    def collect(self) -> Iterator[Metric]:
        """A figure that is unknown has no series, since 0 would be a false one."""
        counts = {field: _gauge(name, told) for name, (told, field) in _COUNTS.items()}
        figures = {name: _gauge(name, told, "estimate") for name, told in _FIGURES.items()}
        alerts, by_kind = _gauge("open_alerts", "Open alerts.", "kind"), count_open(self.caller)
        version = _gauge("version", "The live version.")
        for deployment, live, expected in every_live_version(self.caller):
            version.add_metric(named := [deployment.team, deployment.name], deployment.version)
            for field, gauge in counts.items():
                gauge.add_metric(named, attrgetter(field)(live))
            for name, gauge in figures.items():
                estimates = getattr(live, name).model_dump(include={"realised", "low", "high"})
                estimates["expected"] = getattr(expected, name, None)
                for estimate, value in estimates.items():
                    if value is not None:
                        gauge.add_metric([*named, estimate], value)
            for kind in get_args(AlertKind):
                alerts.add_metric([*named, kind], by_kind.get(deployment.id, Counter())[kind])
        waiting = GaugeMetricFamily(
            "demur_destination_waiting", "Messages not yet delivered.", labels=["destination"]
        )
        for destination in list_destinations(self.caller):
            waiting.add_metric([destination.name], destination.waiting)
        yield from (version, *counts.values(), *figures.values(), alerts, waiting)


def _gauge(name: str, told: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"demur_deployment_{name}", told, labels=[*_LABELS, *labels])

"""Each deployment's figures and open alerts, for Prometheus."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from demur.accounts.caller import Caller
from demur.monitoring.alerts import count_open
from demur.monitoring.requests import AlertKind
from demur.monitoring.status import every_live_version

_LABELS = ["team", "deployment"]
_COUNTS = {
    "version": "The live version.",
    "predictions": "Cases that the live version has answered.",
    "rejected": "Cases that the live version has rejected.",
    "labelled": "Cases of the live version that have a label.",
    "spot_checks": "Cases of the live version that were flagged as spot checks.",
    "spot_checks_returned": "Spot checks of the live version that have a label.",
}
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
        counts = {name: _gauge(name, told) for name, told in _COUNTS.items()}
        figures = {name: _gauge(name, told, "estimate") for name, told in _FIGURES.items()}
        alerts, by_kind = _gauge("open_alerts", "Open alerts.", "kind"), count_open(self.caller)
        for deployment, live, expected in every_live_version(self.caller):
            named, checks = [deployment.team, deployment.name], live.spot_checks
            found = deployment.version, live.predictions, live.rejected, live.labelled
            for gauge, count in zip(
                counts.values(), (*found, checks.flagged, checks.returned), strict=True
            ):
                gauge.add_metric(named, count)
            for name, gauge in figures.items():
                estimates = getattr(live, name).model_dump(include={"realised", "low", "high"})
                estimates["expected"] = getattr(expected, name, None)
                for estimate, value in estimates.items():
                    if value is not None:
                        gauge.add_metric([*named, estimate], value)
            for kind in get_args(AlertKind):
                alerts.add_metric([*named, kind], by_kind.get(deployment.id, Counter())[kind])
        yield from (*counts.values(), *figures.values(), alerts)


def _gauge(name: str, told: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"demur_deployment_{name}", told, labels=[*_LABELS, *labels])

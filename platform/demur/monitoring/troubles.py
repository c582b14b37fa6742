"""What a kind of alert is given to look at, and what it reports.

A kind is one function, marked with `@detects`, that yields each trouble that holds now. An alert is
open for as long as its trouble is yielded.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar

import pandas as pd
from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from demur.experiment.report import HeldOut, LimitFigures
from demur.monitoring.requests import AlertKind, MonitoringSpec
from demur.monitoring.tables import AlertRow
from demur.runs.tables import ModelRow
from demur.serving.tables import CASE_TIME, DeploymentRow, PredictionRow

Found = TypeVar("Found")


class Trouble(NamedTuple):
    summary: str
    since: datetime
    advice: str
    topic: str = ""
    last_case: int | None = None

    @classmethod
    def of(cls, alert: AlertRow) -> Self:
        """That of an open alert, where nothing shows that it has passed."""
        return cls._make(getattr(alert, name) for name in cls._fields)


@dataclass
class Watched:
    """One deployment at one instant. `open` has its open alerts, by their kind and topic."""

    session: Session
    deployment: DeploymentRow
    model: ModelRow
    settings: MonitoringSpec
    open: dict[tuple[AlertKind, str], AlertRow]

    def strictness(self, kind: AlertKind, topic: str = "") -> float:
        """Half the evidence keeps an alert open, so that one on the edge does not come and go."""
        return 0.5 if (kind, topic) in self.open else 1.0

    def at_any_strictness(
        self, kind: AlertKind, topic: str, test: Callable[[float], Found | None]
    ) -> Found | None:
        """A rise that is noticed sooner is also over sooner, so the full test is tried too."""
        return next(filter(None, map(test, sorted({1.0, self.strictness(kind, topic)}))), None)

    @cached_property
    def now(self) -> datetime:
        return self.session.execute(select(func.now())).scalar_one()

    @cached_property
    def limits(self) -> LimitFigures:
        return LimitFigures.model_validate(self._report.get("limits", {}))

    @property
    def promised_error(self) -> HeldOut | None:
        found = self._report.get("accepted_error")
        return HeldOut.model_validate(found) if found else None

    def latest(self, most: int, query: Select[*tuple[Any, ...]]) -> pd.DataFrame:
        """The live version's latest cases in a query of predictions, oldest first, with `time`."""
        own = query.add_columns(PredictionRow.id, CASE_TIME.label("time")).where(
            PredictionRow.deployment_id == self.deployment.id,
            PredictionRow.version == self.deployment.version,
        )
        found = self.session.execute(own.order_by(PredictionRow.id.desc()).limit(most))
        return pd.DataFrame(found.all()[::-1], columns=list(found.keys()))

    @property
    def _report(self) -> dict[str, Any]:
        return self.model.report | (self.model.amendments or {})


Detector = Callable[[Watched], Iterator[Trouble]]


class Kind(NamedTuple):
    detect: Detector
    passed: str
    """Why an alert closes when its trouble is no longer found."""
    of_version: bool
    """Whether it is about one version, and so ends with that."""


KINDS: dict[AlertKind, Kind] = {}


def detects(kind: AlertKind, passed: str, *, of_version: bool) -> Callable[[Detector], Detector]:
    def add(detect: Detector) -> Detector:
        KINDS[kind] = Kind(detect, passed, of_version)
        return detect

    return add

"""Checking the running totals behind a realised gain, which are derived and so have no seal."""

import math
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Select, exists, func, select
from sqlalchemy.orm import Session

from demur.method.realised import gain_of_rejecting
from demur.method.utilities import OUTCOMES
from demur.services.auditing.findings import Finding, each_row
from demur.services.serving.figures import period_of, utilities_by_version
from demur.store.tables.deployments import (
    BacklogRow,
    DeploymentRow,
    LabelRow,
    OutcomeRow,
    PredictionRow,
    TallyRow,
)

_SUMS = ("predictions", "rejected", *OUTCOMES, "gain", "gain_squared")


def changed_totals(session: Session) -> Iterator[Finding]:
    """The deployments whose totals do not follow from their sealed predictions and labels."""
    for (deployment,) in each_row(session, select(DeploymentRow).order_by(DeploymentRow.id)):
        if not _adds_up(session, deployment):
            predicate = "shows figures that do not follow from its predictions and labels"
            yield Finding.about("changed", "deployments", deployment.id, predicate)


def _adds_up(session: Session, deployment: DeploymentRow) -> bool:
    utilities = utilities_by_version(session, deployment.id)
    rest: defaultdict[tuple[int, datetime], defaultdict[str, float]]
    rest = defaultdict(lambda: defaultdict(float))
    for group in each_row(session, _alike_cases(deployment)):
        sums = rest[group.version, group.period]
        sums["predictions"] += group.settled
        sums["rejected"] += group.settled * group.rejected
        if group.label != group.judged:
            return False
        if group.label is not None:
            right = group.predicted == group.label
            outcomes = ("tn", "fn") if group.rejected else ("fp", "tp")
            sums[outcomes[right]] += group.cases
        if group.label is not None and group.rejected:
            gain = gain_of_rejecting(utilities[group.version], group.predicted, group.label)
            sums["gain"] += group.cases * gain
            sums["gain_squared"] += group.cases * gain * gain
    for tally in each_row(
        session, select(TallyRow.__table__).filter_by(deployment_id=deployment.id)
    ):
        sums = rest.pop((tally.version, tally.period), defaultdict(float))
        if not all(math.isclose(sums[n], getattr(tally, n), abs_tol=1e-6) for n in _SUMS):
            return False
    return not any(any(sums.values()) for sums in rest.values())


def _alike_cases(deployment: DeploymentRow) -> Select[Any]:
    """The cases, counted by all that decides what they add, under their latest settled label."""

    def settled(table: type[PredictionRow | LabelRow]) -> ColumnElement[bool]:
        own = BacklogRow.deployment_id == deployment.id, BacklogRow.log == table.__tablename__
        return ~exists().where(*own, BacklogRow.row_id == table.id)

    labels = select(LabelRow.label).where(LabelRow.prediction_id == PredictionRow.id)
    latest = labels.where(settled(LabelRow)).order_by(LabelRow.id.desc()).limit(1)
    judged = select(OutcomeRow.label).where(OutcomeRow.prediction_id == PredictionRow.id)
    cases = (
        select(PredictionRow.version, PredictionRow.predicted, PredictionRow.rejected)
        .add_columns(period_of(deployment).label("period"), latest.label("label"))
        .add_columns(judged.label("judged"), settled(PredictionRow).label("settled"))
        .where(PredictionRow.deployment_id == deployment.id)
        .subquery()
    )
    keys = [column for column in cases.c if column is not cases.c.settled]
    counts = func.count().label("cases"), func.count().filter(cases.c.settled).label("settled")
    return select(*keys, *counts).group_by(*keys)

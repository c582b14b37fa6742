"""Checking what workers derive from predictions and labels, which changes and so has no seal."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import pandas as pd
from sqlalchemy import ColumnElement, Select, exists, func, select
from sqlalchemy.orm import Session

from demur.serving import group_tallies
from demur.serving.tables import (
    PRIORITY,
    BacklogRow,
    DeploymentRow,
    GroupTallyRow,
    LabelRow,
    OutcomeRow,
    PredictionRow,
    TallyRow,
    UnlabelledRow,
)
from demur.serving.tallies import KEYS, SUMS, WORTH, Counting
from demur.store.findings import Finding, each_row, streamed

_FAULTS_NAMED = 3
_JUDGED = ("label", "outcome", *WORTH)
_LISTED = (
    (UnlabelledRow.deployment_id == PredictionRow.deployment_id)
    & (UnlabelledRow.rejected == PredictionRow.rejected)
    & (UnlabelledRow.prediction_id == PredictionRow.id)
    & UnlabelledRow.priority.is_not_distinct_from(PRIORITY)
)


def changed_totals(session: Session) -> Iterator[Finding]:
    """The outcomes, lists of unlabelled cases and totals that do not follow from the log."""
    for (deployment,) in each_row(session, select(DeploymentRow).order_by(DeploymentRow.id)):
        counting = Counting.of(session, deployment)
        faults = chain(_faults(session, counting), _group_faults(session, counting))
        if first := "; ".join(islice(faults, _FAULTS_NAMED)):
            more = f"; and {count:,} more" if (count := sum(1 for _ in faults)) else ""
            predicate = f"shows figures that do not follow from its log: {first}{more}"
            yield Finding.about("changed", "deployments", deployment.id, predicate)
    yield from _strays(session)


def _faults(session: Session, counting: Counting) -> Iterator[str]:
    due: defaultdict[tuple[Any, ...], defaultdict[str, float]]
    due = defaultdict(lambda: defaultdict(float))
    for groups in streamed(session, _alike_cases(counting), rows=5000):
        cases = pd.DataFrame(groups, columns=groups[0]._fields)
        worth = counting.worth(cases[cases["label"].notna()]).to_dict("index")
        for position, group in enumerate(groups):
            sums, judged = due[group[: len(KEYS)]], worth.get(position, {})
            yield from _misjudged(group, {"label": group.label} | judged)
            sums["predictions"] += group.cases * group.settled
            sums["rejected"] += group.cases * group.settled * group.rejected
            if judged:
                sums[judged["outcome"]] += group.cases
                for name in WORTH:
                    sums[name] += group.cases * judged[name]
                    sums[f"{name}_squared"] += group.cases * judged[name] ** 2
    own = select(TallyRow.__table__).filter_by(deployment_id=counting.deployment.id)
    stored = {tuple(getattr(t, key) for key in KEYS): t for t in each_row(session, own)}
    for key in sorted(due.keys() | stored.keys()):
        for name in SUMS:
            if not _same(found := getattr(stored.get(key), name, 0), due[key][name]):
                version, period, quarter, band, *_ = key
                yield (
                    f"{name} is {float(found):g} and should be {due[key][name]:g} for version "
                    f"{version}, in the period from {period:%Y-%m-%d %H:%M} (quarter {quarter}, "
                    f"band {band})"
                )


def _group_faults(session: Session, counting: Counting) -> Iterator[str]:
    due = group_tallies.settled_sums(session, counting)
    stored = group_tallies.stored_sums(session, counting.deployment.id)
    for key in sorted(due.keys() | stored.keys()):
        version, column, place, band, *_ = key
        for name, found, right in zip(group_tallies.SUMS, stored[key], due[key], strict=True):
            if not _same(found, right):
                yield (
                    f"{name} is {float(found):g} and should be {float(right):g} for version "
                    f"{version}, in group {place} of {_shown(column)} (band {band})"
                )


def _misjudged(group: Any, due: dict[Any, Any]) -> Iterator[str]:
    more = f" and {group.cases - 1:,} more" if group.cases > 1 else ""
    which = f"prediction {group.first}{more}"
    for name in _JUDGED:
        if not _same(found := getattr(group, f"judged_{name}"), due.get(name)):
            yield f"the {name} of {which} is {_shown(found)} and should be {_shown(due.get(name))}"
    if group.judged_otherwise:
        yield f"the outcome of {which} names another label or deployment"
    if group.listed != (group.settled and group.label is None):
        where = "wrongly on" if group.listed else "missing from"
        yield f"{which} is {where} the list of cases to label"


def _same(found: Any, due: Any) -> bool:
    if found is None or due is None or isinstance(due, str):
        return bool(found == due)
    return math.isclose(found, due, abs_tol=1e-6)


def _shown(figure: Any) -> str:
    if figure is None:
        return "absent"
    return f"{figure!a:.80}" if isinstance(figure, str) else f"{float(figure):g}"


def _alike_cases(counting: Counting) -> Select[Any]:
    """The cases, counted by all that decides what they add, beside what was derived for them."""
    case, deployment_id = PredictionRow, counting.deployment.id

    def settled(table: type[PredictionRow | LabelRow]) -> ColumnElement[bool]:
        own = BacklogRow.deployment_id == deployment_id, BacklogRow.log == table.__tablename__
        return ~exists().where(*own, BacklogRow.row_id == table.id)

    labels = select(LabelRow.id, LabelRow.label).where(LabelRow.prediction_id == case.id)
    latest = labels.where(settled(LabelRow)).order_by(LabelRow.id.desc()).limit(1).lateral()
    otherwise = (OutcomeRow.label_id != latest.c.id) | (OutcomeRow.deployment_id != deployment_id)
    cases = (
        select(*counting.keys, case.predicted, case.rejected, case.answer, latest.c.label)
        .add_columns(*(getattr(OutcomeRow, name).label(f"judged_{name}") for name in _JUDGED))
        .add_columns(otherwise.label("judged_otherwise"), settled(case).label("settled"))
        .add_columns(exists().where(_LISTED).label("listed"), case.id)
        .select_from(case)
        .outerjoin(latest, latest.c.id.is_not(None))
        .outerjoin(OutcomeRow, OutcomeRow.prediction_id == case.id)
        .where(case.deployment_id == deployment_id)
        .subquery()
    )
    keys = [column for column in cases.c if column is not cases.c.id]
    counts = func.count().label("cases"), func.min(cases.c.id).label("first")
    return select(*keys, *counts).group_by(*keys)


def _strays(session: Session) -> Iterator[Finding]:
    """Derived rows that belong to no prediction or deployment."""
    owners = {
        OutcomeRow: PredictionRow.id == OutcomeRow.prediction_id,
        UnlabelledRow: _LISTED,
        TallyRow: DeploymentRow.id == TallyRow.deployment_id,
        GroupTallyRow: DeploymentRow.id == GroupTallyRow.deployment_id,
    }
    for table, owner in owners.items():
        strays = select(func.count()).select_from(table).where(~exists().where(owner))
        if count := session.scalar(strays):
            name = table.__tablename__
            message = f"The table {name} has rows that belong to nothing stored: {count:,}."
            yield Finding(kind="added", subject=name, subject_id=None, message=message)

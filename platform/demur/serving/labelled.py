"""Labelled cases as tables, with the counts of all cases that they must stand for."""

import numpy as np
import pandas as pd
from sqlalchemy import ColumnElement, case, func, select, tuple_
from sqlalchemy.orm import Session

from demur.serving.tables import CASE_TIME, HAS_INPUTS, OutcomeRow, PredictionRow
from demur.serving.tallies import SAMPLING

_PLACE = PredictionRow.version, CASE_TIME, PredictionRow.id
"""The order of cases. The version comes first, since callers may give any times that they like."""

# Rounded, so that the database can count cases by it. An infinite score is stored as NULL.
_SCORE = func.coalesce(
    func.round(PredictionRow.score * 10_000), case((PredictionRow.rejected, np.inf), else_=-np.inf)
).label("score")

_STRATUM = PredictionRow.version, PredictionRow.rejected, _SCORE, *SAMPLING[:2]


def labelled_cases(session: Session, most: int, *which: ColumnElement[bool]) -> pd.DataFrame:
    """The latest so many, oldest first, in the columns that `label_weights` reads."""
    row = PredictionRow
    query = (
        select(row.id, CASE_TIME.label("time"), row.case_id, row.stream, *_STRATUM)
        .add_columns(row.inputs, row.predicted, row.answer, OutcomeRow.label)
        .add_columns((row.predicted != OutcomeRow.label).label("wrong"))
        .join_from(row, OutcomeRow, OutcomeRow.prediction_id == row.id)
        .where(HAS_INPUTS, *which)
    )
    found = session.execute(query.order_by(*(key.desc() for key in _PLACE)).limit(most))
    cases = pd.DataFrame(found.all()[::-1], columns=list(found.keys()))
    return cases.astype(dict.fromkeys(("case_id", "stream", "predicted", "answer", "label"), "str"))


def answered_between(
    session: Session, cases: pd.DataFrame, *which: ColumnElement[bool]
) -> pd.DataFrame:
    """All cases from the first of these to the last, counted by what decides their weights."""
    first, last = (
        (int(row["version"]), row["time"].to_pydatetime(), int(row["id"]))
        for row in (cases.iloc[0], cases.iloc[-1])
    )
    between = tuple_(*_PLACE) >= first, tuple_(*_PLACE) <= last
    rows = select(*_STRATUM).where(HAS_INPUTS, *between, *which).subquery()
    counts = session.execute(select(rows, func.count().label("cases")).group_by(*rows.c))
    return pd.DataFrame(counts.all(), columns=list(counts.keys()))


def label_names(session: Session, deployment_id: int) -> list[str]:
    """The classes that labels name, in order. It takes one step through the index for each."""
    lowest = select(func.min(OutcomeRow.label).label("name")).filter_by(deployment_id=deployment_id)
    names = lowest.cte(recursive=True)
    following = lowest.where(OutcomeRow.label > names.c.name).scalar_subquery()
    every = names.union_all(select(following).where(names.c.name.is_not(None)))
    return list(filter(None, session.scalars(select(every.c.name))))

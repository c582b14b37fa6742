"""The tallies: counts of a deployment's cases by version, time and band of the gate's score."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import sqlalchemy as sa
from sqlalchemy.orm import QueryableAttribute, Session

from demur.method.bands import BANDS, ScoreBands
from demur.method.spot_checks import with_bases
from demur.method.tallies import QUARTERS, TALLY, Tallies
from demur.method.utilities import OUTCOMES, Utilities
from demur.method.valuation import Decisions, value
from demur.profiles.profiles import stored_utilities
from demur.profiles.tables import ProfileRow
from demur.runs.tables import ModelRow
from demur.runs.valuations import BANDS_AS_JSON
from demur.serving.log import oldest_waiting
from demur.serving.tables import (
    CASE_TIME,
    IS_SPOT_CHECK,
    DeploymentRow,
    ErasedPartRow,
    OutcomeRow,
    PredictionRow,
    TallyRow,
    VersionRow,
    once_erased,
)

SAMPLING = (
    sa.func.coalesce(PredictionRow.spot_chance, 0.0).label("spot_chance"),
    IS_SPOT_CHECK.label("spot_check"),
    PredictionRow.other_upstream.is_(True).label("other_upstream"),
)
KEYS = ("version", "period", "quarter", "band", *(column.name for column in SAMPLING))
WORTH = ("gain", "delivered")
SUMS = ("predictions", "rejected", *OUTCOMES, *WORTH, *(f"{name}_squared" for name in WORTH))

Value = TypeVar("Value")

_FIELDS = tuple(name for name in (*KEYS, *SUMS) if name != "rejected")

MOST_UNSETTLED = 10_000
"""So many predictions of the backlog are counted one by one. The others wait for a worker."""


@dataclass(frozen=True)
class Counting:
    """How a deployment's cases are counted: by its period, and each version's bands and profile."""

    deployment: DeploymentRow
    utilities: dict[int, Utilities]
    bands: dict[int, ScoreBands]
    """It lacks a version whose run is too damaged to value, which then has no figures."""

    @classmethod
    def of(cls, session: Session, deployment: DeploymentRow) -> "Counting":
        query = sa.select(VersionRow.number, ProfileRow.utilities, ModelRow.bands)
        query = query.join_from(VersionRow, ModelRow).join(ProfileRow)
        rows = session.execute(query.where(VersionRow.deployment_id == deployment.id)).all()
        return cls(
            deployment,
            {number: stored_utilities(utilities) for number, utilities, _ in rows},
            {number: BANDS_AS_JSON.validate_python(bands) for number, _, bands in rows if bands},
        )

    @property
    def keys(self) -> list[sa.Label[Any]]:
        """The tally that a prediction belongs to, as columns named by `KEYS`."""
        start = sa.func.date_trunc(self.deployment.period, CASE_TIME, "UTC")
        end = start + sa.cast(f"1 {self.deployment.period}", sa.Interval)
        gone, length = (sa.func.date_part("epoch", moment - start) for moment in (CASE_TIME, end))
        quarter = sa.cast(sa.func.floor(QUARTERS * gone / length), sa.BigInteger)
        columns: tuple[sa.SQLColumnExpression[Any], ...]
        columns = PredictionRow.version, start, quarter, self.band, *SAMPLING
        return [column.label(name) for name, column in zip(KEYS, columns, strict=True)]

    def worth(self, cases: pd.DataFrame) -> pd.DataFrame:
        """Each labelled case's `outcome`, `gain` and `delivered`.

        The outcome is of the gate's decision, and the worth of the answer that was given.
        """
        wrong = cases["predicted"] != cases["label"]
        outcomes = np.array(list(OUTCOMES))[
            2 * wrong.to_numpy(int) + cases["rejected"].to_numpy(int)
        ]
        worth = pd.DataFrame(
            {"outcome": outcomes, "gain": 0.0, "delivered": 0.0}, index=cases.index
        )
        for version, own in cases.groupby("version"):
            bands = self.bands.get(int(str(version)))
            known = bands.classes if bands else []
            # One novel class at a time, so that a case's worth never depends on its batch.
            for _, some in own.groupby(own["label"].mask(own["label"].isin(known), "")):
                decisions = Decisions.of(some, some["label"], known)
                found = value(decisions, self.utilities[int(str(version))])
                worth.loc[some.index, list(WORTH)] = np.column_stack(
                    [found.gains, found.deliveries]
                )
        return worth

    def tallies(self, session: Session) -> Tallies:
        """Every tally, with the oldest predictions of the backlog counted in."""
        settled = sa.select(*(TallyRow.__table__.c[name] for name in _FIELDS))
        # One statement, so that a row which a worker is moving is seen in exactly one of the two.
        both = sa.union_all(settled.filter_by(deployment_id=self.deployment.id), self._unsettled())
        rows = both.subquery().c
        plain = (_as_number(rows[name]) for name in _FIELDS)
        columns = session.execute(sa.select(*map(sa.func.array_agg, plain))).one()
        tallies = np.zeros(len(columns[0] or ()), TALLY)
        for name, values in zip(_FIELDS, columns, strict=True):
            tallies[name] = values or 0
        return with_bases(tallies[np.lexsort([tallies[name] for name in reversed(KEYS)])])

    @property
    def band(self) -> sa.ColumnElement[int]:
        def within(rejected: bool) -> sa.ColumnElement[int]:
            edges = {
                v: sa.literal(b.edges[rejected], sa.ARRAY(sa.Double)) for v, b in self.bands.items()
            }
            none = sa.literal([], sa.ARRAY(sa.Double))
            own = sa.case(edges, value=PredictionRow.version, else_=none) if edges else none
            return sa.func.width_bucket(
                sa.func.coalesce(PredictionRow.score, 0.0), own, type_=sa.BigInteger
            )

        scored = sa.case((PredictionRow.rejected, BANDS + within(True)), else_=within(False))
        return sa.func.coalesce(once_erased(ErasedPartRow.band), scored)

    def _unsettled(self) -> sa.Select[Any]:
        waiting = oldest_waiting(self.deployment.id, "predictions", MOST_UNSETTLED).subquery()
        # The limit makes PostgreSQL look each up by key, whatever it expects the backlog to hold.
        one = sa.select(*self.keys).where(PredictionRow.id == waiting.c.row_id).limit(1).lateral()
        no_labels = (sa.literal(0) for _ in _FIELDS[len(KEYS) + 1 :])
        return (
            sa.select(*one.c, sa.func.count(), *no_labels)
            .join_from(waiting, one, sa.true())
            .group_by(*one.c)
        )


def _as_number(column: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
    if isinstance(column.type, sa.Boolean):
        return sa.cast(column, sa.Integer)
    plain = sa.func.date_part("epoch", column) if isinstance(column.type, sa.DateTime) else column
    return sa.cast(plain, sa.Double)


def judged(column: QueryableAttribute[Value]) -> sa.ColumnElement[Value]:
    """A column of the prediction's outcome. Unlike a join, this is always looked up by key."""
    return sa.select(column).where(OutcomeRow.prediction_id == PredictionRow.id).scalar_subquery()

"""A deployment's figures, from the tallies, so that they cost the same for any number of cases."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from pydantic import Field
from sqlalchemy import ColumnElement, Double, Select, cast, func, literal, select, true, union_all
from sqlalchemy.orm import Session

from demur.experiment.report import Counts, Verdict
from demur.method.realised import Stakes, Tally, estimable, realised_gain
from demur.method.utilities import OUTCOMES, Utilities
from demur.services.caller import Caller
from demur.services.profiles import stored_utilities
from demur.services.serving.deployments import DeploymentView, Reference, describe, find_deployment
from demur.services.views import View
from demur.store.predictions import in_backlog, oldest_waiting
from demur.store.tables.deployments import (
    CASE_TIME,
    DeploymentRow,
    PredictionRow,
    TallyRow,
    VersionRow,
)
from demur.store.tables.profiles import ProfileRow
from demur.store.tables.runs import ModelRow

_MOST_POINTS = 40

MOST_UNSETTLED = 10_000
"""So many predictions of the backlog are counted one by one. The others wait for a worker."""


class RealisedGain(View):
    """Net gain per case with its 95% interval. All are null while no rejection has a label."""

    realised: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: Verdict | None = None


class Coverage(View):
    """The share of the cases of each verdict that have a label."""

    accepted: float | None
    rejected: float | None


class Figures(View):
    predictions: int
    rejected: int
    labelled: int
    counts: Counts = Field(description="The labelled cases by outcome, not weighted.")
    rejection_rate: float | None
    coverage: Coverage
    net_gain: RealisedGain
    left_out: int = Field(
        description="Predictions that the gain leaves out: their version has no labelled rejection."
    )
    inferred: int = Field(
        description="Rejections whose period has no labelled one. They take their version's mean."
    )


class Point(Figures):
    """The figures of one version, from the start of one period to the start of another."""

    version: int
    first_period: datetime
    last_period: datetime


class Series(View):
    points: list[Point]


class Status(Figures):
    """The figures of all versions together, each under its own profile."""

    deployment: DeploymentView
    by_version: dict[int, Figures]
    labels_waiting: int = Field(description="Labels that are stored, but not yet in the figures.")
    catching_up: bool = Field(
        description="Whether so many predictions wait for a worker that the latest are left out."
    )

    def caveats(self) -> list[str]:
        """What the realised gain rests on, in plain words."""
        period, known = self.deployment.period, self.net_gain.realised is not None
        said = {
            "The figures are catching up: the latest predictions wait for a worker, and are not "
            "counted yet.": self.catching_up,
            f"The gain takes the labelled rejections of each version and {period} as typical of "
            "all its rejections.": known and self.rejected > self.counts.fn + self.counts.tn,
            f"Rejections whose {period} has no labelled one take their version's mean "
            f"({self.inferred:,} of {self.rejected:,}).": known and self.inferred,
            "Versions with no labelled rejection are left out "
            f"({self.left_out:,} of {self.predictions:,} predictions).": known and self.left_out,
            f"Labels that wait for a worker are not counted yet ({self.labels_waiting:,}).": (
                self.labels_waiting
            ),
        }
        return [sentence for sentence, holds in said.items() if holds]


def get_status(caller: Caller, reference: Reference) -> Status:
    with caller.reading() as session:
        row = find_deployment(session, caller, reference)
        # Counted first, so that with none waiting the tallies hold every label acknowledged.
        labels = select(func.count()).where(in_backlog(row.id, "labels")).scalar_subquery()
        beyond = oldest_waiting(row.id, "predictions", 1).offset(MOST_UNSETTLED).scalar_subquery()
        waiting, catching_up = session.execute(select(labels, beyond.is_not(None))).one()
        deployment, tallies = describe(session, row), load_tallies(session, row)
    own: dict[int, list[Tally]] = {version.number: [] for version in deployment.versions}
    for tally in tallies:
        own.setdefault(tally.version, []).append(tally)
    return Status(
        **dict(summarise(tallies)),
        deployment=deployment,
        by_version={version: summarise(some) for version, some in own.items()},
        labels_waiting=waiting,
        catching_up=catching_up,
    )


def get_series(caller: Caller, reference: Reference) -> Series:
    """Each version's figures over time. A long history has its periods pooled, a few at a time."""
    with caller.reading() as session:
        tallies = load_tallies(session, find_deployment(session, caller, reference))
    periods = {period: place for place, period in enumerate(sorted({t.period for t in tallies}))}
    step = -(-len(periods) // _MOST_POINTS)
    groups: defaultdict[tuple[int, int], list[Tally]] = defaultdict(list)
    for tally in tallies:
        groups[periods[tally.period] // step, tally.version].append(tally)
    points = [
        Point(
            **dict(summarise(some)),
            version=version,
            first_period=some[0].period,
            last_period=some[-1].period,
        )
        for (_, version), some in groups.items()
    ]
    return Series(points=points)


def summarise(tallies: Sequence[Tally]) -> Figures:
    cases, rejected = sum(t.predictions for t in tallies), sum(t.rejected for t in tallies)
    counts = Counts(**{name: sum(getattr(t, name) for t in tallies) for name in OUTCOMES})
    known = [tally for own in estimable(tallies) for tally in own]
    net_gain = RealisedGain()
    if gain := realised_gain(tallies):
        net_gain = RealisedGain(
            realised=gain.value, low=gain.low, high=gain.high, verdict=gain.verdict
        )
    return Figures(
        predictions=cases,
        rejected=rejected,
        labelled=sum(count for _, count in counts),
        counts=counts,
        rejection_rate=_share(rejected, cases),
        coverage=Coverage(
            accepted=_share(counts.tp + counts.fp, cases - rejected),
            rejected=_share(counts.fn + counts.tn, rejected),
        ),
        net_gain=net_gain,
        left_out=cases - sum(t.predictions for t in known),
        inferred=sum(t.rejected for t in known if not t.fn + t.tn),
    )


def load_tallies(session: Session, deployment: DeploymentRow) -> list[Tally]:
    """The tallies in order of time, with the oldest predictions that are still in the backlog."""
    outcomes = (getattr(TallyRow, name) for name in OUTCOMES)
    settled = select(
        *(TallyRow.version, TallyRow.period, TallyRow.predictions, TallyRow.rejected, *outcomes),
        *(cast(TallyRow.gain, Double), cast(TallyRow.gain_squared, Double)),
    ).filter_by(deployment_id=deployment.id)
    # One statement, so that a row which a worker is moving is seen in exactly one of the two.
    both = union_all(settled, _unsettled(deployment)).order_by("period", "version")
    rows = session.execute(both).all()
    utilities = utilities_by_version(session, deployment.id)
    stakes = {version: Stakes.of(each) for version, each in utilities.items()}
    tallies: list[Tally] = []
    for row in rows:
        tally = Tally._make((*row, stakes[row[0]]))
        if tallies and tallies[-1][:2] == tally[:2]:
            sums = (a + b for a, b in zip(tallies.pop()[2:-1], row[2:], strict=True))
            tally = Tally._make((*row[:2], *sums, tally.stakes))
        tallies.append(tally)
    return tallies


def utilities_by_version(session: Session, deployment_id: int) -> dict[int, Utilities]:
    query = select(VersionRow.number, ProfileRow.utilities).join_from(VersionRow, ModelRow)
    rows = session.execute(query.join(ProfileRow).where(VersionRow.deployment_id == deployment_id))
    return {number: stored_utilities(utilities) for number, utilities in rows}


def period_of(deployment: DeploymentRow) -> ColumnElement[datetime]:
    """The start of a prediction's period."""
    return func.date_trunc(deployment.period, CASE_TIME, "UTC")


def _unsettled(deployment: DeploymentRow) -> Select[Any]:
    waiting = oldest_waiting(deployment.id, "predictions", MOST_UNSETTLED).subquery()
    # The limit makes PostgreSQL look each one up by key, whatever it expects the backlog to hold.
    case = (
        select(PredictionRow.version, period_of(deployment).label("period"), PredictionRow.rejected)
        .where(PredictionRow.id == waiting.c.row_id)
        .limit(1)
        .lateral()
    )
    no_labels = (literal(0) for _ in (*OUTCOMES, "gain", "gain_squared"))
    return (
        select(case.c.version, case.c.period, func.count(), func.count().filter(case.c.rejected))
        .add_columns(*no_labels)
        .join_from(waiting, case, true())
        .group_by(case.c.version, case.c.period)
    )


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None

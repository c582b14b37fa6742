"""A deployment's figures, from the tallies, so that they cost the same for any number of cases."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Literal

import numpy as np
from pydantic import Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.experiment.report import Counts
from demur.method.bands import ScoreBands
from demur.method.intervals import Verdict
from demur.method.realised import Realised, realised, realised_error
from demur.method.tallies import Basis, Tallies, labelled, of_decision
from demur.method.utilities import OUTCOMES
from demur.serving.assurance import Assurance, LiveEstimate, assurance
from demur.serving.deployments import DeploymentView, Reference, describe, find_deployment
from demur.serving.log import in_backlog, oldest_waiting
from demur.serving.tables import DeploymentRow
from demur.serving.tallies import MOST_UNSETTLED, Counting
from demur.store.views import View

_MOST_POINTS = 40


class RealisedFigure(LiveEstimate):
    """A figure per case with its 95% interval. All three are null while labels are lacking."""

    predictions: int = Field(
        default=0, description="The predictions that count: those of each version that has labels."
    )
    unreached: int = Field(
        default=0,
        description="Cases in stretches of score or time that have no label. The interval allows "
        "for any outcome of these.",
    )

    @classmethod
    def of(cls, found: Realised | None) -> "RealisedFigure":
        if found is None:
            return RealisedFigure()
        (value, low, high), cases, unreached = found
        return RealisedFigure(
            realised=value, low=low, high=high, predictions=cases, unreached=unreached
        )


class RealisedGain(RealisedFigure):
    verdict: Verdict | None = None


class ShareLabelled(View):
    """The share labelled, among accepted and among rejected cases."""

    accepted: float | None
    rejected: float | None


class SpotChecks(View):
    flagged: int
    returned: int = Field(description="Those that have a label.")
    wrong: int


class LiveFigures(View):
    versions: list[int] = Field(description="The versions whose cases these figures are of.")
    predictions: int
    rejected: int
    labelled: int
    counts: Counts = Field(description="The labelled cases by outcome, not weighted.")
    rejection_rate: float | None
    coverage: ShareLabelled
    spot_checks: SpotChecks
    basis: Literal["every label", "spot checks", "other labels", "complaints"] | None = Field(
        description="What the figures of accepted cases rest on; null while none has a label. "
        "`other labels` assumes that nobody chose them by their outcome. With `complaints`, most "
        "labelled answers are wrong, and the intervals allow for any outcome of the others."
    )
    delivered: RealisedFigure = Field(
        description="Delivered utility. It needs labels of accepted cases."
    )
    accepted_error: RealisedFigure = Field(
        description="The share of wrong answers among the accepted. It needs labels of those."
    )
    net_gain: RealisedGain = Field(description="Net gain. It needs labels of rejected cases.")
    left_out: int = Field(
        description="Predictions that the gain leaves out: their version has no labelled rejection."
    )
    inferred: int = Field(
        description="Rejections whose period has no labelled one. They take what their score was "
        "worth in other periods."
    )

    def caveats(self) -> list[str]:
        """Sentences on the limits of the realised figures."""
        basis = {
            "other labels": "These figures do not rest on spot checks. They hold only if nobody "
            "chose which accepted cases to label by whether they were wrong.",
            "complaints": "Most of the labelled accepted answers are wrong, so they were probably "
            "labelled for that reason, and say little of the others. Only spot checks can tell.",
        }
        return [basis[name] for name in basis if name == self.basis] + [
            sentence
            for name, figure in (("delivered utility", self.delivered), ("net gain", self.net_gain))
            for sentence, holds in {
                f"No label can stand for {figure.unreached:,} cases, so the interval of the "
                f"{name} allows for any outcome of them. Labelling the spot checks, and some "
                "rejected cases at random, will narrow it.": figure.unreached,
                f"The {name} is of {figure.predictions:,} of the {self.predictions:,} predictions, "
                "since the other versions lack labels.": 0 < figure.predictions < self.predictions,
            }.items()
            if holds
        ]


class Point(LiveFigures):
    """The figures of one version, from the start of one period to the start of another."""

    version: int
    first_period: datetime
    last_period: datetime


class DeploymentStatus(LiveFigures, Assurance):
    """The figures of all versions together, and the live one's promises and groups."""

    deployment: DeploymentView
    live: LiveFigures = Field(
        description="The figures of the live version alone, on the upstream version that it was "
        "fitted to."
    )
    other_upstream: LiveFigures | None = Field(
        description="The live version's cases that name another upstream version, if it has any."
    )
    by_version: dict[int, LiveFigures]
    labels_waiting: int = Field(description="Labels that are stored, but not yet in the figures.")
    catching_up: bool = Field(
        description="Whether so many predictions wait for a worker that the latest are left out."
    )

    def delays(self) -> list[str]:
        said = {
            "The figures are catching up: the latest predictions wait for a worker, and are not "
            "counted yet.": self.catching_up,
            f"Labels that wait for a worker are not counted yet ({self.labels_waiting:,}).": (
                self.labels_waiting
            ),
        }
        return [sentence for sentence, holds in said.items() if holds]


def get_status(caller: Caller, reference: Reference) -> DeploymentStatus:
    with caller.reading() as session:
        return status_of(session, find_deployment(session, caller, reference))[0]


def status_of(session: Session, row: DeploymentRow) -> tuple[DeploymentStatus, Counting, Tallies]:
    """The status, with the tallies that it follows from."""
    # Counted first, so that with none waiting the tallies hold every label acknowledged.
    labels = select(func.count()).where(in_backlog(row.id, "labels")).scalar_subquery()
    beyond = oldest_waiting(row.id, "predictions", 1).offset(MOST_UNSETTLED).scalar_subquery()
    waiting, catching_up = session.execute(select(labels, beyond.is_not(None))).one()
    deployment, counting = describe(session, row), Counting.of(session, row)
    tallies, live = counting.tallies(session), deployment.versions[0]
    answered = tallies[tallies["version"] == live.number]
    own, others = (answered[answered["other_upstream"] == other] for other in (False, True))
    by_version = {
        number: summarise(tallies[tallies["version"] == number], counting.bands)
        for number in sorted(counting.utilities, reverse=True)
    }
    alone = len(by_version) == 1
    status = DeploymentStatus(
        **dict(by_version[row.version] if alone else summarise(tallies, counting.bands)),
        **dict(assurance(session, counting, live, own)),
        deployment=deployment,
        live=summarise(own, counting.bands) if len(others) else by_version[live.number],
        other_upstream=summarise(others, counting.bands) if len(others) else None,
        by_version=by_version,
        labels_waiting=waiting,
        catching_up=catching_up,
    )
    return status, counting, tallies


def over_time(tallies: Tallies, bands: Mapping[int, ScoreBands]) -> Iterator[tuple[Point, Tallies]]:
    """Each version's figures by period, or by several periods if there are many."""
    periods, place = np.unique(tallies["period"], return_inverse=True)
    stretch = place // max(-(-len(periods) // _MOST_POINTS), 1)
    for number, version in sorted(
        {*zip(stretch.tolist(), tallies["version"].tolist(), strict=True)}
    ):
        some = tallies[(stretch == number) & (tallies["version"] == version)]
        point = Point(
            **dict(summarise(some, bands)),
            version=version,
            first_period=datetime.fromtimestamp(some["period"].min(), UTC),
            last_period=datetime.fromtimestamp(some["period"].max(), UTC),
        )
        yield point, some


def summarise(tallies: Tallies, bands: Mapping[int, ScoreBands]) -> LiveFigures:
    rejections = of_decision(tallies, rejected=True)
    cases, rejected = int(tallies["predictions"].sum()), int(rejections["predictions"].sum())
    counts = Counts(**{name: int(tallies[name].sum()) for name in OUTCOMES})
    gain, checks = realised(tallies, bands, "gain"), tallies[tallies["spot_check"]]
    return LiveFigures(
        versions=np.unique(tallies["version"]).tolist(),
        predictions=cases,
        rejected=rejected,
        labelled=sum(count for _, count in counts),
        counts=counts,
        rejection_rate=_share(rejected, cases),
        coverage=ShareLabelled(
            accepted=_share(counts.tp + counts.fp, cases - rejected),
            rejected=_share(counts.fn + counts.tn, rejected),
        ),
        spot_checks=SpotChecks(
            flagged=checks["predictions"].sum(),
            returned=labelled(checks).sum(),
            wrong=checks["fp"].sum(),
        ),
        basis=_basis(of_decision(tallies, rejected=False)),
        delivered=RealisedFigure.of(realised(tallies, bands, "delivered")),
        accepted_error=RealisedFigure.of(realised_error(tallies, bands)),
        net_gain=RealisedGain(
            **dict(RealisedFigure.of(gain)), verdict=gain and gain.interval.verdict
        ),
        left_out=cases - (gain.cases if gain else 0),
        inferred=_inferred(rejections),
    )


def _basis(accepted: Tallies) -> str | None:
    """The weakest basis of any version that has labels."""
    found = labelled(accepted)
    if found.sum() in (0, accepted["predictions"].sum()):
        return "every label" if found.any() else None
    weakest_first = Basis.COMPLAINTS, Basis.OTHER_LABELS, Basis.SPOT_CHECKS
    basis = next(each for each in weakest_first if each in accepted["basis"][found > 0])
    return basis.name.lower().replace("_", " ")


def _inferred(rejections: Tallies) -> int:
    """The rejections of periods with no label, in versions that have some."""
    inferred = 0
    for version in np.unique(rejections["version"][labelled(rejections) > 0]):
        own = rejections[rejections["version"] == version]
        inferred += own["predictions"][
            ~np.isin(own["period"], own["period"][labelled(own) > 0])
        ].sum()
    return int(inferred)


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None

"""A deployment's figures, with what can be said before labels come, and its open alerts."""

from collections.abc import Iterator

from pydantic import Field
from sqlalchemy import exists, select

from demur.accounts.caller import Caller
from demur.experiment.reference_data import ReferenceData, expected
from demur.method.money import scale_of
from demur.method.tallies import Tallies
from demur.monitoring.alerts import Alert, open_alerts
from demur.monitoring.drift import Drift, read_drift
from demur.monitoring.reference_data import find_reference_data
from demur.monitoring.requests import MonitoringSpec
from demur.monitoring.settings import monitoring_of
from demur.serving import figures
from demur.serving.deployments import DeploymentSummary, Reference, find_deployment
from demur.serving.figures import DeploymentStatus, LiveFigures, Point, summarise
from demur.serving.tables import DeploymentRow, TallyRow, VersionRow
from demur.serving.tallies import Counting
from demur.store.views import View


class ExpectedFigures(View):
    """What the cases are worth if each score is worth what it was in the run. No label is used."""

    delivered: float
    cost: float | None = Field(description="The cost per case, if the profile has costs.")
    net_gain: float
    accepted_error: float | None


class Status(DeploymentStatus):
    expected: ExpectedFigures | None = Field(
        description="Of the cases in `live`; null before the first. It cannot see labels change "
        "for the same scores, so it never stands in for spot checks."
    )
    drift: Drift | None = Field(description="Null until the live version has answered 100 cases.")
    alerts: list[Alert] = Field(description="The open ones.")
    monitoring: MonitoringSpec

    @property
    def errs_lately(self) -> bool:
        return any(alert.kind == "accepted error" for alert in self.alerts)

    def standing(self, *promises: str) -> str | None:
        """The status of the first of these promises, unless a recent rise belies it."""
        found = next((check.status for check in self.promises if check.promise in promises), None)
        return None if found == "kept" and self.errs_lately else found

    @property
    def warnings(self) -> list[str]:
        """What the live version's own figures and alerts cannot show."""
        live, *earlier = self.deployment.versions
        said = [
            f"As version {each.number}, this model was wrong on {found.realised:.1%} of its "
            "accepted answers, which was clearly more than its run promised."
            for each in earlier
            if each.model_id == live.model_id
            and (found := self.by_version[each.number].accepted_error).low
            and found.low > (each.promised_error.high or 1)
        ]
        if not self.monitoring.spot_checks:
            said.append(
                "Spot checks are off, so the accepted answers are judged by your own labels."
            )
        if not self.monitoring.accepted_error:
            said.append("The alert for a rise in wrong answers is off.")
        return said

    @property
    def promises_verdict(self) -> str:
        """After a long calm, a rise barely moves the figures of all cases together."""
        if self.errs_lately and self.keeps_promises is not False:
            return "Its latest answers break its promise, though all of them together may not."
        return super().promises_verdict


class ExpectedPoint(Point):
    expected: ExpectedFigures | None


class Series(View):
    points: list[ExpectedPoint]


def get_status(caller: Caller, reference: Reference) -> Status:
    with caller.reading() as session:
        row = find_deployment(session, caller, reference)
        found, counting, tallies = figures.status_of(session, row)
        model_id = found.deployment.versions[0].model_id
        of_run = find_reference_data(session, model_id).get(model_id)
        own = tallies[(tallies["version"] == row.version) & ~tallies["other_upstream"]]
        return Status(
            **dict(found),
            expected=_expected(counting, row.version, own, of_run),
            drift=read_drift(session, row, of_run),
            alerts=open_alerts(session, row.id),
            monitoring=monitoring_of(row),
        )


def get_series(caller: Caller, reference: Reference) -> Series:
    """Each version's figures over time. A long history has its periods pooled, a few at a time."""
    with caller.reading() as session:
        counting = Counting.of(session, row := find_deployment(session, caller, reference))
        served = select(VersionRow.number, VersionRow.model_id).filter_by(deployment_id=row.id)
        model_of = dict(session.execute(served).all())
        tallies, of_runs = (
            counting.tallies(session),
            find_reference_data(session, *model_of.values()),
        )
    return Series(
        points=[
            ExpectedPoint(
                **dict(point),
                expected=_expected(
                    counting, point.version, some, of_runs.get(model_of.get(point.version, 0))
                ),
            )
            for point, some in figures.over_time(tallies, counting.bands)
        ]
    )


def every_live_version(
    caller: Caller,
) -> Iterator[tuple[DeploymentSummary, LiveFigures, ExpectedFigures | None]]:
    """The figures of each deployment that is in use, as `live` and `expected` of its status."""
    in_use = exists().where(TallyRow.deployment_id == DeploymentRow.id)
    live = (VersionRow.deployment_id == DeploymentRow.id) & (
        VersionRow.number == DeploymentRow.version
    )
    query = select(DeploymentRow, VersionRow.model_id).join(VersionRow, live)
    query = query.where(caller.sees(DeploymentRow), DeploymentRow.archived_at.is_(None), in_use)
    with caller.reading() as session:
        for row, model_id in session.execute(query.order_by(DeploymentRow.id)).all():
            tallies = (counting := Counting.of(session, row)).tallies(session)
            own = tallies[(tallies["version"] == row.version) & ~tallies["other_upstream"]]
            of_run = find_reference_data(session, model_id).get(model_id)
            yield (
                DeploymentSummary.model_validate(row),
                summarise(own, counting.bands),
                _expected(counting, row.version, own, of_run),
            )


def _expected(
    counting: Counting, version: int, tallies: Tallies, of_run: ReferenceData | None
) -> ExpectedFigures | None:
    bands = counting.bands.get(version)
    if not (found := bands and expected(tallies, bands, of_run)):
        return None
    scale = scale_of(counting.utilities[version])
    return ExpectedFigures(**found._asdict(), cost=scale and scale.cost(found.delivered))

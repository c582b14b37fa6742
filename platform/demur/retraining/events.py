"""Finding retraining events, and the model that was live at a given time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TypeVar

from sqlalchemy import select
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.catalogue.lists import paginate
from demur.errors import NotFoundError
from demur.experiment.challenge import Challenge
from demur.experiment.snapshot import SnapshotData
from demur.retraining.jobs import REVIEW_DEPLOYMENT
from demur.retraining.ledger import outdated
from demur.retraining.policies import spec_of
from demur.retraining.requests import EventPaging, PolicySpec
from demur.retraining.second_person import barred
from demur.retraining.tables import CauseKind, CauseRow, EventRow, EventStatus, PolicyRow
from demur.serving.deployments import (
    DeploymentView,
    Reference,
    VersionView,
    find_deployment,
    get_deployment,
)
from demur.serving.tables import DeploymentRow, VersionRow
from demur.store.queue import has_job
from demur.store.views import OwnedView, Page, View
from demur.wording import counted, quoted

Version = TypeVar("Version", VersionRow, VersionView)


class CauseView(View):
    kind: CauseKind
    reason: str
    author: str
    created_at: datetime


class _Event(OwnedView):
    author_id: int
    deployment_id: int
    deployment: str
    status: EventStatus
    note: str
    """What it waits for, or why it ended as it did."""
    version: int | None
    """The version that was challenged."""
    dataset_id: int | None
    run_id: int | None
    data: SnapshotData | None
    challenger_id: int | None
    comparison: Challenge | None
    promoted_version: int | None
    decider: str | None
    """None when no person decided."""
    ended_at: datetime | None


class EventView(_Event):
    cause: CauseKind
    reason: str
    causes: list[CauseView]
    """The first is `cause`; any others arose before the snapshot was taken."""
    policy: PolicySpec | None
    """The rules in force at the snapshot."""
    at_rest: bool
    """Whether workers have nothing to do for the event until labels or an approval come."""
    undone_by: int | None
    """The version that rolled its promotion back."""
    barred: list[int]
    """While it is pending, the ids of the people who cannot approve it."""
    omissions: list[str]
    """What its snapshot left out, and why."""

    @property
    def basis(self) -> str:
        """Which models and rows the comparison's figures are of, and so why others differ."""
        if self.comparison is None:
            return ""
        own, *others = self.comparison.profiles
        said = [
            f"Version {self.version} and the challenger, which is model {self.challenger_id} of "
            f"run {self.run_id}, are both scored on the window's {self.comparison.cases:,} "
            "labelled cases, weighted to stand for all its cases.",
            f"Version {self.version}'s own run was scored on other rows.",
            f"These intervals allow for dependence in time, so run {self.run_id}'s may differ.",
        ]
        if others:
            said.append(
                f"Each profile values these same two models. Run {self.run_id}'s page shows the "
                f"challenger under {quoted(own.profile)}, and a different model under each other."
            )
        if self.comparison.measure == "expected utility":
            said.append("This event was decided by expected utility, not by delivered utility.")
        return " ".join(said)


def get_event(caller: Caller, event_id: int) -> EventView:
    return get_events(caller, [event_id])[0]


def get_events(caller: Caller, ids: Sequence[int]) -> list[EventView]:
    with caller.reading() as session:
        return _views(session, [caller.get(session, EventRow, each) for each in ids])


def list_events(
    caller: Caller,
    deployment: Reference | None = None,
    paging: EventPaging | None = None,
    *,
    compared_only: bool = False,
) -> Page[EventView]:
    paging, which = paging or EventPaging(), [caller.sees(EventRow)]
    with caller.reading() as session:
        if deployment is not None:
            which.append(EventRow.deployment_id == find_deployment(session, caller, deployment).id)
        if compared_only:
            which.append(EventRow.comparison.is_not(None))
        query = select(EventRow).where(*which).order_by(EventRow.id.desc())
        return paginate(session, query, paging, lambda rows: _views(session, rows.scalars().all()))


def is_at_rest(caller: Caller, reference: Reference) -> bool:
    """Whether workers have looked for causes, and done all that they can for any event."""
    with caller.reading() as session:
        this = {"deployment_id": find_deployment(session, caller, reference).id}
        due = has_job(REVIEW_DEPLOYMENT, "todo", "doing", **this)
        busy = select(EventRow.id).filter_by(**this, ended_at=None, tried=None)
        # One statement, since work passes from the one to the other.
        either = due | busy.where(EventRow.status != "pending").exists()
        return not session.scalar(select(either))


def live_at(caller: Caller, reference: Reference, moment: datetime) -> VersionView:
    deployment = get_deployment(caller, reference)
    for version in deployment.versions:
        if version.live_from <= moment:
            return version
    first = deployment.versions[-1].live_from
    raise NotFoundError(
        f"No model was live then: {deployment.name!r} began at {first:%Y-%m-%d %H:%M:%S} UTC."
    )


def same_second(deployment: DeploymentView, version: VersionView) -> list[VersionView]:
    """The earlier versions that are shown with the same time as this one."""
    second = version.live_from.replace(microsecond=0)
    return [v for v in deployment.versions if second <= v.live_from < version.live_from]


def replay_switches(versions: Iterable[Version]) -> tuple[list[Version], dict[int, int]]:
    """From versions, oldest first: those not rolled back, and which version undid each other."""
    standing: list[Version] = []
    undone = {}
    for version in versions:
        if version.cause == "rolled back":
            undone[standing.pop().number] = version.number
        else:
            standing.append(version)
    return standing, undone


def _views(session: Session, rows: Sequence[EventRow]) -> list[EventView]:
    causes = defaultdict(list)
    theirs = select(CauseRow).where(CauseRow.event_id.in_([row.id for row in rows]))
    for cause in session.scalars(theirs.order_by(CauseRow.id)):
        causes[cause.event_id].append(CauseView.model_validate(cause))
    used = select(PolicyRow).where(PolicyRow.id.in_([row.policy_id for row in rows]))
    policies: dict[int | None, PolicyRow] = {row.id: row for row in session.scalars(used)}
    versions = defaultdict(list)
    switched = VersionRow.deployment_id.in_([row.deployment_id for row in rows])
    for version in session.scalars(select(VersionRow).where(switched).order_by(VersionRow.number)):
        versions[version.deployment_id].append(version)

    def view(row: EventRow) -> EventView:
        event, history = _Event.model_validate(row), versions[row.deployment_id]
        if row.ended_at is None:
            event = _as_it_stands(
                event, row, session.get_one(DeploymentRow, row.deployment_id), history[-1]
            )
        return EventView(
            **dict(event),
            cause=causes[row.id][0].kind,
            reason=causes[row.id][0].reason,
            causes=causes[row.id],
            policy=spec_of(policies.get(row.policy_id)) if row.run_id else None,
            at_rest=bool(row.tried) if event.status == "waiting" else event.status != "training",
            undone_by=replay_switches(history)[1].get(row.promoted_version or 0),
            barred=sorted(barred(session, row)) if event.status == "pending" else [],
            omissions=_omissions(row),
        )

    return list(map(view, rows))


def _as_it_stands(
    event: _Event, row: EventRow, deployment: DeploymentRow, live: VersionRow
) -> _Event:
    """Show an event as ended once its deployment has moved on, even before a worker stores that."""
    if (ending := outdated(deployment, row)) is None:
        return event
    status, note = ending
    ended_at = deployment.archived_at or live.live_from
    return event.model_copy(update={"status": status, "note": note, "ended_at": ended_at})


def _omissions(event: EventRow) -> list[str]:
    if event.data is None:
        return []
    data = SnapshotData.model_validate(event.data)
    cases = {
        "the values repeat an earlier row": data.repeats,
        "an earlier version answered, at a time inside the window": data.concurrent,
        "it is in the window, but no spot check, so may have been chosen for being wrong": (
            data.not_spot_checks
        ),
        "the upstream version differs": data.other_upstream,
        "inputs were not kept, have expired, or were erased": data.erased,
        "the policy keeps only the latest rows": data.over_limit,
    }
    rest = (event.labelled or 0) - data.training_cases - data.sealed_cases - sum(cases.values())
    cases |= {"no worker had counted the label yet": data.unjudged, "no reason was stored": rest}
    said = [f"{counted(n, 'labelled case')}: {why}." for why, n in cases.items() if n]
    if data.original_left_out:
        said.append(
            f"{counted(data.original_left_out, 'original row')}: the upstream version differs, or "
            "the policy keeps only the latest rows."
        )
    return said

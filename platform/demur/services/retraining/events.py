"""Finding retraining events, and the model that was live at a given time."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from demur.errors import NotFoundError
from demur.experiment.challenge import Comparison
from demur.experiment.snapshot import SnapshotData
from demur.services.caller import Caller
from demur.services.catalogue import paginate
from demur.services.retraining.policies import spec_of
from demur.services.serving.deployments import (
    Reference,
    VersionView,
    find_deployment,
    get_deployment,
)
from demur.services.views import OwnedView, Page, View
from demur.specs.retraining import EventPaging, PolicySpec
from demur.store.queue import Task, has_job
from demur.store.tables.retraining import CauseKind, CauseRow, EventRow, EventStatus, PolicyRow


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
    comparison: Comparison | None
    promoted_version: int | None
    decider: str | None
    """None when no person decided."""
    ended_at: datetime | None


class EventView(_Event):
    cause: CauseKind
    reason: str
    causes: list[CauseView]
    """The first of which is `cause`; any others arose before the snapshot was taken."""
    policy: PolicySpec | None
    """The rules in force at the snapshot."""
    at_rest: bool
    """Whether no worker has anything to do for it, until labels or a decision come."""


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
    """One deployment's events, or all that the caller may see, newest first."""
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
        due = has_job(Task.REVIEW_DEPLOYMENT, "todo", "doing", **this)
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
        f"No model was live then: {deployment.name!r} began on {first:%Y-%m-%d at %H:%M:%S} UTC."
    )


def _views(session: Session, rows: Sequence[EventRow]) -> list[EventView]:
    causes = defaultdict(list)
    theirs = select(CauseRow).where(CauseRow.event_id.in_([row.id for row in rows]))
    for cause in session.scalars(theirs.order_by(CauseRow.id)):
        causes[cause.event_id].append(CauseView.model_validate(cause))
    used = select(PolicyRow).where(PolicyRow.id.in_([row.policy_id for row in rows]))
    policies: dict[int | None, PolicyRow] = {row.id: row for row in session.scalars(used)}
    return [
        EventView(
            **dict(_Event.model_validate(row)),
            cause=causes[row.id][0].kind,
            reason=causes[row.id][0].reason,
            causes=causes[row.id],
            policy=spec_of(policies.get(row.policy_id)) if row.run_id else None,
            at_rest=bool(row.tried) if row.status == "waiting" else row.status != "training",
        )
        for row in rows
    ]

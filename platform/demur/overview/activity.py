"""The work that is under way, and the decisions that await a person."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from sqlalchemy import ColumnElement, select, true
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.notifications.destinations import list_destinations
from demur.retraining.second_person import barred, open_requests
from demur.retraining.tables import EventRow, PolicyRow
from demur.runs.tables import RunRow
from demur.serving.tables import DeploymentRow
from demur.store.rows import UNFINISHED, Status, Work, tables_of
from demur.store.views import View, WorkView
from demur.sweeps.sweeps import SweepSummary
from demur.sweeps.tables import SweepRow

MOST_SHOWN = 10


class Awaiting(View):
    subject: Literal["events", "deployments", "destinations"]
    subject_id: int
    summary: str
    since: datetime


class UnderWay(View):
    subject: str
    subject_id: int
    noun: str
    name: str
    author: str
    status: Status
    stage: str | None
    progress: float | None


def awaiting(caller: Caller) -> list[Awaiting]:
    """What the caller can approve or mend, the oldest first. An auditor approves nothing."""
    if not caller.can_write:
        return []
    with caller.reading() as session:
        found = [*_challengers(session, caller), *_requests(session, caller)]
    found += _failing_destinations(caller) if caller.oversees else ()
    return sorted(found, key=lambda each: each.since)


def under_way(caller: Caller) -> list[UnderWay]:
    """The oldest few of each kind of work, since those are the next to end."""
    with caller.reading() as session:
        return [
            each for table in tables_of(Work).values() for each in _work(session, caller, table)
        ]


def _challengers(session: Session, caller: Caller) -> Iterator[Awaiting]:
    pending = (
        select(EventRow).where(caller.sees(EventRow)).filter_by(ended_at=None, status="pending")
    )
    for event in session.scalars(pending).all():
        if caller.user_id not in barred(session, event):
            summary = f"A retrained model for {event.deployment} awaits your approval."
            yield Awaiting(
                subject="events", subject_id=event.id, summary=summary, since=event.created_at
            )


def _requests(session: Session, caller: Caller) -> Iterator[Awaiting]:
    ruled = select(PolicyRow.deployment_id).where(PolicyRow.spec["second_person"].as_boolean())
    query = select(DeploymentRow).where(caller.sees(DeploymentRow), DeploymentRow.id.in_(ruled))
    for deployment in session.scalars(query.filter_by(archived_at=None)).all():
        for asked in open_requests(session, deployment):
            wish = f"serve run {asked.run_id} as" if asked.model_id else "lift the rule of"
            if asked.actor_id != caller.user_id:
                yield Awaiting(
                    subject="deployments",
                    subject_id=deployment.id,
                    summary=f"{asked.actor} needs a second person to {wish} {deployment.name}.",
                    since=asked.at,
                )


def _failing_destinations(caller: Caller) -> Iterator[Awaiting]:
    for each in list_destinations(caller):
        if each.state == "failing" and each.last_error_at:
            yield Awaiting(
                subject="destinations",
                subject_id=each.id,
                summary=f"Messages to {each.name} are not arriving. {each.last_error}",
                since=each.last_error_at,
            )


def _work(session: Session, caller: Caller, table: type[Work]) -> Iterator[UnderWay]:
    alone: ColumnElement[bool] = RunRow.sweep_id.is_(None) if table is RunRow else true()
    query = select(table).where(caller.sees(table), table.status.in_(UNFINISHED), alone)
    for row in session.scalars(query.order_by(table.id).limit(MOST_SHOWN)):
        work = (
            SweepSummary.model_validate(row).following_its_runs()
            if table is SweepRow
            else WorkView.model_validate(row)
        )
        shown = work.model_dump(include=set(UnderWay.model_fields))
        yield UnderWay(subject=table.__tablename__, subject_id=row.id, noun=table.noun, **shown)

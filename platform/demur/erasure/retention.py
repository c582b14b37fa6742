"""How long a deployment keeps its cases' inputs, and the expiry of those that are older."""

from datetime import timedelta

from pydantic import Field
from sqlalchemy import Select, exists, func, select
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.datasets.uploads import drop_expired
from demur.erasure.copies import add_copies, snapshots_of
from demur.erasure.erasing import carry_out
from demur.erasure.holds import Hold, holds_against
from demur.erasure.jobs import EXPIRE_ALL, EXPIRE_INPUTS
from demur.erasure.plans import Plan
from demur.erasure.requests import RetentionChange
from demur.errors import ConflictError
from demur.experiment.snapshot import case_column
from demur.retraining.tables import EventRow
from demur.runs.tables import ModelRow
from demur.serving.compatibility import columns_sent
from demur.serving.deployments import (
    Reference,
    configure,
    find_deployment,
    live_version,
    lock_version,
)
from demur.serving.group_tallies import groupings
from demur.serving.live import version_model
from demur.serving.settling import BATCH_ROWS
from demur.serving.tables import HAS_INPUTS, DeploymentRow, PredictionRow
from demur.serving.unkept import is_unkept
from demur.store.database import among
from demur.store.erasing import begin_erasure, hold_off_erasure
from demur.store.queue import enqueue, has_job
from demur.wording import counted, listed
from demur.work.attempts import Interrupted, Job


class ExpiryNeedsConsentError(ConflictError):
    pass


class Retention(Hold):
    keep_days: int = Field(description="How long inputs are kept; 0 is for ever.")
    unkept: list[str] = Field(description="The columns that are never logged.")
    expiring: bool = Field(description="Whether a worker has yet to look for old inputs.")
    warnings: list[str]


def get_retention(caller: Caller, reference: Reference) -> Retention:
    with caller.reading() as session:
        return _described(session, find_deployment(session, caller, reference))


def set_retention(caller: Caller, reference: Reference, spec: RetentionChange) -> Retention:
    """Change the settings that the spec was given, and keep the others."""
    caller.require_administrator()
    with caller.writing() as session:
        hold_off_erasure(session)
        deployment = find_deployment(session, caller, reference)
        lock_version(session, deployment)
        given = spec.model_dump(include={"keep_days", "unkept"}, exclude_unset=True)
        if spec.keep_days and spec.keep_days < (deployment.keep_days or spec.keep_days + 1):
            due = _too_old(deployment, spec.keep_days).subquery()
            count = session.scalars(select(func.count()).select_from(due)).one()
            if count and not spec.expire_now:
                raise ExpiryNeedsConsentError(
                    f"The inputs of {counted(count, 'case')} are older than that, and would be "
                    "removed for good. Nothing was changed, since that needs your consent."
                )
        cleared: dict[str, object] = {"unkept": None if deployment.unkept is None else []}
        configure(session, caller, deployment, **{k: v or cleared.get(k) for k, v in given.items()})
        if deployment.keep_days:
            enqueue(session, EXPIRE_INPUTS, {"deployment_id": deployment.id})
        return _described(session, deployment)


@EXPIRE_ALL.done_by
def expire_all(job: Job, timestamp: int) -> None:
    drop_expired(job.db.settings)
    limited = select(DeploymentRow.id).where(DeploymentRow.keep_days.is_not(None))
    with job.db.transaction() as session:
        for deployment_id in session.scalars(limited).all():
            enqueue(session, EXPIRE_INPUTS, {"deployment_id": deployment_id})


@EXPIRE_INPUTS.done_by
def expire(job: Job, deployment_id: int) -> None:
    """Remove old inputs from the log, a batch at a time, and then from the snapshots."""
    while True:
        with job.db.transaction() as session:
            begin_erasure(session)
            deployment = session.get_one(DeploymentRow, deployment_id)
            if deployment.hold or not (days := deployment.keep_days):
                return
            plan = Plan(session, "expiry", deployment=deployment)
            plan.cases = list(session.scalars(_too_old(deployment, days).limit(BATCH_ROWS)))
            if is_last := len(plan.cases) < BATCH_ROWS:
                _add_snapshots(plan, deployment, days)
            if plan.cases or plan.found:
                carry_out(plan, None, f"Inputs are kept for {counted(days, 'day')}.")
        if is_last:
            return
        if job.stopping():
            raise Interrupted


def _too_old(deployment: DeploymentRow, days: int) -> Select[int]:
    row = PredictionRow
    old = HAS_INPUTS, row.created_at < func.now() - timedelta(days)
    return (
        select(row.id).filter_by(deployment_id=deployment.id).where(*old).order_by(row.created_at)
    )


def _add_snapshots(plan: Plan, deployment: DeploymentRow, days: int) -> None:
    """A snapshot that is in use or held, or has a copy that is, is left for a later look."""
    row, session = PredictionRow, plan.session
    old = select(row.case_id).filter_by(deployment_id=deployment.id)
    old = old.where(~HAS_INPUTS | (row.created_at < func.now() - timedelta(days)))
    for stored in snapshots_of(session, deployment.id):
        own = Plan(session, "expiry")
        ids = (rows := own.open(stored)).table.frame[case_column(rows.table)]
        expired = session.scalars(old.where(among(row.case_id, ids.dropna()))).all()
        own.add(rows, ids.isin(expired).to_numpy())
        add_copies(own)
        training = exists().where(EventRow.dataset_id.in_(own.found), EventRow.status == "training")
        if not (
            own.unfinished_work() or any(holds_against(own)) or session.scalar(select(training))
        ):
            for each in own.found.values():
                plan.add(plan.found.get(each.stored.id) or each.emptied(), each.chosen)


def _described(session: Session, deployment: DeploymentRow) -> Retention:
    unkept = deployment.unkept or []
    queued = has_job(EXPIRE_INPUTS, "todo", "doing", deployment_id=deployment.id)
    return Retention(
        hold=deployment.hold,
        keep_days=deployment.keep_days or 0,
        unkept=unkept,
        expiring=session.scalars(select(queued)).one(),
        warnings=_warnings(session, deployment, unkept) if unkept else [],
    )


def _warnings(session: Session, deployment: DeploymentRow, unkept: list[str]) -> list[str]:
    model = version_model(session, deployment.id, deployment.version)
    live = session.get_one(ModelRow, live_version(session, deployment).model_id)
    read = [column.name for column in model.inputs]
    by = [g.column for g in groupings(session, deployment.id) if g.version == deployment.version]
    known = [*read, *by, *columns_sent(session, deployment, live)]
    told = {
        "The live model reads {}. Without it in the log, there is no retraining and no stored "
        "reason for a rejection.": [name for name in read if is_unkept(name, unkept)],
        "The live model reports by {}, so later cases count as having no group, and raise no "
        "group's alert.": [name for name in by if is_unkept(name, unkept)],
        "Neither the model nor the latest logged cases have {}. That is as it should be if the "
        "name is spelt as callers send it.": [
            name for name in unkept if not any(is_unkept(each, [name]) for each in known)
        ],
    }
    if deployment.hold:
        told["The legal hold cannot keep {}, since that is never logged."] = unkept
    return [text.format(listed(names)) for text, names in told.items() if names]

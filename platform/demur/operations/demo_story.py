"""What the demo's deployments share: a chain of jobs that takes one step of a story at a time.

Each step works out where it is from what is stored, so a story goes on after any interruption, and
repeats nothing.
"""

import time
from collections.abc import Callable
from datetime import timedelta

import pandas as pd
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.accounts.sign_in import host_administrator
from demur.datasets.tables import DatasetRow
from demur.monitoring.watching import watch
from demur.retraining import progress
from demur.retraining.events import list_events
from demur.runs.runs import get_run_summary
from demur.serving.deployments import DeploymentView, deploy, get_deployment, model_of_run
from demur.serving.requests import DeploymentSpec
from demur.serving.settling import settle
from demur.serving.tables import IS_SPOT_CHECK, DeploymentRow, PredictionRow
from demur.store.audit import Action, record
from demur.store.database import among, lock
from demur.store.queue import Task, enqueue, has_job
from demur.work.attempts import Job

Step = Callable[[Job, Caller, DeploymentView], bool]
"""Takes one step, and returns whether there is more to do."""

_PAUSE_SECONDS = 0.3


def take_step(job: Job, task: Task, run_id: int, step: Step, name: str, spot_checks: float) -> None:
    """Once the run has succeeded, serve it under the name, take a step, and queue the next."""
    with job.db.transaction() as session:
        lock(session, task.name)
        caller = host_administrator(job.db)
        if not (run := get_run_summary(caller, run_id)).finished:
            time.sleep(_PAUSE_SECONDS)
        elif run.status != "succeeded":
            return
        else:
            deployment = _deployment(caller, run.team_id, run_id, name, spot_checks)
            if deployment is None or not step(job, caller, deployment):
                return
        # A job that was killed after queuing the next is run again, and must not fork the chain.
        if not session.scalar(select(has_job(task, "todo"))):
            enqueue(session, task, {"run_id": run_id})


def catch_up(job: Job, caller: Caller, deployment_id: int) -> bool:
    """Do what workers would, and return whether any retraining is at rest."""
    for service in (settle, watch, progress.review):
        service(job, deployment_id)
    if not (at_rest := all(event.at_rest for event in list_events(caller, deployment_id).items)):
        time.sleep(_PAUSE_SECONDS)
    return at_rest


def dated(rows: pd.DataFrame, deployment: DeploymentView, a_day: int, noun: str) -> pd.DataFrame:
    """The rows with an `id` and a `time`, so many a day over the days before the deployment."""
    rows, days = rows.reset_index(drop=True), len(rows) // a_day
    start = deployment.created_at.replace(hour=0, minute=0, second=0, microsecond=0)
    times = [start + timedelta(days=row / a_day - days) for row in rows.index]
    return rows.assign(
        id=[f"{noun}-{row + 1}" for row in rows.index],
        time=[moment.isoformat(timespec="seconds") for moment in times],
    )


def answered(caller: Caller, deployment_id: int, stream: pd.DataFrame) -> tuple[int, set[str]]:
    """How many of the stream's cases were sent, and the ids of those that are for review."""
    row = PredictionRow
    replayed = row.deployment_id == deployment_id, among(row.case_id, stream["id"].tolist())
    with caller.reading() as session:
        sent = session.scalars(select(func.count()).where(*replayed)).one()
        to_review = select(row.case_id).where(*replayed, row.rejected | IS_SPOT_CHECK)
        return sent, set(session.scalars(to_review))


def give_credit(session: Session, caller: Caller, dataset_id: int, credit: str) -> None:
    dataset = session.get_one(DatasetRow, dataset_id)
    dataset.notes = credit
    record(session, caller, Action.ANNOTATED, dataset, tags=[], notes=credit)


def _deployment(
    caller: Caller, team_id: int, run_id: int, name: str, spot_checks: float
) -> DeploymentView | None:
    """The demo's own deployment; None if someone has archived it, or had taken its name."""
    with caller.reading() as session:
        found = session.scalar(select(DeploymentRow.id).filter_by(team_id=team_id, name=name))
    if found is None:
        model_id = model_of_run(caller, run_id)
        return deploy(caller, DeploymentSpec(model_id=model_id, name=name, spot_checks=spot_checks))
    deployment = get_deployment(caller, found)
    own = deployment.versions[-1].run_id == run_id and deployment.archived_at is None
    return deployment if own else None

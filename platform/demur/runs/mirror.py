"""Copying finished runs to MLflow, in a job of its own, so that a run never depends on it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from demur.datasets.datasets import load_dataset
from demur.datasets.tables import DatasetRow
from demur.errors import UnavailableError
from demur.experiment.report import Report
from demur.experiment.spec import ExperimentSpec
from demur.profiles.profiles import stored_utilities
from demur.profiles.tables import ProfileRow
from demur.runs.jobs import MIRROR_RUN
from demur.runs.tables import ModelRow, RunRow
from demur.store.audit import Action, record
from demur.store.blobs import get_blob
from demur.store.chain import digest
from demur.store.database import Database, lock
from demur.wording import without_passwords
from demur.work.attempts import Job

if TYPE_CHECKING:
    from demur.registry.client import Entry, Registry


class MlflowError(UnavailableError):
    """MLflow refused or did not answer. The queue tries again."""


@MIRROR_RUN.done_by
def mirror_run(job: Job, run_id: int) -> None:
    """Log each of the run's models that this MLflow lacks, be it new or logged to another."""
    unlogged = (ModelRow.run_id == run_id, ModelRow.model_uri.is_(None))
    try:
        with registry_session(job.db) as (registry, session):
            for model in session.scalars(select(ModelRow).filter_by(run_id=run_id)).all():
                if model.model_uri and registry.has_run(model.mlflow_run_id):
                    continue
                logged = registry.log(_entry(session, model))
                model.mlflow_run_id, model.model_uri = logged.run_id, logged.model_uri
                model.mirror_error = None
                record(session, None, Action.MIRRORED, model, model_uri=logged.model_uri)
    except MlflowError as error:
        with job.db.transaction() as session:
            session.execute(update(ModelRow).where(*unlogged).values(mirror_error=str(error)))
        raise


def replace_copy(db: Database, model_id: int) -> None:
    """Give MLflow the model's file as it is now, if it has a copy."""
    with registry_session(db) as (registry, session):
        model = session.get_one(ModelRow, model_id)
        if model.mlflow_run_id:
            registry.replace_files(model.mlflow_run_id, _entry(session, model))


@contextmanager
def registry_session(db: Database) -> Iterator[tuple["Registry", Session]]:
    """MLflow and a transaction, for one worker at a time: MLflow's creation of things races."""
    with db.transaction() as session:
        lock(session, "mlflow")
        try:
            from demur.registry.client import Registry

            if uri := os.environ.get("MLFLOW_TRACKING_URI"):
                yield Registry(uri), session
            else:
                artifacts = db.settings.home / "mlflow"
                artifacts.mkdir(mode=0o700, parents=True, exist_ok=True)
                yield Registry(db.sibling("mlflow"), artifacts), session
        except Exception as error:  # MLflow lets through the errors of whatever stands behind it.
            # Pages and logs show the reason, so it has neither a password nor a cause with one.
            reason = without_passwords(str(error))
            raise MlflowError(f"MLflow could not be updated: {reason:.300}") from None


def _entry(session: Session, model: ModelRow) -> "Entry":
    from demur.registry.client import Entry

    run = session.get_one(RunRow, model.run_id)
    dataset = session.get_one(DatasetRow, run.dataset_id)
    profile = session.get_one(ProfileRow, model.profile_id)
    report = Report.model_validate(model.amended_report)
    unused = ExperimentSpec.stored(run.spec).unused_options(model.gate)
    return Entry(
        key=digest({"id": model.id, "made": model.created_at}),
        experiment=f"{model.team}/{dataset.name}",
        name=f"Run {run.id}, {profile.name}",
        tags={"demur.run": str(run.id), "demur.model": str(model.id), "mlflow.user": model.author},
        parameters={
            **{name: given for name, given in run.spec.items() if name not in unused},
            "chosen_gate": model.gate,
            "dataset": f"{dataset.name} v{dataset.version}",
            "profile": f"{profile.name} v{profile.version}",
            "utilities": stored_utilities(profile.utilities),
        },
        metrics={
            "delivered": model.delivered,
            "delivered_low": model.delivered_low,
            "delivered_high": model.delivered_high,
            "net_gain": model.net_gain,
            "net_gain_low": model.low,
            "net_gain_high": model.high,
            "selection_score": report.net_gain.selection,
            "rejection_rate": report.rejection_rate,
            "accepted_error": report.accepted_error.held_out if report.accepted_error else None,
            "limits_met": float(report.limits.met),
            **dict(report.counts),
            **{f"baseline_{name}": value for name, value in report.baselines},
            **{f"accuracy_{name}": value for name, value in report.accuracies},
            **{f"expected_utility_{name}": value for name, value in report.expected_utility},
        },
        model_file=get_blob(session, model.model_blob),
        table=load_dataset(session, dataset).remainder().frame,
    )

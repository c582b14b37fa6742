"""Executing a run: load its inputs, compute with no transaction open, then save all at once."""

import platform
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version

from sqlalchemy import select
from sqlalchemy.orm import Session

from demur.dataset import Dataset, Scale
from demur.experiment.result import ProfileResult, Result
from demur.experiment.run import METHOD_VERSION, run_experiment
from demur.experiment.spec import ExperimentSpec
from demur.files.models import dump_model
from demur.files.spec import ReadingSpec
from demur.method.monitor import monitored
from demur.method.splits import Split
from demur.method.utilities import Utilities
from demur.services.datasets import load_dataset
from demur.services.profiles import stored_utilities
from demur.services.retraining.triggers import follow_run
from demur.services.searches import add_search
from demur.services.shards import SharingMonitor
from demur.services.valuations import new_valuation
from demur.services.work import Attempt, Job, finish, perform
from demur.store.blobs import get_blob, put_blob
from demur.store.database import through_outages
from demur.store.queue import Task, enqueue
from demur.store.tables.base import Row
from demur.store.tables.datasets import DatasetRow, SplitRow
from demur.store.tables.profiles import ProfileRow
from demur.store.tables.retraining import EventRow
from demur.store.tables.runs import ModelRow, RunRow

_LIBRARIES = ("demur", "numpy", "pandas", "scipy", "scikit-learn", "numba", "lightgbm")


@dataclass(frozen=True)
class RunInputs:
    """All that a run's result depends on."""

    dataset: Dataset
    split: Split
    spec: ExperimentSpec
    profiles: list[Utilities]

    def compute(self) -> Result:
        return run_experiment(self.dataset, self.split, self.spec, self.profiles)


def execute_run(job: Job, run_id: int) -> None:
    perform(job, RunRow, run_id, _execute)
    follow_run(job.db, run_id)


def load_inputs(session: Session, run: RunRow) -> RunInputs:
    assignment = session.get_one(SplitRow, run.split_id).assignment_blob
    profiles = (session.get_one(ProfileRow, each) for each in run.profile_ids)
    return RunInputs(
        load_dataset(session, session.get_one(DatasetRow, run.dataset_id)),
        Split.from_bytes(get_blob(session, assignment)),
        ExperimentSpec.stored(run.spec),
        [stored_utilities(profile.utilities) for profile in profiles],
    )


def library_versions() -> dict[str, str]:
    own = {"method": str(METHOD_VERSION), "python": platform.python_version()}
    return own | {name: version(name) for name in _LIBRARIES}


def _execute(attempt: Attempt[RunRow]) -> None:
    with attempt.job.db.transaction() as session:
        inputs = load_inputs(session, attempt.row)
    with monitored(SharingMonitor(attempt)):
        result = inputs.compute()
    through_outages()(partial(_save, attempt, result))


def _save(attempt: Attempt[RunRow], result: Result) -> None:
    attempt.progress("Storing the evaluations", now=True)
    with attempt.storing() as session:
        run = attempt.row
        searches: list[Row] = [add_search(session, run.id, None, s) for s in result.searches]
        models, valuations = [], []
        for position, gated in enumerate(result.profiles):
            models.append(model := _add_model(session, run, position, gated))
            valuations.append(new_valuation(model, gated.model, gated.report, gated.bands))
            searches += [add_search(session, run.id, model.id, s) for s in gated.searches]
        session.add_all(valuations)
        run, first = attempt.own(session), models[0]
        run.reported_gain, run.reported_verdict = first.reported_gain, first.reported_verdict
        run.reported_low, run.reported_high = first.reported_low, first.reported_high
        run.spec, run.versions = result.spec.model_dump(mode="json"), library_versions()
        finish(session, None, run, "succeeded", *models, *valuations, *searches)
        enqueue(session, Task.MIRROR_RUN, {"run_id": run.id})


def _add_model(session: Session, run: RunRow, position: int, gated: ProfileResult) -> ModelRow:
    report = gated.report
    model = ModelRow(
        team_id=run.team_id,
        author_id=run.author_id,
        name=run.name,
        run_id=run.id,
        position=position,
        profile_id=run.profile_ids[position],
        gate=report.gate.kind,
        model_blob=put_blob(session, dump_model(replace(gated.model, scale=_scale(session, run)))),
        cases_blob=put_blob(session, gated.scored.to_parquet(index=False, compression="zstd")),
        report=report.model_dump(mode="json"),
        reported_gain=report.net_gain.held_out,
        reported_low=report.net_gain.low,
        reported_high=report.net_gain.high,
        reported_verdict=report.verdict,
    )
    session.add(model)
    session.flush()
    return model


def _scale(session: Session, run: RunRow) -> Scale:
    """How the team's file wrote its model's outputs. A challenger takes its first run's."""
    origin = session.scalar(select(EventRow.origin_run_id).filter_by(dataset_id=run.dataset_id))
    stored = session.get_one(DatasetRow, session.get_one(RunRow, origin or run.id).dataset_id)
    return ReadingSpec.model_validate(stored.reading or {}).scale

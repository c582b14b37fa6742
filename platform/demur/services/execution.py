"""Executing a run: load its inputs, compute with no transaction open, then save all at once."""

import platform
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version

from sqlalchemy.orm import Session

from demur.dataset import Dataset
from demur.experiment.result import ProfileResult, Result
from demur.experiment.run import run_experiment
from demur.files.models import dump_model
from demur.method.monitor import monitored
from demur.method.splits import Split
from demur.method.utilities import Utilities
from demur.services.datasets import load_dataset
from demur.services.profiles import stored_utilities
from demur.services.retraining.triggers import follow_run
from demur.services.searches import add_search
from demur.services.shards import SharingMonitor
from demur.services.work import Attempt, Job, finish, perform
from demur.specs.experiment import ExperimentSpec
from demur.store.blobs import get_blob, put_blob
from demur.store.database import through_outages
from demur.store.queue import Task, enqueue
from demur.store.tables.base import Row
from demur.store.tables.datasets import DatasetRow, SplitRow
from demur.store.tables.profiles import ProfileRow
from demur.store.tables.runs import ModelRow, RunRow

_LIBRARIES = ("demur", "numpy", "pandas", "scipy", "scikit-learn", "numba")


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
        ExperimentSpec.model_validate(run.spec),
        [stored_utilities(profile.utilities) for profile in profiles],
    )


def library_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}


def _execute(attempt: Attempt[RunRow]) -> None:
    with attempt.job.db.transaction() as session:
        inputs = load_inputs(session, attempt.row)
    with monitored(SharingMonitor(attempt)):
        result = inputs.compute()
    through_outages()(partial(_save, attempt, result))


def _save(attempt: Attempt[RunRow], result: Result) -> None:
    attempt.progress("Storing the evaluations", now=True)
    with attempt.owning() as (session, run):
        searches: list[Row] = [add_search(session, run.id, None, s) for s in result.searches]
        models = []
        for position, gated in enumerate(result.profiles):
            models.append(model := _add_model(session, run, position, gated))
            searches += [add_search(session, run.id, model.id, s) for s in gated.searches]
        first = models[0]
        run.net_gain, run.low, run.high = first.net_gain, first.low, first.high
        run.verdict = first.verdict
        run.spec, run.versions = result.spec.model_dump(mode="json"), library_versions()
        finish(session, None, run, "succeeded", *models, *searches)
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
        model_blob=put_blob(session, dump_model(gated.model)),
        cases_blob=put_blob(session, gated.scored.to_parquet(index=False, compression="zstd")),
        report=report.model_dump(mode="json"),
        net_gain=report.net_gain.held_out,
        low=report.net_gain.low,
        high=report.net_gain.high,
        verdict=report.verdict,
    )
    session.add(model)
    session.flush()
    return model

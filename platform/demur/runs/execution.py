"""Executing a run: load its inputs, compute with no transaction open, then save all at once."""

from dataclasses import dataclass
from functools import partial

from sqlalchemy.orm import Session

from demur.dataset import Dataset
from demur.datasets.datasets import load_dataset
from demur.datasets.tables import DatasetRow
from demur.errors import ConflictError
from demur.experiment.object_level import Sharing, unshared
from demur.experiment.run import ProfileResult, Result, library_versions, run_experiment
from demur.experiment.spec import ExperimentSpec
from demur.method.model_file import dump_model
from demur.method.monitor import monitored
from demur.method.splits import Split
from demur.method.utilities import Utilities
from demur.profiles.profiles import stored_utilities
from demur.profiles.tables import ProfileRow
from demur.runs.hooks import run_job_ended
from demur.runs.jobs import EXECUTE_RUN, MIRROR_RUN
from demur.runs.searches import add_search
from demur.runs.shared_fits import FitSharing, drop_spent_fits, postpone_for_shared_fit
from demur.runs.tables import ModelRow, RunRow, SplitRow
from demur.runs.valuations import new_valuation
from demur.store.blobs import get_blob, put_blob
from demur.store.database import through_outages
from demur.store.queue import enqueue
from demur.store.rows import Row
from demur.work.attempts import Attempt, Job, finish, perform
from demur.work.shards import SharingMonitor


@dataclass(frozen=True)
class RunInputs:
    """All that a run's result depends on."""

    dataset: Dataset
    split: Split
    spec: ExperimentSpec
    profiles: list[Utilities]

    def compute(self, sharing: Sharing = unshared) -> Result:
        return run_experiment(self.dataset, self.split, self.spec, self.profiles, sharing)


@EXECUTE_RUN.done_by
def execute_run(job: Job, run_id: int) -> None:
    with job.db.transaction() as session:
        run = session.get(RunRow, run_id)
        if run and postpone_for_shared_fit(session, run):
            return
    perform(job, RunRow, run_id, _execute)
    with job.db.transaction() as session:
        drop_spent_fits(session)
        run_job_ended(session, run_id)


def load_inputs(session: Session, run: RunRow) -> RunInputs:
    assignment = session.get_one(SplitRow, run.split_id).assignment_blob
    profiles = (session.get_one(ProfileRow, each) for each in run.profile_ids)
    return RunInputs(
        load_dataset(session, session.get_one(DatasetRow, run.dataset_id)),
        Split.from_bytes(get_blob(session, assignment)),
        ExperimentSpec.stored(run.spec),
        [stored_utilities(profile.utilities) for profile in profiles],
    )


def _execute(attempt: Attempt[RunRow]) -> None:
    with attempt.job.db.transaction() as session:
        inputs = load_inputs(session, attempt.row)
    if inputs.dataset.erased is not None:
        raise ConflictError("Rows were erased from its dataset meanwhile. Run it again.")
    sharing = FitSharing(attempt.job.db, attempt.row) if attempt.row.shared_fit else unshared
    with monitored(SharingMonitor(attempt)):
        result = inputs.compute(sharing)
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
        enqueue(session, MIRROR_RUN, {"run_id": run.id})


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
        reported_gain=report.net_gain.held_out,
        reported_low=report.net_gain.low,
        reported_high=report.net_gain.high,
        reported_verdict=report.verdict,
    )
    session.add(model)
    session.flush()
    return model

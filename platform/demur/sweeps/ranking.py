"""Making a sweep's leaderboards from its runs' stored decisions."""

from collections.abc import Iterator

from sqlalchemy import select
from sqlalchemy.orm import Session, defer

from demur.datasets.datasets import load_dataset
from demur.datasets.tables import DatasetRow
from demur.errors import ConflictError
from demur.experiment.held_out import held_out_decisions
from demur.experiment.report import Part, Selection
from demur.experiment.spec import ExperimentSpec
from demur.experiment.sweep.leaderboard import Board, leaderboard
from demur.experiment.sweep.plan import Plan
from demur.experiment.sweep.trials import Source, Trials
from demur.method.monitor import current_monitor, monitored
from demur.profiles.profiles import ProfileView
from demur.profiles.tables import ProfileRow
from demur.runs.execution import load_inputs
from demur.runs.models import scored_rows, stored_decisions
from demur.runs.tables import ModelRow, RunRow
from demur.store.database import through_outages
from demur.sweeps.jobs import RANK_SWEEP
from demur.sweeps.tables import SweepRow
from demur.work import attempts

_OF_REPORT = {
    "selection": ("selection",),
    "constant_class": ("alternatives", "constant_class"),
    "training_rows": ("training_cases",),
    "classes": ("confusion", "classes"),
}


class SweepResult(Part):
    boards: list[Board]


@RANK_SWEEP.done_by
def rank_sweep(job: attempts.Job, sweep_id: int) -> None:
    attempts.perform(job, SweepRow, sweep_id, _rank)


def boards_of(
    session: Session, sweep: SweepRow, tuned_for: int, valued_under: int | None = None
) -> Iterator[Board]:
    """The boards of the models of one profile, from the runs that have succeeded so far."""
    plan = Plan.model_validate(sweep.plan)
    profile = ProfileView.model_validate(session.get_one(ProfileRow, valued_under or tuned_for))
    dataset = load_dataset(session, session.get_one(DatasetRow, sweep.dataset_id))
    query = (
        select(ModelRow, RunRow, *(ModelRow.report[p].label(n) for n, p in _OF_REPORT.items()))
        .join_from(ModelRow, RunRow)
        .options(defer(ModelRow.report))
        .where(RunRow.sweep_id == sweep.id, ModelRow.profile_id == tuned_for)
    )
    found = session.execute(query.order_by(RunRow.id)).all()
    by_rows: dict[str, Trials] = {}
    for done, (model, run, selection, constant_class, training_rows, classes) in enumerate(found):
        current_monitor().progress("Ranking the settings", done, len(found))
        spec, setting = ExperimentSpec.stored(run.spec), run.sweep_setting
        scored = (
            scored_rows(session, model, load_inputs(session, run))
            if spec.vote_window
            else stored_decisions(session, model)
        )
        source = Source(
            setting=setting,
            seed=spec.seed,
            run_id=run.id,
            model_id=model.id,
            selection=Selection.model_validate(selection),
            misses_limits=model.misses_limits,
            has_capacity=spec.max_rejected is not None,
            constant_class=constant_class,
            training_rows=training_rows,
        )
        empty = Trials(profile.utilities.build(), nested=spec.protocol == "nested")
        by_rows.setdefault(plan.settings[setting].rows, empty).add(
            source,
            scored["row"].to_numpy(),
            held_out_decisions(scored, dataset, spec, classes, model.gate),
        )
    for trials in by_rows.values():
        yield leaderboard(plan, trials, profile.id, profile.scale)


def _rank(attempt: attempts.Attempt[SweepRow]) -> None:
    sweep = attempt.row
    with attempt.job.db.transaction() as session, monitored(attempts.AttemptMonitor(attempt)):
        boards = [board for each in sweep.profile_ids for board in boards_of(session, sweep, each)]
        errors = select(RunRow.error).filter_by(sweep_id=sweep.id, status="failed")
        if not boards:
            first = session.scalar(errors.order_by(RunRow.id).limit(1))
            raise ConflictError(f"None of its runs succeeded. {first or 'All were cancelled.'}")
    through_outages()(_save, attempt, boards)


def _save(attempt: attempts.Attempt[SweepRow], boards: list[Board]) -> None:
    with attempt.owning() as (session, sweep):
        sweep.result = SweepResult(boards=boards).model_dump(mode="json")
        sweep.winner_ids = [board.winner.model_id for board in boards if board.winner]
        attempts.finish(session, None, sweep, "succeeded")

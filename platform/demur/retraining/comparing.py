"""Comparing an event's challenger with the model that it challenges, from what is stored."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from demur.errors import ConflictError
from demur.experiment.challenge import Challenge, Profile, answer_window, compare, judge
from demur.experiment.columns import row_weights
from demur.experiment.report import LimitFigures
from demur.experiment.snapshot import SnapshotData
from demur.method.splits import Role
from demur.profiles.tables import ProfileRow
from demur.retraining.policies import policy_of
from demur.retraining.tables import EventRow
from demur.runs.execution import load_inputs
from demur.runs.tables import ModelRow, RunRow
from demur.serving.live import stored_model
from demur.serving.tables import VersionRow
from demur.store.audit import Action, record


def compare_models(session: Session, event: EventRow) -> tuple[int, Challenge]:
    """The challenger's id, and both models' figures on the event's window."""
    run = session.get_one(RunRow, event.run_id)
    inputs = load_inputs(session, run)
    names = [session.get_one(ProfileRow, each).name for each in run.profile_ids]
    challenger = session.scalars(select(ModelRow).filter_by(run_id=run.id, position=0)).one()
    challenged = select(ModelRow).join(VersionRow)
    challenged = challenged.filter_by(deployment_id=event.deployment_id, number=event.version)
    window, dataset = inputs.split.rows(Role.HELD_OUT), inputs.dataset
    if not len(window := window[dataset.present[window]]):
        raise ConflictError("The cases that it held out have been erased.")
    old, new = (
        answer_window(stored_model(session, row.model_blob), dataset, window, inputs.spec)
        for row in (session.scalars(challenged).one(), challenger)
    )
    weights = row_weights(dataset, inputs.spec)
    assert weights is not None  # Every snapshot has a column of weights.
    profiles = list(map(Profile, run.profile_ids, names, inputs.profiles))
    labels, data = dataset.labels.iloc[window], SnapshotData.model_validate(event.data)
    limits = LimitFigures.model_validate(challenger.report.get("limits", {}))
    found = compare(old, new, labels, weights[window], profiles, data.unlabelled, limits)
    return challenger.id, found


def store_comparison(session: Session, event: EventRow, comparison: Challenge) -> bool | None:
    """Store the comparison with its reason, and return whether it favours the challenger."""
    policy = policy_of(session, event)
    stale = SnapshotData.model_validate(event.data).stale
    better, event.note = judge(comparison, policy.evidence, stale=stale)
    event.comparison = comparison.model_dump(mode="json")
    logged = {name: getattr(event, name) for name in ("comparison", "challenger_id", "note")}
    record(session, None, Action.COMPARED, event, **logged)
    return better

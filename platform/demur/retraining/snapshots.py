"""Taking an event's snapshot of the labelled cases, or saying why it must wait."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import ColumnElement, exists, func, select

from demur.dataset import Dataset
from demur.datasets.datasets import load_dataset
from demur.datasets.tables import DatasetRow
from demur.experiment.label_weights import Window, label_weights
from demur.experiment.snapshot import (
    Origin,
    Snapshot,
    SnapshotData,
    WindowLabels,
    assemble,
    repeats,
    spelt_as_origin,
)
from demur.experiment.spec import ExperimentSpec
from demur.files.logged import read_inputs
from demur.retraining.ledger import previous_event
from demur.retraining.requests import PolicySpec
from demur.retraining.state import DeploymentState
from demur.retraining.tables import CauseRow
from demur.runs.tables import ExperimentRow
from demur.serving.deployments import count_labelled
from demur.serving.labelled import answered_between, labelled_cases
from demur.serving.tables import (
    CASE_TIME,
    BacklogRow,
    LabelRow,
    OutcomeRow,
    PredictionRow,
)
from demur.wording import listed

_FEWEST_EXAMPLES = 10


class TooEarlyError(Exception):
    """There is not enough labelled data yet. The message says what is lacking."""


@dataclass(frozen=True)
class Taken:
    snapshot: Snapshot
    data: SnapshotData
    labelled: int


def take_snapshot(
    now: DeploymentState,
    policy: PolicySpec,
    causes: Sequence[CauseRow],
    standing: Sequence[CauseRow],
) -> Taken:
    """Hold out the latest of the cases that the live version answered, and train on the others.

    The live model existed before those cases did, whoever deployed it, so it cannot have trained on
    them. Every labelled case is either used, or counted with the reason why it is not. `standing`
    are those of the event's causes that have not passed.
    """
    if now.unkept_inputs:
        raise TooEarlyError(
            f"It needs {listed(now.unkept_inputs)} in the log, since the live model reads that. "
            "Keep it, or deploy a model that does without."
        )
    labelled = count_labelled(now.session, now.deployment.id)
    usable = now.is_whole, *now.of_present_upstream
    cases = labelled_cases(now.session, policy.max_rows, *usable)
    own = (cases["version"] == now.deployment.version).to_numpy(bool)
    _require_labels(now, int(own.sum()), policy)
    origin = _origin(now)
    inputs = _inputs(now, origin, cases.pop("inputs").tolist())
    shared = [c.name for c in origin.inputs if c.name in inputs.frame]
    repeated = repeats(origin.dataset, inputs.frame, shared) if shared else np.zeros_like(own)
    fresh = np.flatnonzero(own & ~repeated)
    _require_labels(now, len(fresh), policy, int((own & repeated).sum()))

    held_out = np.arange(len(cases)) >= fresh[-round(policy.window_share * len(fresh))]
    window = cases[held_out]
    since, until = (moment.to_pydatetime() for moment in window["time"].iloc[[0, -1]])
    # A challenger that trained on the window's neighbours in time would have an unfair lead.
    concurrent = ~own & ((cases["time"] > since) & (cases["time"] < until)).to_numpy(bool)
    apart = (
        (PredictionRow.version == now.deployment.version)
        | (since >= CASE_TIME)
        | (until <= CASE_TIME)
    )
    training = ~held_out & ~concurrent
    answered = answered_between(now.session, window, *usable)
    cases.loc[held_out, "weight"] = (weighed := Window.of(window, answered)).weights
    if training.any():
        earlier = answered_between(now.session, cases[training], apart, *usable)
        cases.loc[training, "weight"] = label_weights(cases[training], earlier)

    cases["held_out"], training = held_out, training & ~repeated
    chosen = held_out & ~repeated & (cases["weight"] == 0).to_numpy(bool)
    used = cases[~concurrent & ~repeated & ~chosen].sort_values(["held_out", "time"], kind="stable")
    filled = inputs.frame[training].count()
    old = {column.name for column in (*origin.inputs, *now.fitted_inputs)}.union(origin.resolved.by)
    columns = tuple(
        c for c in inputs.columns if c.name in old or filled[c.name] >= _FEWEST_EXAMPLES
    )
    snapshot = assemble(
        origin,
        used.reset_index(drop=True),
        Dataset(inputs.frame.loc[used.index].reset_index(drop=True), columns),
        max(policy.max_rows - len(used), 0) if now.upstream == now.origin_upstream else 0,
        now.upstream,
    )
    classes = snapshot.dataset.labels[~snapshot.held_out].value_counts()
    examples = {
        cause: int((classes if cause.kind == "new class" else filled).get(cause.subjects[0], 0))
        for cause in causes
        if cause.subjects
    }
    _require_news(now, standing, examples, labelled)
    _require_training_rows(snapshot)

    accepted, rejected = WindowLabels.of(used[used["held_out"]], answered, weighed.widest_gaps)
    original_rows, eligible = len(snapshot.dataset) - len(used), _count_eligible(now)
    data = SnapshotData(
        original_rows=original_rows,
        training_cases=int(training.sum()),
        sealed_cases=int(snapshot.held_out.sum()),
        repeats=int(repeated.sum()),
        concurrent=int((concurrent & ~repeated).sum()),
        not_spot_checks=int(chosen.sum()),
        other_upstream=labelled - eligible,
        erased=(erased := _count_eligible(now, ~now.is_whole)),
        over_limit=eligible - erased - len(cases),
        unjudged=_count_unjudged(now),
        original_left_out=len(origin.dataset) - original_rows,
        unlearned=[c.subjects[0] for c, found in examples.items() if found < _FEWEST_EXAMPLES],
        sealed_from=since,
        sealed_until=until,
        accepted=accepted,
        rejected=rejected,
        upstream_version=now.upstream,
        stale=now.profile_revised or now.upstream != now.fitted_upstream,
    )
    return Taken(snapshot, data, labelled)


def _count_eligible(now: DeploymentState, *which: ColumnElement[bool]) -> int:
    judged = OutcomeRow.prediction_id == PredictionRow.id
    query = select(func.count()).join_from(PredictionRow, OutcomeRow, judged)
    return now.session.scalars(query.where(*now.of_present_upstream, *which)).one()


def _count_unjudged(now: DeploymentState) -> int:
    waiting = select(BacklogRow.row_id).filter_by(deployment_id=now.deployment.id, log="labels")
    judged = exists().where(OutcomeRow.prediction_id == LabelRow.prediction_id)
    query, given = (
        select(func.count(LabelRow.prediction_id.distinct())),
        LabelRow.label.is_not(None),
    )
    return now.session.scalars(query.where(LabelRow.id.in_(waiting), given, ~judged)).one()


def _origin(now: DeploymentState) -> Origin:
    """With the spec as it was submitted, so that what was left automatic is chosen afresh."""
    experiment = now.session.get_one(ExperimentRow, now.origin.experiment_id)
    stored = now.session.get_one(DatasetRow, experiment.dataset_id)
    rows = load_dataset(now.session, stored).remainder()
    return Origin(rows, ExperimentSpec.stored(experiment.spec))


def _inputs(now: DeploymentState, origin: Origin, logged: list[dict[str, object]]) -> Dataset:
    original = {column.name: column for column in origin.inputs}
    columns = [original.get(column.name, column) for column in now.inputs]
    if not columns:
        raise TooEarlyError("It needs cases with values: the latest ones are all empty.")
    columns += origin.group_columns(columns)
    return spelt_as_origin(origin.dataset, read_inputs(logged, columns, now.settings))


def _require_labels(
    now: DeploymentState, found: int, policy: PolicySpec, repeated: int = 0
) -> None:
    if found < policy.min_labels:
        upstream = " with the present upstream version" if now.upstream else ""
        aside = f" Another {repeated:,} repeat earlier rows, so do not count." if repeated else ""
        raise TooEarlyError(
            f"It needs labels for {policy.min_labels:,} cases that version "
            f"{now.deployment.version} answered{upstream}, and has {found:,}.{aside}"
        )


def _require_news(
    now: DeploymentState,
    causes: Sequence[CauseRow],
    examples: Mapping[CauseRow, int],
    labelled: int,
) -> None:
    """Make the event wait while a run could address none of its causes."""
    last = previous_event(now.session, now.deployment.id)

    def lack(cause: CauseRow) -> str | None:
        if cause.kind == "schedule" and last and last.run_id and last.labelled == labelled:
            return "It needs new labels: none has come since the last snapshot."
        if cause in examples and examples[cause] < _FEWEST_EXAMPLES:
            return (
                f"It needs {_FEWEST_EXAMPLES} labelled examples of {listed(cause.subjects)} to "
                f"train on, before the latest window, and has {examples[cause]}."
            )
        return None

    lacks = [lack(cause) for cause in causes]
    if all(lacks):
        raise TooEarlyError(lacks[0] if lacks else "Its cause has passed.")


def _require_training_rows(snapshot: Snapshot) -> None:
    labels = snapshot.dataset.labels[~snapshot.held_out]
    if len(labels) < max(_FEWEST_EXAMPLES, snapshot.spec.folds):
        raise TooEarlyError("It needs more labelled cases to train on, before the latest window.")
    if labels.nunique() < 2:
        raise TooEarlyError("It needs labels of a second class, before the latest window.")

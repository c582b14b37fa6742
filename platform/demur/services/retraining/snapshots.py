"""Taking an event's snapshot of the labelled cases, or saying why it must wait."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sqlalchemy import ColumnElement, func, select, tuple_

from demur.dataset import Dataset
from demur.experiment.snapshot import (
    STRATUM,
    Origin,
    Snapshot,
    SnapshotData,
    WindowCoverage,
    assemble,
    coverage_weights,
    repeats,
)
from demur.files.logged import read_inputs
from demur.files.wording import listed
from demur.services.datasets import load_dataset
from demur.services.retraining.ledger import previous_event
from demur.services.retraining.situation import Situation
from demur.services.serving.deployments import count_labelled
from demur.specs.experiment import ExperimentSpec
from demur.specs.retraining import PolicySpec
from demur.store.tables.datasets import DatasetRow
from demur.store.tables.deployments import CASE_TIME, OutcomeRow, PredictionRow
from demur.store.tables.retraining import CauseRow
from demur.store.tables.runs import ExperimentRow

_FEWEST_EXAMPLES = 10


class TooEarlyError(Exception):
    """There is not enough labelled data yet. The message says what is lacking."""


@dataclass(frozen=True)
class Taken:
    snapshot: Snapshot
    data: SnapshotData
    labelled: int


def take_snapshot(now: Situation, policy: PolicySpec, causes: Sequence[CauseRow]) -> Taken:
    """Seal the latest of the cases that the live version answered, and train on all before them.

    The live model existed before those cases did, whoever deployed it, so it cannot have trained
    on them. Only cases of the present upstream version count.
    """
    labelled = count_labelled(now.session, now.deployment.id)
    cases = _labelled_cases(now, policy.max_rows)
    own = (cases["version"] == now.deployment.version).to_numpy(bool)
    _require_labels(now, int(own.sum()), policy)
    origin = _origin(now)
    inputs = _inputs(now, origin, cases.pop("inputs").tolist())
    shared = [c.name for c in origin.inputs if c.name in inputs.frame]
    repeated = repeats(origin.dataset, inputs.frame, shared) if shared else np.zeros_like(own)
    fresh = np.flatnonzero(own & ~repeated)
    _require_labels(now, len(fresh), policy, int((own & repeated).sum()))

    start = fresh[-round(policy.window_share * len(fresh))]
    cases["sealed"] = np.arange(len(cases)) >= start
    before, window = cases.iloc[:start], cases.iloc[start:][own[start:]]
    answered = _answered(now, window.iloc[0], window.iloc[-1])
    cases.loc[window.index, "weight"] = coverage_weights(window, answered)
    if start:
        earlier = _answered(now, before.iloc[0], before.iloc[-1])
        cases.loc[before.index, "weight"] = coverage_weights(before, earlier)

    used = cases["weight"].notna().to_numpy() & ~repeated
    same_upstream = now.upstream == now.origin_upstream
    snapshot = assemble(
        origin,
        cases[used].reset_index(drop=True),
        Dataset(inputs.frame[used].reset_index(drop=True), inputs.columns),
        max(policy.max_rows - int(used.sum()), 0) if same_upstream else 0,
    )
    _require_news(now, snapshot, causes, labelled)

    def coverage(rejected: bool) -> WindowCoverage:
        found = int((window["rejected"][~repeated[window.index]] == rejected).sum())
        every = answered.get((now.deployment.version, rejected), 0)
        return WindowCoverage(cases=every, labelled=found)

    sealed = int(snapshot.sealed.sum())
    data = SnapshotData(
        original_rows=len(snapshot.dataset) - int(used.sum()),
        training_cases=int(used.sum()) - sealed,
        sealed_cases=sealed,
        repeats=int(repeated.sum()),
        sealed_from=window["time"].iloc[0].to_pydatetime(),
        sealed_until=window["time"].iloc[-1].to_pydatetime(),
        accepted=coverage(rejected=False),
        rejected=coverage(rejected=True),
        upstream_version=now.upstream,
        stale=now.profile_revised or now.upstream != now.fitted_upstream,
    )
    return Taken(snapshot, data, labelled)


def _of_present_upstream(now: Situation) -> list[ColumnElement[bool]]:
    return [
        PredictionRow.deployment_id == now.deployment.id,
        PredictionRow.upstream_version.is_not_distinct_from(now.upstream),
    ]


def _labelled_cases(now: Situation, most: int) -> pd.DataFrame:
    """The latest cases that have a label, oldest first."""
    row = PredictionRow
    query = (
        select(row.id, CASE_TIME.label("time"), row.case_id, row.version, row.rejected, row.stream)
        .add_columns(row.inputs, OutcomeRow.label)
        .join_from(row, OutcomeRow, OutcomeRow.prediction_id == row.id)
        .where(*_of_present_upstream(now))
    )
    found = now.session.execute(query.order_by(CASE_TIME.desc(), row.id.desc()).limit(most))
    cases = pd.DataFrame(found.all()[::-1], columns=list(found.keys()))
    return cases.astype({"case_id": "str", "stream": "str", "label": "str"})


def _answered(now: Situation, first: pd.Series, last: pd.Series) -> "pd.Series[int]":
    """How many cases, labelled or not, each version and verdict has from one case to another."""
    place = tuple_(CASE_TIME, PredictionRow.id)
    since, until = ((case["time"].to_pydatetime(), int(case["id"])) for case in (first, last))
    stratum = (PredictionRow.version, PredictionRow.rejected)
    query = select(*stratum, func.count()).where(place >= since, place <= until)
    counts = now.session.execute(query.where(*_of_present_upstream(now)).group_by(*stratum))
    return pd.DataFrame(counts.all(), columns=[*STRATUM, "cases"]).set_index(STRATUM)["cases"]


def _origin(now: Situation) -> Origin:
    """With the spec as it was submitted, so that what was left automatic is chosen afresh."""
    experiment = now.session.get_one(ExperimentRow, now.origin.experiment_id)
    stored = now.session.get_one(DatasetRow, experiment.dataset_id)
    return Origin(load_dataset(now.session, stored), ExperimentSpec.model_validate(experiment.spec))


def _inputs(now: Situation, origin: Origin, logged: list[dict[str, object]]) -> Dataset:
    original = {column.name: column for column in origin.inputs}
    columns = [original.get(column.name, column) for column in now.inputs]
    if not columns:
        raise TooEarlyError("It needs cases with values: the latest ones are all empty.")
    return read_inputs(logged, columns, now.settings)


def _require_labels(now: Situation, found: int, policy: PolicySpec, repeated: int = 0) -> None:
    if found < policy.min_labels:
        upstream = " with the present upstream version" if now.upstream else ""
        aside = f" Another {repeated:,} repeat earlier rows, so do not count." if repeated else ""
        raise TooEarlyError(
            f"It needs labels for {policy.min_labels:,} cases that version "
            f"{now.deployment.version} answered{upstream}, and has {found:,}.{aside}"
        )


def _require_news(
    now: Situation, snapshot: Snapshot, causes: Sequence[CauseRow], labelled: int
) -> None:
    """Wait while a run could answer none of the causes, since each fires only once."""
    dataset, training = snapshot.dataset, ~snapshot.sealed
    last = previous_event(now.session, now.deployment.id)

    def lack(cause: CauseRow) -> str | None:
        if cause.kind == "schedule" and last and last.run_id and last.labelled == labelled:
            return "It needs new labels: none has come since the last snapshot."
        if not cause.subjects:
            return None
        if cause.kind == "new class":
            found = int(dataset.labels[training].isin(cause.subjects).sum())
        else:
            found = int(dataset.frame[training].reindex(columns=cause.subjects).count().min())
        if found >= _FEWEST_EXAMPLES:
            return None
        return (
            f"It needs {_FEWEST_EXAMPLES} labelled examples of {listed(cause.subjects)} to train "
            f"on, before the latest window, and has {found}."
        )

    lacks = [lack(cause) for cause in causes]
    if all(lacks):
        raise TooEarlyError(lacks[0])
    if training.sum() < max(_FEWEST_EXAMPLES, snapshot.spec.folds):
        raise TooEarlyError("It needs more labelled cases to train on, before the latest window.")
    if dataset.labels[training].nunique() < 2:
        raise TooEarlyError("It needs labels of a second class, before the latest window.")

"""A deployment's labelled cases, joined to the data of its first run as one dataset."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field

from demur.copied_rows import MOSTLY_DISTINCT
from demur.dataset import OUTPUT_KINDS, Column, Dataset
from demur.experiment.challenge import GateDecision
from demur.experiment.columns import feature_names, row_moments, row_weights
from demur.experiment.report import Part
from demur.experiment.resolve import resolve
from demur.experiment.spec import ExperimentSpec
from demur.method.arrays import Flags
from demur.outputs.shape import Outputs
from demur.values import Spellings, as_text

# Labels are too sparse if this share of the accepted, or rejected, cases lie in one gap.
_WIDEST_GAP = 1 / 3


class WindowLabels(Part):
    """The window's accepted or rejected cases, and how many of them have a label."""

    cases: int
    labelled: int
    widest_gap: int = 0
    """The most of those cases that no label can stand for, as in one stretch of the gate's score
    without a label."""

    @classmethod
    def of(cls, cases: pd.DataFrame, answered: pd.DataFrame, gaps: tuple[int, int]) -> list[Self]:
        """Those of the accepted cases, and of the rejected."""
        return [
            cls(
                cases=answered["cases"][answered["rejected"] == rejected].sum(),
                labelled=(cases["rejected"] == rejected).sum(),
                widest_gap=gaps[rejected],
            )
            for rejected in (False, True)
        ]

    @property
    def covered(self) -> bool:
        gap = self.widest_gap if self.labelled else self.cases
        return gap <= _WIDEST_GAP * self.cases


class SnapshotData(Part):
    """What went into a snapshot. Each labelled case is in one of the counts of cases."""

    original_rows: int
    training_cases: int
    sealed_cases: int
    repeats: int
    """Labelled cases that were left out, since a model may have trained on the same values."""
    concurrent: int = 0
    """Cases left out since an earlier version answered them, at a time inside the window."""
    not_spot_checks: int = 0
    """Accepted cases left out of the window since people chose them, and may have done so for
    being wrong, while spot checks were there to stand for all."""
    other_upstream: int = 0
    """Cases left out since they name another upstream version."""
    over_limit: int = 0
    """Cases left out since they are older than the policy's `max_rows` latest."""
    erased: int = 0
    """Cases left out since inputs were not kept, have expired or were erased."""
    unjudged: int = 0
    """Cases left out since no worker had processed their labels yet."""
    original_left_out: int = 0
    """Original rows that are past `max_rows`, or come from another upstream version."""
    unlearned: list[str] = Field(default=[])
    """New classes and columns of which there were too few examples to learn from."""
    sealed_from: datetime
    sealed_until: datetime
    accepted: WindowLabels
    rejected: WindowLabels
    upstream_version: str | None
    stale: bool
    """Whether the live gate was fitted to another upstream version or other utilities."""

    @property
    def unlabelled(self) -> GateDecision | None:
        """The decision, if any, whose cases in the window have too few labels."""
        return uncovered(self.accepted, self.rejected)


def uncovered(accepted: WindowLabels, rejected: WindowLabels) -> GateDecision | None:
    if not accepted.covered:
        return "accepted"
    return None if rejected.covered else "rejected"


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A dataset for retraining. Its held-out rows come last, in order of time."""

    dataset: Dataset
    spec: ExperimentSpec
    held_out: Flags


@dataclass(frozen=True, eq=False)
class Origin:
    """The data and the spec of the run that a person deployed, which retraining builds on."""

    dataset: Dataset
    spec: ExperimentSpec

    @property
    def resolved(self) -> ExperimentSpec:
        return resolve(self.dataset, self.spec)

    @property
    def outputs(self) -> Outputs | None:
        given = self.dataset.outputs
        return given.without_answers() if given and not self.spec.own_answers else given

    @property
    def inputs(self) -> list[Column]:
        outputs = self.outputs.columns if self.outputs else ()
        names = {*feature_names(self.dataset, self.resolved), *outputs}
        return [column for column in self.dataset.columns if column.name in names]

    def group_columns(self, features: Sequence[Column]) -> list[Column]:
        """The columns to report by, but for any that are among these features."""
        taken = {column.name for column in features}
        return [Column(name, "ignored") for name in self.resolved.by if name not in taken]


def spelt_as_origin(origin: Dataset, inputs: Dataset) -> Dataset:
    """Logged cases, with each category spelt as the original rows spell it."""
    spelt, known = {}, origin.names("categorical", "predicted")
    for name in inputs.names("categorical", "predicted"):
        categories = origin.frame[name].dropna().unique() if name in known else ()
        spelt[name] = Spellings(categories).respell(inputs.frame[name])
    return replace(inputs, frame=inputs.frame.assign(**spelt))


def repeats(origin: Dataset, cases: pd.DataFrame, names: Sequence[str]) -> Flags:
    """The cases whose values in these columns are those of an original row or an earlier case.

    A model may have trained on such a case under another id. Where the original rows often
    repeat each other by chance, as in a few categorical columns, equal values mean nothing.
    """
    rows = pd.concat([origin.frame[list(names)], cases[list(names)]])
    repeated = rows.round(9).duplicated().to_numpy()
    are_common = len(origin) and 1 - repeated[: len(origin)].mean() < MOSTLY_DISTINCT
    if are_common and not origin.has_copies:
        return np.zeros(len(cases), dtype=bool)
    return repeated[len(origin) :]


def case_column(snapshot: Dataset) -> str:
    """Where `assemble` put each case's id. The column is empty for the original rows."""
    return snapshot.columns[-2].name


def assemble(
    origin: Origin,
    cases: pd.DataFrame,
    inputs: Dataset,
    most_original_rows: int,
    upstream_version: str | None = None,
) -> Snapshot:
    """Put the latest original rows in front of the cases, in the columns of `inputs`.

    `cases` gives each row of `inputs` its `case_id`, `label`, `weight`, `stream` and `held_out`.
    """
    spec, base = origin.resolved, origin.dataset
    order = np.argsort(row_moments(base, spec), kind="stable")
    kept = order[max(len(order) - most_original_rows, 0) :]
    weights = row_weights(base, spec)
    taken = [column.name for column in (*base.columns, *inputs.columns)]
    case, weight = _unused("case", taken), _unused("weight", taken)

    old = base.frame.iloc[kept].assign(**{weight: 1.0 if weights is None else weights[kept]})
    classes = Spellings([*base.labels.unique(), *(base.outputs.classes if base.outputs else ())])
    new = inputs.frame.assign(
        **{
            base.label: classes.respell(cases["label"]),
            case: cases["case_id"],
            weight: cases["weight"],
        }
    )
    for name in inputs.names("ignored"):
        old[name] = old[name].map(as_text, na_action="ignore").astype("str")
    named = dict.fromkeys([spec.stream_column, spec.group_column])
    grouping = [name for name in named if name and name not in spec.by]
    for name in grouping:
        # A case that names no stream is a group of its own.
        old[name] = old[name].map(as_text).astype("str")
        new[name] = cases["stream"].fillna(cases["case_id"])
    for name in set(spec.by).intersection(named):
        new[name] = new[name].fillna(cases["stream"]).fillna(cases["case_id"])

    outputs = origin.outputs if spec.classifier == "probabilities" else None
    columns = [
        *(column for column in inputs.columns if outputs or column.kind not in OUTPUT_KINDS),
        Column(base.label, "label"),
        *(Column(name, "ignored") for name in (*grouping, case, weight)),
    ]
    shared = [column.name for column in columns if column.name in old]
    frame = pd.concat([old[shared], new], ignore_index=True)[[column.name for column in columns]]
    columns = [replace(c, missing=int(frame[c.name].isna().sum())) for c in columns]
    changes = {
        "protocol": "held-out",
        "split": spec.split_kind if spec.time_column else origin.spec.split,
        "withhold": (),
        "time_column": None,
        "weight_column": weight,
        "group_column": spec.group_column,
        "stream_column": spec.stream_column,
        "by": spec.by,
        "upstream_version": upstream_version,
    }
    return Snapshot(
        Dataset(frame, tuple(columns), outputs),
        ExperimentSpec.parse(origin.spec.model_dump() | changes),
        np.concatenate([np.zeros(len(kept), dtype=bool), cases["held_out"].to_numpy(bool)]),
    )


def _unused(name: str, taken: Collection[str]) -> str:
    while name in {other.casefold() for other in taken}:
        name += "_"
    return name

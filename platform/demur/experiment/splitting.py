"""The split that a spec asks for."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from demur.dataset import Dataset
from demur.errors import InputError
from demur.experiment.columns import row_codes, row_moments, row_weights
from demur.experiment.resolve import resolve
from demur.experiment.spec import ExperimentSpec
from demur.method.splits import Role, Rows, Split, cut, draw, stratified_folds


def minding_copies(dataset: Dataset, spec: ExperimentSpec) -> ExperimentSpec:
    """The spec for a new experiment, whose split by default keeps any copied rows together."""
    if (spec.split, spec.split_kind) == ("auto", "stratified") and dataset.has_copies:
        return spec.model_copy(update={"split": "copies"})
    return spec


def make_split(
    dataset: Dataset, spec: ExperimentSpec, *, held_out: NDArray[np.bool_] | None = None
) -> Split:
    """Give each row its role and fold. The caller may choose the `held_out` rows.

    Once the held-out rows are known, nothing else in the split depends on their labels.
    """
    spec = resolve(dataset, spec)
    divider = _Divider.of(dataset, spec)
    weights = row_weights(dataset, spec)
    rows = np.arange(len(dataset)) if weights is None else np.flatnonzero(weights)
    withheld = dataset.labels.isin(spec.withhold).to_numpy()
    roles = np.full(len(dataset), Role.UNUSED, dtype=np.int8)
    folds = np.full(len(dataset), -1, dtype=np.int8)

    if spec.protocol == "nested":
        if held_out is not None:
            raise InputError("The nested protocol scores every row, so none can be held out.")
        roles[rows] = np.where(withheld[rows], Role.HELD_OUT, Role.TRAINING)
        folds[rows] = divider.folds(rows, spec.folds)
    else:
        count = max(1, round(spec.held_out_share * len(rows)))
        held = divider.take(rows, count) if held_out is None else held_out[rows]
        roles[rows[held]] = Role.HELD_OUT
        rows = rows[~held & ~withheld[rows]]
        if spec.protocol == "paper":
            test = divider.take(rows, count)
            roles[rows[test]] = Role.TEST
            rows = rows[~test]
        roles[rows] = Role.TRAINING
        folds[rows] = divider.folds(rows, spec.folds)

    split = Split(roles, folds)
    for outer_fold in outer_folds(split, spec):
        _check_sides(dataset, outer_fold, spec)
    return split


def outer_folds(split: Split, spec: ExperimentSpec) -> list[Split]:
    """The splits whose held-out rows are scored: one for each outer fold, or the split itself."""
    if spec.protocol == "nested":
        return [split.outer_fold(fold) for fold in range(spec.folds)]
    return [split]


@dataclass(frozen=True)
class _Divider:
    """Divides whole units of rows: at random within each class, or else in their numbers' order."""

    labels: pd.Series
    units: NDArray[np.intp]
    noun: str
    rng: np.random.Generator
    in_order: bool = False

    @classmethod
    def of(cls, dataset: Dataset, spec: ExperimentSpec) -> "_Divider":
        labels, rng = dataset.labels, np.random.default_rng(spec.seed)
        if spec.split == "group":
            groups = row_codes(dataset, spec.group_column)
            shuffled = rng.permutation(groups.max() + 1)[groups]
            return cls(labels, shuffled, "groups", rng, in_order=True)
        if spec.split == "time":
            return cls(labels, row_moments(dataset, spec), "distinct times", rng, in_order=True)
        if spec.split == "copies":
            return cls(labels, dataset.copies, "distinct rows", rng)
        return cls(labels, np.arange(len(dataset)), "rows", rng)

    def take(self, rows: Rows, count: int) -> NDArray[np.bool_]:
        """About `count` of these rows; in time, the latest."""
        firsts, places = self._units_of(rows, at_least=2)
        share = count / len(rows)
        if self.in_order:
            return np.equal(cut(places, np.array([1 - share, share])), 1)
        drawn = min(max(1, round(share * len(firsts))), len(firsts) - 1)
        return draw(self._strata(firsts), drawn, self.rng)[places]

    def folds(self, rows: Rows, count: int) -> NDArray[np.int8]:
        """A fold for each of these rows; in time, each fold is one unbroken stretch."""
        firsts, places = self._units_of(rows, at_least=count)
        if self.in_order:
            return cut(places, np.full(count, 1 / count))
        return stratified_folds(self._strata(firsts), count, self.rng).astype(np.int8)[places]

    def _strata(self, rows: Rows) -> NDArray[np.intp]:
        return pd.factorize(self.labels.iloc[rows], sort=True)[0]

    def _units_of(self, rows: Rows, at_least: int) -> tuple[Rows, NDArray[np.intp]]:
        """The first of these rows in each unit, and the place of each row's unit among those."""
        _, firsts, places = np.unique(self.units[rows], return_index=True, return_inverse=True)
        if len(firsts) < at_least:
            raise InputError(
                f"Too few {self.noun} are left to divide: {len(firsts)}, where {at_least} are "
                "needed. Add data, hold out less, or use fewer folds."
            )
        return rows[firsts], places


def _check_sides(dataset: Dataset, split: Split, spec: ExperimentSpec) -> None:
    if not split.rows(Role.HELD_OUT).size:
        raise InputError("No row is held out, so nothing could be scored.")
    classes = dataset.labels.iloc[split.rows(Role.TRAINING)].unique()
    if len(classes) < 2 and spec.classifier != "probabilities":
        raise InputError(
            f"All the training rows are of the class {classes[0]!r}, and a classifier needs two "
            "classes. Withhold fewer classes, or split another way."
        )

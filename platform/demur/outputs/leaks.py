"""Columns that give the outcome away, since they were made from the label."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from demur.outputs import names
from demur.outputs.shape import Floats, Integers, Scored
from demur.outputs.survey import Survey

Flags = NDArray[np.bool_]

_FEWEST = 8
"""With fewer rows on either side, a column may tell them apart by chance."""

_NEARLY_NONE = 0.05
_IN_STEP = 0.99
"""A rank correlation that only a function of the true class's probability reaches."""


def find_leaks(features: pd.DataFrame, truth: Integers, scored: Scored | None) -> dict[str, str]:
    """Those of the features that leak, each with what it tells.

    Without a model's outputs only a copy of the label counts, since an honest feature may well
    tell a class.
    """
    survey = Survey(features.columns, features.__getitem__, len(features))
    truth = truth[survey.rows]
    outcome = None if scored is None else _Outcome(truth, scored.take(survey.rows))
    found = {}
    for name in survey.names:
        numbers = survey.numbers(name)
        codes = pd.factorize(survey.cells(name), use_na_sentinel=False)[0]
        follows = codes.max() <= truth.max() and _misses(truth, codes) == 0
        follows = follows and _misses(np.zeros_like(codes), codes) >= _FEWEST
        if follows and (outcome or _misses(codes, truth) == 0):
            found[name] = "follows from the label"
        elif outcome and outcome.label_is_told_by(codes):
            found[name] = "tells the label"
        elif outcome and (
            outcome.is_told_by(
                survey.cells(name).isna().to_numpy().astype(np.int64), None, named=False
            )
            or outcome.is_told_by(codes, numbers, named=names.says_outcome(str(name)))
        ):
            found[name] = "tells whether the model is right"
    return found


@dataclass
class _Outcome:
    truth: Integers
    scored: Scored

    @cached_property
    def answers(self) -> Integers:
        return self.scored.chosen

    @cached_property
    def wrong(self) -> Flags:
        return np.asarray(self.answers != self.truth)

    @cached_property
    def left_by_scores(self) -> int:
        """The rows whose outcome the model's own confidence does not tell."""
        return self._misses_of_a_cut(self._probability_of(self.answers))

    def label_is_told_by(self, codes: Integers) -> bool:
        """Whether rows with the same value always have the same label, as under a file's path."""
        groups = len(np.unique(codes))
        if len(np.unique(codes * (self.truth.max() + 1) + self.truth)) > groups:
            return False
        # Copies of one row agree whatever the column is, so only rows with other scores count.
        repeats = len(np.unique(np.c_[codes, self.scored.probabilities], axis=0)) - groups
        return bool(repeats * self.wrong.mean() >= 2 * _FEWEST)

    def is_told_by(self, codes: Integers, numbers: Floats | None, *, named: bool) -> bool:
        wrong, rarer = self.wrong.astype(np.int64), min(self.wrong.sum(), (~self.wrong).sum())
        exact = codes.max() == 1 and np.ptp(codes ^ wrong) == 0
        if exact and rarer >= (1 if named else 3):
            return True
        if self.left_by_scores < (_FEWEST // 2 if named else _FEWEST):
            return False
        allowed = self.left_by_scores * (0.5 if named else _NEARLY_NONE)
        groups = (codes, codes * (self.answers.max() + 1) + self.answers)
        if min(_misses(group, wrong) for group in groups) <= allowed:
            return True
        if numbers is None:
            return False
        if len(known := np.flatnonzero(~np.isnan(numbers))) < len(numbers):
            rest = _Outcome(self.truth[known], self.scored.take(known))
            return rest.is_told_by(codes[known], numbers[known], named=named)
        return self._misses_of_a_cut(numbers) <= allowed or self._is_loss(numbers)

    def _probability_of(self, classes: Integers) -> Floats:
        probabilities = self.scored.probabilities
        known = classes < probabilities.shape[1]
        return np.asarray(probabilities[np.arange(len(classes)), classes * known] * known)

    def _misses_of_a_cut(self, numbers: Floats) -> int:
        """The outcomes that the best cut gets wrong, with a cut of its own for each answer."""
        order = np.lexsort((numbers, self.answers))
        starts = np.flatnonzero(np.diff(self.answers[order])) + 1
        misses = 0
        for rows in np.split(order, starts):
            wrong, cuts = self.wrong[rows], np.append(np.diff(numbers[rows]) > 0, True)
            below = (wrong.sum() + np.cumsum(np.where(wrong, -1, 1)))[cuts]
            misses += min(below.min(), len(rows) - below.max())
        return misses

    def _is_loss(self, numbers: Floats) -> bool:
        """Whether the column rises or falls with the true class's probability, right or wrong."""
        table = pd.DataFrame({"own": numbers, "true": self._probability_of(self.truth)})
        ties = table.groupby(self.wrong).corr("spearman")["own"].xs("true", level=1)
        return bool(abs(ties.sum()) / 2 > _IN_STEP)


def _misses(groups: Integers, target: Integers) -> int:
    """The rows whose target is not their group's commonest. A lone row shows nothing, so counts."""
    pairs, counts = np.unique(groups * (target.max() + 1) + target, return_counts=True)
    group = np.unique(pairs // (target.max() + 1), return_inverse=True)[1]
    commonest = np.zeros(group.max() + 1, np.int64)
    np.maximum.at(commonest, group, counts)
    return len(groups) - int(commonest[np.bincount(group, counts) > 1].sum())

"""Weighting labelled cases to stand for all cases, since reviewers choose which to label.

A spot check stands for 1 / chance accepted cases. Where spot checks have not come back, and for
rejected cases, reviewers tend to take the most doubtful first. So a labelled case there stands only
for those of its version and decision that the gate scored much as it did.

`labelled` has a row for each case, which says if it is `wrong`. `answered` counts all cases,
labelled or not, in its column `cases`. Both have the columns `version`, `rejected`, `score`,
`spot_chance` and `spot_check`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from demur.method.arrays import Floats, Integers
from demur.method.spot_checks import basis_of, spot_mean
from demur.method.tallies import TALLY, Basis, Tallies

_MOST_BANDS = 20
_LABELS_A_BAND = 5
_NEARLY_ALL = 0.85
"""With this share labelled, a choice by outcome can bias little, and all labels say far more."""


@dataclass(frozen=True, eq=False)
class Window:
    """Cases to compare two models on. A weight of 0 marks one that could bias the comparison."""

    weights: Floats
    widest_gaps: tuple[int, int]
    """The most accepted, and the most rejected, cases that no label can stand for."""

    @classmethod
    def of(cls, labelled: pd.DataFrame, answered: pd.DataFrame) -> Self:
        """Of one version's cases."""
        weights, gaps = np.zeros(len(labelled)), [0, 0]
        for rows, every, basis in _strata(labelled, answered):
            own, rejected = labelled.iloc[rows], bool(every["rejected"].iloc[0])
            if basis == Basis.SPOT_CHECKS:
                stands_for = (own["spot_check"] / own["spot_chance"]).to_numpy(np.float64)
                weights[rows] = _to_totals(stands_for, own, every)
            elif basis == Basis.COMPLAINTS or not len(own):
                weights[rows], gaps[rejected] = 1, gaps[rejected] + every["cases"].sum() - len(own)
            else:
                weights[rows] = _within_bands(own["score"].to_numpy(np.float64), every)
                gaps[rejected] += _widest_gap(own, every)
        return cls(weights, (int(gaps[0]), int(gaps[1])))


def label_weights(labelled: pd.DataFrame, answered: pd.DataFrame) -> Floats:
    """How many cases each labelled one stands for in training, where every label is of use.

    Spot checks say how many accepted answers were wrong, and all wrong ones share that weight.
    """
    weights = np.ones(len(labelled))
    for rows, every, basis in _strata(labelled, answered):
        own = labelled.iloc[rows]
        if basis == Basis.SPOT_CHECKS:
            stands_for = 1 / own["spot_chance"].to_numpy(np.float64)
            weights[rows] = _to_totals(stands_for, own, every).clip(1)
        elif basis == Basis.OTHER_LABELS and len(own):
            weights[rows] = _within_bands(own["score"].to_numpy(np.float64), every)
    return weights


def _strata(
    labelled: pd.DataFrame, answered: pd.DataFrame
) -> Iterator[tuple[Integers, pd.DataFrame, Basis]]:
    """The labelled rows and all cases of each version and decision, and which labels count.

    Cases that had no chance of a spot check make a stratum of their own.
    """
    own, every = (
        table.groupby(["version", "rejected", table["spot_chance"] > 0])
        for table in (labelled, answered.sort_values("score"))
    )
    for stratum, cases in every:
        rows = np.asarray(own.indices.get(stratum, []), np.int64)
        plain = stratum[1] or len(rows) >= _NEARLY_ALL * cases["cases"].sum()
        basis = Basis.OTHER_LABELS if plain else basis_of(_tallies(labelled.iloc[rows], cases))
        yield rows, cases, basis


def _tallies(labelled: pd.DataFrame, answered: pd.DataFrame) -> Tallies:
    """Of accepted cases, whose `gain` counts the wrong answers."""
    keys = ["spot_chance", "spot_check"]
    cases = answered.groupby(keys)["cases"].sum()
    found = labelled.groupby(keys)["wrong"].agg(["size", "sum"]).reindex(cases.index, fill_value=0)
    tallies = np.zeros(len(cases), TALLY)
    tallies["predictions"], tallies["tp"] = cases, found["size"] - found["sum"]
    tallies["fp"] = tallies["gain"] = tallies["gain_squared"] = found["sum"]
    for name in keys:
        tallies[name] = cases.index.get_level_values(name)
    return tallies


def _to_totals(weights: Floats, labelled: pd.DataFrame, answered: pd.DataFrame) -> Floats:
    """Scale the right and the wrong answers' weights to the totals that the spot checks give."""
    wrong, cases = labelled["wrong"].to_numpy(np.intp), answered["cases"].sum()
    held = np.bincount(wrong, weights, 2)
    found = spot_mean(_tallies(labelled, answered), "gain")
    error = np.clip(found.mean, 0, 1) if found and held.all() else held[1] / held.sum()
    return np.asarray(weights * (cases * np.array([1 - error, error]) / held.clip(1e-12))[wrong])


def _widest_gap(labelled: pd.DataFrame, answered: pd.DataFrame) -> int:
    """The most cases of one stratum that lie in a stretch of scores without any label."""
    known = np.unique(labelled["score"])
    others = answered[~answered["score"].isin(known)]
    gaps = np.searchsorted(known, others["score"])
    return int(np.bincount(gaps, others["cases"], minlength=1).max())


def _within_bands(scores: Floats, answered: pd.DataFrame) -> Floats:
    """Bands hold equal shares of all cases. One that has no label joins the nearest that has."""
    counts = answered["cases"].to_numpy(np.float64)
    bands = min(max(len(scores) // _LABELS_A_BAND, 1), _MOST_BANDS)
    band = ((counts.cumsum() - counts / 2) / counts.sum() * bands).astype(np.intp)
    own = band[np.searchsorted(answered["score"], scores)]
    held, place, labels = np.unique(own, return_inverse=True, return_counts=True)
    nearest = np.abs(band[:, None] - held).argmin(axis=1)
    weights: Floats = (np.bincount(nearest, counts) / labels)[place]
    return weights

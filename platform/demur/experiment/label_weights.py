"""Weighting labelled cases to stand for all cases, since reviewers choose which to label.

Reviewers tend to take the most doubtful cases first. So a labelled case stands only for those of
its version and decision that the gate scored much as it did.

`labelled` has a row for each case, and `answered` counts all cases, labelled or not, in its column
`cases`. Both have the columns `version`, `rejected` and `score`.
"""

import numpy as np
import pandas as pd

from demur.method.arrays import Floats

_STRATUM = ["version", "rejected"]
_MOST_BANDS = 20
_LABELS_A_BAND = 5


def label_weights(labelled: pd.DataFrame, answered: pd.DataFrame) -> Floats:
    """How many cases each labelled one stands for. The weights add up to the cases answered."""
    weights = np.empty(len(labelled))
    strata = answered.sort_values("score").groupby(_STRATUM)
    for stratum, rows in labelled.groupby(_STRATUM).indices.items():
        scores = labelled["score"].to_numpy(np.float64)[rows]
        weights[rows] = _within_bands(scores, strata.get_group(stratum))
    return weights


def widest_gap(labelled: pd.DataFrame, answered: pd.DataFrame) -> int:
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

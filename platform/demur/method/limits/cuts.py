"""Cuts on a gate's scores. A cut rejects the cases whose scores are above it."""

import math

import numpy as np

from demur.method.arrays import Flags, Floats

NONE_REJECTED = 1e6
NONE_ACCEPTED = -1e6
"""Cuts beyond any score. They are finite, so that the scores less the cut still rank the cases."""


_ROUNDING = 1e-11


def cut_after(scores: Floats, last: float) -> float:
    """A cut that accepts `last`, and lies midway between it and the next higher score, if any."""
    following = np.compress(scores > last, scores).min(initial=np.inf)
    if following == np.inf:
        return float(last + _ROUNDING)
    middle = last / 2 + following / 2
    return float(middle if middle < following else last)


def cut_for_share(scores: Floats, weights: Floats, share: float) -> float:
    """The strictest cut at which a new case's chance of rejection is at most `share`.

    As in conformal prediction, the new case counts as one more row, and as rejected.
    """
    if share >= 1:
        return NONE_ACCEPTED
    total, counted = weights.sum(), int(np.count_nonzero(weights)) or 1
    accepted = (1 - share) * (1 + 1 / counted) - 1e-12
    if not total or accepted > 1:
        return NONE_REJECTED
    if np.ptp(weights):
        last = np.quantile(scores, max(accepted, 0), method="inverted_cdf", weights=weights)
    else:
        rank = max(math.ceil(accepted * len(scores)) - 1, 0)
        last = np.partition(scores, rank)[rank]
    # A rule that takes in the cut rounds its scores anew, which must not split a tie.
    return cut_after(scores, float(last) + _ROUNDING)


def share_rejected(scores: Floats, weights: Floats, cut: float) -> float:
    return float(weights @ (scores > cut) / weights.sum())


def share_of_best_gain(scores: Floats, gains: Floats, weights: Floats) -> float:
    """The share whose rejection, highest score first, gains most. `gains` are weighted."""
    order = np.argsort(-scores, kind="stable")
    count = int(np.append(0, gains[order].cumsum()).argmax())
    return float(weights[order[:count]].sum() / weights.sum())


def share_for_error(scores: Floats, wrong: Flags, weights: Floats, max_error: float) -> float:
    """The least share to reject for the error among the others of these rows to be within limit."""
    order = np.argsort(scores)
    accepted, errors = weights[order].cumsum(), (weights * wrong)[order].cumsum()
    return float(1 - accepted.max(where=errors <= max_error * accepted, initial=0) / accepted[-1])

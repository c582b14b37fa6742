"""Noticing that a share has risen, by a test that may be read as often as one likes.

It is Page's CUSUM of log-likelihood ratios, run for a small, a medium and a large rise at once. The
sum never falls below 0, so a long calm earns no credit against a later rise.
"""

from typing import NamedTuple

import numpy as np

from demur.method.arrays import Flags, Floats

SHARE_THRESHOLD = 16.0
"""A threshold for a test that reads every case. A false rise takes millions, on average."""

_ODDS_RATIOS = np.array([[1.6], [3.5], [10.0]])
FEWEST_TO_RECOVER = 100


class Rise(NamedTuple):
    """Positions in the sequence: where the rise probably began, and where it became clear."""

    start: int
    raised: int


def standing_rise(flags: Flags, rate: float | Floats, threshold: float) -> Rise | None:
    """The rise above `rate` that the sequence has not recovered from, if there is one.

    A rise has passed once as many later observations as it took to notice are within the rate.
    """
    rates, start = np.broadcast_to(rate, len(flags)), 0
    excess = np.append(0, np.cumsum(flags - rates))
    while found := first_rise(flags[start:], rates[start:], threshold):
        rise = Rise(start + found.start, start + found.raised)
        span = max(rise.raised - rise.start + 1, FEWEST_TO_RECOVER)
        later = excess[rise.raised + 1 :]
        within = later[span:] - later[:-span] <= 1e-9
        if not within.any():
            return rise
        start = rise.raised + 1 + int(within.argmax()) + span
    return None


def first_rise(flags: Flags, rate: float | Floats, threshold: float) -> Rise | None:
    """A false one comes at most once in e^`threshold` observations, for each size of rise."""
    ratios = flags * np.log(_ODDS_RATIOS) - np.log1p(np.clip(rate, 1e-6, 1) * (_ODDS_RATIOS - 1))
    sums = np.cumsum(np.pad(ratios, ((0, 0), (1, 0))), axis=1)
    evidence = sums - np.minimum.accumulate(sums, axis=1)
    crossed = (evidence >= threshold).any(axis=0)
    if not crossed.any():
        return None
    after = int(crossed.argmax())
    return Rise(int(sums[evidence[:, after].argmax(), :after].argmin()), after - 1)

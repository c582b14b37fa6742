"""95% intervals for a figure per case, and for the difference between two on the same rows."""

from math import isqrt, sqrt
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

from demur.method.arrays import Flags, Floats

Verdict = Literal["helps", "hurts", "unclear"]

TAILS = (0.025, 0.975)

NESTED_WIDENING = 1.25
"""Under the nested protocol each row also trains the gates that score the others, so outcomes are
not independent. Where a gate has little to learn, their mean spreads about this much more."""

_DRAWS = 10_000
_RESAMPLES = 2_000
_MOST_CLUSTERS = 500
_MOST_BLOCKS = 20
_VALUE_STEP = 1 / 256
# Half a case for each of the four outcomes. Two of them have one value: the accepted ones in net
# gain, and the rejected ones in delivered utility. A share has the two halves alone.
_PRIOR_CASES = np.array([1.0, 0.5, 0.5])


class Interval(NamedTuple):
    """A mean and its bounds, which are None if all rows belong to one cluster."""

    value: float
    low: float | None
    high: float | None

    @property
    def verdict(self) -> Verdict:
        if self.low is not None and self.low > 0:
            return "helps"
        return "hurts" if self.high is not None and self.high < 0 else "unclear"

    def widened(self, factor: float) -> "Interval":
        """The bounds, `factor` times as far from the mean, and within −1 to 1."""
        if factor == 1 or self.low is None or self.high is None:
            return self
        low, high = (self.value + (end - self.value) * factor for end in (self.low, self.high))
        return Interval(self.value, low, high).within(-1, 1)

    def within(self, least: float, most: float) -> "Interval":
        if self.low is None or self.high is None:
            return self
        return Interval(self.value, max(self.low, float(least)), min(self.high, float(most)))


ZERO = Interval(0.0, 0.0, 0.0)
"""A gain or a difference that is 0 on any rows, and so has no uncertainty."""


def gain_interval(
    earned: Floats,
    gains: Floats,
    *,
    weights: Floats | None = None,
    clusters: NDArray[np.intp] | None = None,
) -> Interval:
    """The net gain of rows that each `earned` their g if rejected, and 0 if accepted.

    `gains` is the profile's table of g. The prior's half case of each rejected outcome takes that
    outcome's mean g, so a refined profile has no more prior mass than a generic one.
    """
    return _interval(earned, np.array([0.0, *right_and_wrong(gains)]), weights, clusters)


def utility_interval(
    delivered: Floats,
    table: Floats,
    *,
    weights: Floats | None = None,
    clusters: NDArray[np.intp] | None = None,
) -> Interval:
    """The mean of what rows `delivered`, given the profile's `table` of such utilities."""
    accept, reject = table
    prior = np.array([reject.mean(), *right_and_wrong(accept)])
    return _interval(delivered, prior, weights, clusters)


def share_interval(
    flags: Flags, *, weights: Floats | None = None, clusters: NDArray[np.intp] | None = None
) -> Interval:
    """The share of rows that are flagged. For plain rows it is Jeffreys's interval."""
    return _interval(flags.astype(np.float64), np.array([0.0, 1.0]), weights, clusters)


def right_and_wrong(table: Floats) -> tuple[float, float]:
    """The means of a table by predicted and actual class: on its diagonal, and off it."""
    right = np.eye(len(table), dtype=bool)
    return float(table[right].mean()), float(table[~right].mean()) if len(table) > 1 else 0.0


def paired_interval(
    first: Floats,
    second: Floats,
    *,
    weights: Floats | None = None,
    clusters: NDArray[np.intp] | None = None,
) -> Interval:
    """The mean of `first` minus `second`: the gains or utilities of two rules on the same rows.

    The prior holds half a case of a large difference each way, so that a few rows on which one
    rule happens to win every time do not settle the matter.
    """
    large = min(float(np.ptp(np.concatenate([first, second]))), 1.0)
    return _interval(first - second, np.array([0.0, -large, large]), weights, clusters)


def time_blocks(moments: NDArray[np.intp]) -> NDArray[np.intp]:
    """Clusters for rows in time: a few long stretches, within which rows may depend freely."""
    blocks = int(np.clip(isqrt(len(moments)), 2, _MOST_BLOCKS))
    return np.searchsorted(np.sort(moments), moments) * blocks // len(moments)


def _interval(
    values: Floats, prior: Floats, weights: Floats | None, clusters: NDArray[np.intp] | None
) -> Interval:
    weights = np.ones(len(values)) if weights is None else weights
    counted = weights > 0
    values, weights = values[counted], weights[counted] / weights[counted].mean()
    mean = float(np.average(values, weights=weights))
    # A fixed stream: the same rows always give the same interval.
    rng = np.random.default_rng(0)
    bounds = [mean, *_dirichlet_bounds(values, prior, weights, rng)]
    if clusters is not None:
        if len(np.unique(clusters[counted])) < 2:
            return Interval(mean, None, None)
        # Dependence only ever widens: resampling knows nothing of outcomes that it has not seen.
        bounds.extend(_resampled_bounds(values, weights, clusters[counted], rng))
    return Interval(mean, float(min(bounds)), float(max(bounds)))


def _dirichlet_bounds(
    values: Floats, prior: Floats, weights: Floats, rng: np.random.Generator
) -> Floats:
    """Quantiles of the posterior mean, with one gamma variate for each distinct value.

    With equal weights the variate's shape is the value's count. With unequal ones it has the mean
    and variance of the rows' weighted exponential variates.
    """
    _, atom = np.unique(np.round(values / _VALUE_STEP), return_inverse=True)
    mass, squares = np.bincount(atom, weights), np.bincount(atom, weights**2)
    points = np.concatenate([np.bincount(atom, weights * values) / mass, prior])
    shapes = np.concatenate([mass**2 / squares, _PRIOR_CASES[-len(prior) :]])
    scales = np.concatenate([squares / mass, np.full(len(prior), squares.sum() / mass.sum())])
    draws = rng.standard_gamma(shapes, size=(_DRAWS, len(shapes))) * scales
    return np.quantile((draws * points).sum(axis=1) / draws.sum(axis=1), TAILS)


def _resampled_bounds(
    values: Floats, weights: Floats, clusters: NDArray[np.intp], rng: np.random.Generator
) -> Floats:
    """Percentiles over resampled clusters, widened as Student's t widens for a small sample."""
    # Unions of independent clusters are independent, so very many can be pooled into fewer.
    cluster = np.unique(clusters, return_inverse=True)[1] % _MOST_CLUSTERS
    totals, mass = np.bincount(cluster, weights * values), np.bincount(cluster, weights)
    count, mean = len(mass), totals.sum() / mass.sum()
    picks = rng.integers(count, size=(_RESAMPLES, count))
    bounds = np.quantile(totals[picks].sum(axis=1) / mass[picks].sum(axis=1), TAILS)
    widening = sqrt(count / (count - 1)) * stdtrit(count - 1, TAILS[1]) / ndtri(TAILS[1])
    widened: Floats = np.clip(mean + (bounds - mean) * widening, -1, 1)
    return widened

"""A cut whose accepted error is bounded with a stated confidence, by Learn then Test.

The method is that of Angelopoulos, Bates, Candès, Jordan and Lei (2021). It needs independent rows
that had no part in fitting or choosing the score. `risk` is 1 less the confidence.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr, bdtrc, betaincinv, ndtri

from demur.errors import InputError
from demur.method.arrays import Flags, Floats, Integers
from demur.method.limits.cuts import NONE_ACCEPTED, cut_after

RESERVED_FROM_GATE = 2 / 3
RESERVED_FROM_CLASSIFIER = 1 / 3
"""The shares of the rows that are reserved for the test, by what is fitted to the others."""

_MOST_RESERVED = 100_000
_ERRORS_AT_START = 10
_STEPS = 100
_POWER = 0.8


def fewest_rows(max_error: float, risk: float) -> int:
    """How many accepted rows it takes to pass the test, if none of them is wrong."""
    return math.ceil(math.log(risk) / math.log1p(-max_error))


def ample_rows(max_error: float, risk: float) -> int:
    """How many accepted rows give the test fair power."""
    return max(math.ceil(_ERRORS_AT_START / max_error), 2 * fewest_rows(max_error, risk))


def upper_bound(errors: int, accepted: int, risk: float) -> float | None:
    """Clopper and Pearson's bound on the share of errors, rounded up. None if all are wrong."""
    if errors >= accepted:
        return None
    return math.ceil(1000 * float(betaincinv(errors + 1, accepted - errors, 1 - risk))) / 1000


def reserve(rows: int, share: float, clusters: Integers | None, seed: int | None) -> Flags:
    """Mark about this share of the rows at random, keeping each cluster whole."""
    units = np.arange(rows) if clusters is None else np.unique(clusters, return_inverse=True)[1]
    count = int(units.max(initial=-1)) + 1
    ranks = np.random.default_rng(seed).permutation(count)
    return np.asarray(ranks[units] < min(math.ceil(share * count), _MOST_RESERVED))


def read_reserved(reserved: ArrayLike, rows: int) -> Flags:
    flags = np.asarray(reserved)
    if flags.dtype != bool or flags.shape != (rows,) or flags.all() or not flags.any():
        raise InputError(
            f"reserved must be True for some of the {rows} rows, and False for the rest."
        )
    return flags


def independent_rows(weights: Floats, clusters: Integers | None, seed: int) -> Integers:
    """Rows that are a plain random sample of the cases that all the rows stand for.

    A cluster is kept with a chance in proportion to its weight, and then gives one of its rows,
    again by weight. Without clusters, each row is one.
    """
    if clusters is None and (not len(weights) or np.ptp(weights) == 0):
        return np.flatnonzero(weights)
    rng, rows = np.random.default_rng(seed), np.flatnonzero(weights)
    rows = rows[np.argsort(rng.exponential(size=len(rows)) / weights[rows])]
    units = rows if clusters is None else clusters[rows]
    _, first, unit = np.unique(units, return_index=True, return_inverse=True)
    mass = np.bincount(unit, weights[rows])
    return np.asarray(rows[first[rng.random(len(mass)) * mass.max(initial=0) < mass]])


class ErrorTest:
    """Tests of the error among the rows whose scores are at most a cut."""

    def __init__(self, scores: Floats, wrong: Flags, max_error: float, risk: float) -> None:
        self._scores, self._of_wrong = np.sort(scores), np.sort(np.compress(wrong, scores))
        self._max_error, self._risk = max_error, risk

    def most_lenient_cut(self, up_to: float, *, tuned: bool = False) -> float | None:
        """Test cuts from strict to lenient, and return the last before the first that fails.

        If these same labels `tuned` the cut `up_to`, it is never the first test.
        """
        if up_to == NONE_ACCEPTED:
            return up_to
        grid = self._cuts
        cuts = np.append(grid[: max(grid.searchsorted(up_to), int(tuned))], up_to)
        accepted, errors = self._counts(cuts)
        passed = (accepted > 0) & (bdtr(errors, accepted, self._max_error) <= self._risk)
        if passed.all():
            return up_to
        last = int(passed.argmin()) - 1
        if last < 0 or cuts[last] > up_to:
            return None
        return min(cut_after(self._scores, cuts[last]), up_to)

    def error_bound(self, cut: float) -> float | None:
        """What can be promised at a cut that no label chose."""
        (accepted,), (errors,) = self._counts(np.array([cut]))
        return upper_bound(errors, accepted, self._risk)

    def rows_needed(self, strictest: float, up_to: float) -> int | None:
        """About how many such rows would pass a cut in this range. None if no number would."""
        limit, rows, fewest = self._max_error, len(self._scores), self._fewest
        cuts = self._scores[min(fewest, rows // 8) :: rows // _STEPS + 1]
        accepted, errors = self._counts(cuts.clip(strictest, up_to))
        if not (hopeful := errors < limit * accepted).any():
            possible = not rows or (bdtrc(errors - 1, accepted, limit) > self._risk).any()
            return 2 * fewest if rows < 2 * fewest and possible else None
        accepted, rate = accepted[hopeful], errors[hopeful] / accepted[hopeful]
        spread = ndtri(1 - self._risk) * math.sqrt(limit * (1 - limit))
        wanted = ((spread + ndtri(_POWER) * np.sqrt(rate * (1 - rate))) / (limit - rate)) ** 2
        needed = (np.maximum(wanted, fewest) * rows / accepted).min()
        return math.ceil(max(needed, 2 * rows))

    @property
    def _fewest(self) -> int:
        return fewest_rows(self._max_error, self._risk)

    @property
    def _cuts(self) -> Floats:
        """The cuts to test, which no label affects. The first accepts enough rows to have power."""
        rows = len(self._scores)
        start = max(ample_rows(self._max_error, self._risk), rows // 16)
        start = min(start, max(rows // 2, self._fewest), rows)
        return (
            self._scores[np.arange(start, rows + 1, rows // _STEPS + 1) - 1]
            if rows
            else self._scores
        )

    def _counts(self, cuts: Floats) -> tuple[Integers, Integers]:
        return self._scores.searchsorted(cuts, "right"), self._of_wrong.searchsorted(cuts, "right")

"""The net gain that a deployed gate has realised, from labels that cover some cases only.

Net gain depends on the rejected cases alone, so it is the share rejected, which is known exactly,
times the mean gain of the labelled rejections. That holds however much more often rejections are
labelled than acceptances. Coverage also differs between versions and periods, so each labelled
rejection stands for the rejections of its own version and period.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple, Self

import numpy as np

from demur.method.arrays import Floats
from demur.method.intervals import TAILS, Interval
from demur.method.utilities import Utilities

_DRAWS = 4_000


class Stakes(NamedTuple):
    """What rejecting gains on a right and on a wrong answer, and the range under refinements."""

    if_right: float
    if_wrong: float
    lowest: float
    highest: float

    @classmethod
    def of(cls, utilities: Utilities) -> Self:
        # Two classes that no refinement names give the generic values.
        named = {name for _, *names in utilities.refined for name in names}
        gains = utilities.gains(["\0right", "\0wrong", *named])
        return cls(*map(float, (gains[0, 0], gains[0, 1], gains.min(), gains.max())))


class Tally(NamedTuple):
    """The cases of one model version in one period. The four outcomes count labelled ones."""

    version: int
    period: datetime
    predictions: int
    rejected: int
    tp: int
    fn: int
    fp: int
    tn: int
    gain: float
    """The sum of what the labelled rejections gained."""
    gain_squared: float
    stakes: Stakes


def gain_of_rejecting(utilities: Utilities, predicted: str, actual: str) -> float:
    return float(utilities.gains(dict.fromkeys([predicted, actual]))[0, -1])


def estimable(tallies: Iterable[Tally]) -> list[list[Tally]]:
    """Each version's tallies, but for versions that have rejections and no label for any."""
    versions: defaultdict[int, list[Tally]] = defaultdict(list)
    for tally in tallies:
        versions[tally.version].append(tally)
    return [
        own
        for own in versions.values()
        if any(t.fn + t.tn for t in own) or not any(t.rejected for t in own)
    ]


def realised_gain(tallies: Sequence[Tally]) -> Interval | None:
    """The net gain per case with its 95% interval, or None while it is unknown.

    Rejections in a period with no labelled one take their version's mean. A version with no
    labelled rejection at all is left out, since another model's mean says nothing of it.
    """
    versions = estimable(tallies)
    known = [tally for own in versions for tally in own]
    cases, rejected = sum(t.predictions for t in known), sum(t.rejected for t in known)
    if not cases or (not rejected and len(known) < len(tallies)):
        return None
    # A fixed stream: the same tallies always give the same interval.
    rng = np.random.default_rng(0)
    mean, means = _mean_gain(versions, rng)
    # The prior is that of a run's interval: one accepted case, and half of each rejected outcome.
    shares = rng.beta(rejected + 1, cases - rejected + 1, _DRAWS)
    value = mean * rejected / cases + 0.0  # Adding 0 turns -0 into 0.
    low, high = np.quantile(shares * means, TAILS)
    return Interval(value, min(float(low), value), max(float(high), value))


def _mean_gain(versions: list[list[Tally]], rng: np.random.Generator) -> tuple[float, Floats]:
    """The mean gain of a rejection, and draws from its posterior.

    The posterior is a beta distribution over the range of gains, for as many cases as the unequal
    weights are worth. With one period and four utilities, it is exactly that of the share wrong.
    """
    weights, counts, sums, squares = np.concatenate([_weighted(own) for own in versions]).T
    stakes = np.array([own[0].stakes for own in versions])
    mean = spread = worth = 0.0
    if total := weights @ counts:
        mean = float(weights @ sums / total)
        worth = total**2 / (weights**2 @ counts)
        deviations = squares - 2 * mean * sums + counts * mean**2
        # The second is larger where the cases that weigh most also vary most.
        spread = max(w @ deviations / (w @ counts) for w in (weights, weights**2))

    prior = stakes[:, :2].ravel()
    centre = (worth * mean + prior.mean()) / (worth + 1)
    squared = worth * (spread + (mean - centre) ** 2) + np.mean((prior - centre) ** 2)
    variance = squared / ((worth + 1) * (worth + 2))
    lowest, highest = stakes[:, 2].min(), stakes[:, 3].max()
    if variance < 1e-20:
        return mean, np.full(_DRAWS, centre)
    strength = max((centre - lowest) * (highest - centre) / variance - 1, 1)
    place = (centre - lowest) / (highest - lowest)
    shapes = np.maximum([place * strength, (1 - place) * strength], 1e-9)
    return mean, lowest + (highest - lowest) * rng.beta(shapes[0], shapes[1], _DRAWS)


def _weighted(own: list[Tally]) -> Floats:
    """For each period with labelled rejections: the weight of one, their number, and their sums."""
    rows = [(t.rejected, t.fn + t.tn, t.gain, t.gain_squared) for t in own if t.fn + t.tn]
    table = np.array(rows, dtype=np.float64).reshape(-1, 4)
    if rows:
        table[:, 0] *= sum(t.rejected for t in own) / table[:, 0].sum() / table[:, 1]
    return table

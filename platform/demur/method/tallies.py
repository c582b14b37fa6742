"""A deployment's cases as counts, from which all of its figures are worked out."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from demur.method.arrays import Floats, Integers
from demur.method.bands import BANDS

QUARTERS = 4


class Basis(IntEnum):
    """Which labels of a version's accepted cases can stand for the cases that have none."""

    OTHER_LABELS = 0
    """All of them, on the assumption that nobody chose them by their outcome."""
    SPOT_CHECKS = 1
    COMPLAINTS = 2
    """None, since they seem to have been labelled because they were wrong."""


TALLY = np.dtype(
    [(name, np.int64) for name in ("version", "period", "quarter", "band", "predictions", "basis")]
    + [(name, np.int64) for name in ("tp", "fn", "fp", "tn")]
    + [(name, np.float64) for name in ("gain", "gain_squared", "delivered", "delivered_squared")]
    + [("spot_chance", np.float64), ("spot_check", np.bool_), ("other_upstream", np.bool_)],
    align=True,
)
"""The cases of one version, band of scores and quarter of a period, which starts so many seconds
after 1970. The four outcomes count the labelled cases, and the sums are of their worth. Cases with
another chance of a spot check are tallied apart, as are the spot checks themselves. `basis` is that
of the whole version, so that a part with few spot checks is judged as the whole is."""

Tallies = NDArray[np.void]

_BEYOND_CHANCE = 3.0
"""Stretches with no label are taken to be left out on purpose, if they hold so many standard
deviations more cases than random labelling would leave in such stretches."""


def labelled(tallies: Tallies) -> Integers:
    return np.asarray(tallies["tp"] + tallies["fn"] + tallies["fp"] + tallies["tn"])


def of_decision(tallies: Tallies, rejected: bool) -> Tallies:
    return np.compress((tallies["band"] >= BANDS) == rejected, tallies)


def period_numbers(tallies: Tallies) -> Integers:
    return np.unique(tallies["period"], return_inverse=True)[1]


def unreached(
    cases: Integers, found: Integers, part: Integers, rates: Floats, whole: Integers | None = None
) -> Floats:
    """Each tally's cases that lie in a part with no label, beyond what chance explains.

    Chance is random labelling at these `rates`. The parts of each `whole` are judged together.
    """
    whole = np.zeros_like(part) if whole is None else whole
    sizes, labels = np.bincount(part, cases), np.bincount(part, found)
    owner = np.zeros(len(sizes), dtype=np.intp)
    owner[part] = whole
    chances = np.exp(np.bincount(part, cases * np.log1p(-rates.clip(max=1 - 1e-12))))
    bare, usual, variance = (
        np.bincount(owner, amounts)
        for amounts in (sizes * (labels == 0), sizes * chances, sizes**2 * chances * (1 - chances))
    )
    excess = np.where(bare > usual + _BEYOND_CHANCE * np.sqrt(variance), bare - usual, 0)
    return np.asarray(cases * (labels == 0)[part] * (excess / np.maximum(bare, 1))[whole])

"""What the labels of spot checks say of all accepted cases.

A spot check is drawn with a known chance, so it stands for 1 / chance cases, and nobody's choice of
other cases to label can bias it. That holds once all have been returned. Until then, some of them
have a label only because someone complained, as the same share of the other cases has. So that
share is taken off, at what the other labelled cases were worth. (The flag is an instrument for
being labelled, and this is Wald's estimator.)
"""

from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from demur.method.arrays import Floats
from demur.method.bands import BANDS, Measure
from demur.method.tallies import QUARTERS, Basis, Tallies, labelled, period_numbers, unreached

_FEWEST_CHECKS = 5
_FEWEST_COMPLAINTS = 10
_BY_CHANCE = 0.001
_TRUSTED_CASES = 20
"""A period with so many unflagged cases has its share labelled judged half by them."""


class SpotMean(NamedTuple):
    """A mean, as precise as that of `worth` independent cases whose variance is `spread`."""

    mean: float
    spread: float
    worth: float
    unreached: float
    """Cases in stretches of time whose spot checks have not come back."""


def with_bases(tallies: Tallies) -> Tallies:
    """Set the `basis` of each version's accepted cases, in place."""
    for version in np.unique(tallies["version"]):
        own = (tallies["version"] == version) & (tallies["band"] < BANDS)
        tallies["basis"][own] = basis_of(tallies[own])
    return tallies


def basis_of(accepted: Tallies) -> Basis:
    """Spot checks count once people label them for being flagged, and not just as other cases."""
    cases, found, flagged = accepted["predictions"], labelled(accepted), accepted["spot_check"]
    others = ~flagged & (accepted["spot_chance"] > 0)
    checks, returned = cases[flagged].sum(), found[flagged].sum()
    anyway = found[others].sum() / max(cases[others].sum(), 1)
    all_back = returned == checks >= _FEWEST_CHECKS
    if all_back or (returned and bdtrc(returned - 1, checks, anyway) < _BY_CHANCE):
        return Basis.SPOT_CHECKS
    return Basis.COMPLAINTS if are_complaints(accepted) else Basis.OTHER_LABELS


def are_complaints(accepted: Tallies) -> bool:
    """Whether most of these labelled answers are wrong, which a random choice seldom gives."""
    found = labelled(accepted).sum()
    return bool(found >= _FEWEST_COMPLAINTS and 2 * accepted["fp"].sum() > found)


def spot_mean(tallies: Tallies, measure: Measure) -> SpotMean | None:
    """From cases that all had a chance of a spot check. None while too few have come back."""
    flagged, period = tallies["spot_check"], period_numbers(tallies)
    cases, found = tallies["predictions"], labelled(tallies)
    sums, squares = tallies[measure], tallies[f"{measure}_squared"]
    checks, returned = cases * flagged, found * flagged
    if not returned.any():
        return None

    def by_period(counts: Floats) -> Floats:
        return np.asarray(np.bincount(period, counts)[period], np.float64)

    # A period's returned checks also stand for those of its checks that are still out.
    back, stands_for = by_period(returned), 1 / tallies["spot_chance"]
    weights = flagged * (back > 0) * by_period(checks) / back.clip(1) * stands_for
    others, others_found = cases - checks, found - returned
    usual = others_found.sum() / max(others.sum(), 1)
    anyway = (by_period(others_found) + _TRUSTED_CASES * usual) / (
        by_period(others) + _TRUSTED_CASES
    )
    # For each check that is still out, so many came back only as any other case might have.
    odds, out = np.minimum(anyway / (1 - anyway).clip(1e-9), back), checks - returned
    if (mass := weights @ (returned - out * odds)) <= 0:
        return None
    worth_of_others = sums[~flagged].sum() / max(others_found.sum(), 1)
    mean = weights @ (sums - out * odds * worth_of_others) / mass
    deviations = (
        squares - 2 * mean * sums + found * mean**2 + out * (odds * (worth_of_others - mean)) ** 2
    )
    size = weights**2 @ (returned + out * odds**2)
    rate = np.full(len(cases), returned.sum() / checks.sum())
    missed = unreached(checks, returned, period * QUARTERS + tallies["quarter"], rate)
    return SpotMean(
        float(mean),
        spread=max(float(weights**2 @ deviations / size), 0.0),
        worth=float(mass**2 / size),
        unreached=float(cases.sum() * (stands_for @ missed) / (stands_for @ checks)),
    )

"""Bands of the gate's score, and what a case in each was worth on a run's held-out rows.

A deployment counts its cases by band, so that it can tell which of them reviewers chose to label.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

from demur.method.arrays import Flags, Floats, Integers
from demur.method.intervals import right_and_wrong
from demur.method.utilities import Utilities
from demur.method.valuation import Valuation

Measure = Literal["gain", "delivered"]

BANDS = 10
"""Bands for each decision. Those of accepted cases are numbered first, then those of rejected."""

_TRUSTED_ROWS = 20
"""A band with this many held-out rows is judged half by them, and half by the trend over bands."""


class Stakes(NamedTuple):
    """A case's worth under one decision: when right, when wrong, and at the extremes."""

    if_right: float
    if_wrong: float
    lowest: float
    highest: float

    @classmethod
    def of(cls, table: Floats, generic: Floats) -> Self:
        """From tables by predicted and actual class. `generic` serves any class that turns up."""
        both = np.append(table, generic)
        return cls(*right_and_wrong(generic), float(both.min()), float(both.max()))

    @classmethod
    def between(cls, lowest: float, highest: float) -> Self:
        return cls(highest, lowest, lowest, highest)

    @property
    def fixed(self) -> bool:
        """Whether a case is worth the same whatever its label."""
        return self.lowest == self.highest


@dataclass(frozen=True)
class Outlook:
    """The expected value of one figure, for the accepted or for the rejected cases."""

    by_band: list[float]
    stakes: Stakes


@dataclass(frozen=True)
class ScoreBands:
    """Each pair holds the accepted cases' part, and then the rejected cases'."""

    classes: list[str]
    edges: tuple[list[float], list[float]]
    """A score on an edge belongs to the band above it."""
    gain: tuple[Outlook, Outlook]
    delivered: tuple[Outlook, Outlook]

    @classmethod
    def of(
        cls,
        valuation: Valuation,
        scores: Floats,
        rejected: Flags,
        *,
        edges: tuple[list[float], list[float]],
        voting: bool,
    ) -> Self:
        """From the held-out rows' worth, with the gate's own `scores` and decisions on them.

        `edges` are those of the model that will be deployed, which under the nested protocol is not
        the one that scored the rows.
        """
        cases = valuation.decisions
        weights = np.ones(len(cases)) if cases.weights is None else cases.weights
        bands = band_of(scores, rejected, band_edges(scores, rejected)) % BANDS

        def outlooks(values: Floats, stakes: list[Stakes]) -> tuple[Outlook, Outlook]:
            accept, reject = (
                Outlook(band_means(bands[own], values[own], weights[own], each), each)
                for own, each in zip((~rejected, rejected), stakes, strict=True)
            )
            return accept, reject

        gain, delivered = _stakes(valuation.utilities, cases.classes, voting)
        return cls(
            cases.classes,
            edges,
            outlooks(valuation.gains, gain),
            outlooks(valuation.deliveries, delivered),
        )

    def outlook(self, measure: Measure, rejected: bool) -> Outlook:
        return (self.gain if measure == "gain" else self.delivered)[rejected]

    @property
    def votes(self) -> bool:
        """Only a vote makes an accepted case gain or lose."""
        return not self.gain[0].stakes.fixed

    @property
    def error(self) -> Outlook:
        """The share wrong among accepted cases. It is rough if some mistakes cost more."""
        accepted = self.delivered[0]
        right, wrong = accepted.stakes.if_right, accepted.stakes.if_wrong
        shares = (right - np.array(accepted.by_band)) / ((right - wrong) or 1)
        return Outlook(shares.clip(0, 1).tolist(), Stakes(0, 1, 0, 1))


def band_edges(scores: Floats, rejected: Flags) -> tuple[list[float], list[float]]:
    """Quantile edges for each decision. One with too few cases mirrors the other's edges."""

    def edges(own: Flags, sign: int) -> list[float]:
        finite = np.isfinite(scores)
        some = scores[own & finite]
        if len(some) < 2:
            some = np.append(sign * np.abs(scores[finite]), 0.0)
        return list(map(float, np.quantile(some, np.arange(1, BANDS) / BANDS)))

    return edges(~rejected, -1), edges(rejected, 1)


def band_of(scores: Floats, rejected: Flags, edges: tuple[list[float], list[float]]) -> Integers:
    if_accepted, if_rejected = (np.searchsorted(each, scores, side="right") for each in edges)
    return np.where(rejected, BANDS + if_rejected, if_accepted)


def _stakes(
    utilities: Utilities, classes: list[str], voting: bool
) -> tuple[list[Stakes], list[Stakes]]:
    """Those of net gain and of delivered utility, each for accepted and for rejected cases."""
    unnamed = ("\0right", "\0wrong")
    pairs = zip(utilities.deliveries(classes), utilities.deliveries(unnamed), strict=True)
    delivered = [Stakes.of(*pair) for pair in pairs]
    if not voting:
        by_rejecting = Stakes.of(utilities.gains(classes), utilities.gains(unnamed))
        return [Stakes.between(0.0, 0.0), by_rejecting], delivered
    # A vote can turn either decision into any answer.
    swing = float(np.ptp(np.append(utilities.table(classes), utilities.table(unnamed))))
    anything = Stakes.between(min(s.lowest for s in delivered), max(s.highest for s in delivered))
    return [Stakes.between(-swing, swing)] * 2, [anything] * 2


def band_means(bands: Integers, values: Floats, weights: Floats, stakes: Stakes) -> list[float]:
    """Each band's mean, drawn toward a straight line through all bands where it has few rows."""
    if stakes.fixed or not len(values):
        return [(stakes.if_right + stakes.if_wrong) / 2] * BANDS
    weights = weights / weights.mean()
    mean, middle = np.average(values, weights=weights), np.average(bands, weights=weights)
    spread = weights @ (bands - middle) ** 2 + BANDS**2
    line = mean + (np.arange(BANDS) - middle) * (weights @ ((bands - middle) * values)) / spread
    residuals = np.bincount(bands, weights * (values - line[bands]), BANDS)
    expected = line + residuals / (np.bincount(bands, weights, BANDS) + _TRUSTED_ROWS)
    return list(map(float, expected.clip(stakes.lowest, stakes.highest)))

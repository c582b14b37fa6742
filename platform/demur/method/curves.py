"""Risk and gain as more and more cases are rejected, least confident first."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from demur.method.arrays import Flags, Floats


@dataclass(frozen=True, eq=False)
class RiskCoverage:
    """One point for each distinct confidence, from accepting nothing to accepting everything.

    `errors` (accepted and wrong) and `gain` (of rejecting the rest) are per case of all the cases.
    """

    coverage: Floats
    errors: Floats
    gain: Floats

    @property
    def aurc(self) -> float:
        """The area under the share of errors among accepted cases, extended flat to coverage 0."""
        risk = self.errors[1:] / self.coverage[1:]
        return float(np.trapezoid(np.concatenate([risk[:1], risk]), self.coverage))

    @property
    def augrc(self) -> float:
        """The area under the generalised risk (Traub et al. 2024)."""
        return float(np.trapezoid(self.errors, self.coverage))

    def thinned(self, count: int) -> NDArray[np.intp]:
        """Positions of up to `count` evenly spread points, with both ends and the best gain."""
        if len(self.coverage) <= count:
            return np.arange(len(self.coverage))
        even = np.searchsorted(self.coverage, np.linspace(0, 1, count - 1))
        return np.union1d(even, [self.gain.argmax()])


def risk_coverage(
    confidence: Floats, wrong: Flags, gains: Floats, weights: Floats | None = None
) -> RiskCoverage:
    """The curve of these cases; `gains` holds each one's g. Tied cases are accepted together."""
    weights = np.ones(len(wrong)) if weights is None else weights
    counted = weights > 0
    _, step = np.unique(-confidence[counted], return_inverse=True)
    accepted, errors, forgone = (
        np.concatenate([[0.0], np.bincount(step, amounts[counted]).cumsum()])
        for amounts in (weights, weights * wrong, weights * gains)
    )
    total = accepted[-1]
    return RiskCoverage(accepted / total, errors / total, (forgone[-1] - forgone) / total)

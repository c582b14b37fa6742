"""What a gate's verdicts on its held-out rows would be worth under other utilities."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Self

from demur.experiment.outcomes import Outcomes
from demur.experiment.report import Estimate, Part, Verdict
from demur.method.arrays import Flags
from demur.method.intervals import Interval
from demur.method.utilities import Utilities

GRID_STEPS = 10
NOTHING = Estimate(value=0, low=0, high=0)
"""A gain or a difference that is 0 on any rows, and so has no uncertainty."""


class Valuation(Part):
    net_gain: Estimate
    verdict: Verdict
    utility: float
    """Total expected utility, with the gate."""


class Lead(Part):
    """One model's figures minus another's, paired by row."""

    net_gain: Estimate | None
    utility: Estimate | None


class GridPoint(Estimate):
    fn: float
    tn: float
    verdict: Verdict


class Sensitivity(Part):
    """The net gain over u(FN) and u(TN), with u(TP) and u(FP) held.

    It is `fn_share` × (u(FN) − `tp`) + `tn_share` × (u(TN) − `fp`), where the shares are those of
    all cases that were rejected though right, and rejected when wrong.
    """

    tp: float
    fp: float
    fn_share: float
    tn_share: float
    own: GridPoint
    break_even_fn: float | None
    """The u(FN) below which the gate loses, at its own u(TN); it may lie outside 0 to 1."""
    break_even_tn: float | None
    grid: list[GridPoint]


@dataclass(frozen=True, eq=False)
class ScoredGate:
    """Verdicts that are fixed, beside the utilities that they are valued under."""

    outcomes: Outcomes
    rejected: Flags
    can_reject: bool
    """A gate that accepts everything by design gains 0 on any rows, with no uncertainty."""

    def under(self, utilities: Utilities) -> Self:
        return replace(self, outcomes=replace(self.outcomes, utilities=utilities))

    def valuation(self) -> Valuation:
        outcomes, rejected = self.outcomes, self.rejected
        gain = outcomes.gain_estimate(rejected) if self.can_reject else NOTHING
        return Valuation(
            net_gain=gain,
            verdict=verdict_of(gain) if rejected.any() else "unclear",
            utility=outcomes.mean(outcomes.worth(rejected)),
        )

    def lead_over(self, other: Self) -> Lead:
        """Both must have been scored on the same rows, with the same weights and clusters."""
        own, theirs = self.outcomes, other.outcomes
        return Lead(
            net_gain=own.difference(own.gains * self.rejected, theirs.gains * other.rejected),
            utility=own.difference(own.worth(self.rejected), theirs.worth(other.rejected)),
        )

    def sensitivity(self, *, grid: bool = True) -> Sensitivity:
        """Refined utilities are left out, since two axes cannot hold them."""
        outcomes, u = self.outcomes, self.outcomes.utilities
        fn_share = outcomes.mean(self.rejected & ~outcomes.wrong)
        tn_share = outcomes.mean(self.rejected & outcomes.wrong)

        def point(fn: float, tn: float) -> GridPoint:
            worth = self.under(Utilities(u.tp, fn, u.fp, tn)).valuation()
            return GridPoint(**dict(worth.net_gain), fn=fn, tn=tn, verdict=worth.verdict)

        axis = [step / GRID_STEPS for step in range(GRID_STEPS + 1)]
        return Sensitivity(
            tp=u.tp,
            fp=u.fp,
            fn_share=fn_share,
            tn_share=tn_share,
            own=point(u.fn, u.tn),
            break_even_fn=u.tp - (u.tn - u.fp) * tn_share / fn_share if fn_share else None,
            break_even_tn=u.fp + (u.tp - u.fn) * fn_share / tn_share if tn_share else None,
            grid=[point(fn, tn) for fn, tn in product(axis, axis)] if grid else [],
        )


def verdict_of(estimate: Estimate) -> Verdict:
    return Interval(estimate.value, estimate.low, estimate.high).verdict

"""What a model's net gain on its held-out rows would be under other utilities."""

from itertools import product

from demur.experiment.report import Estimate, Part
from demur.method.intervals import Verdict
from demur.method.utilities import Utilities
from demur.method.valuation import Decisions, value

GRID_STEPS = 10


class GridPoint(Estimate):
    fn: float
    tn: float
    verdict: Verdict


class Sensitivity(Part):
    """The net gain over u(FN) and u(TN), with u(TP) and u(FP) held.

    It rises by `fn_share` for each unit of u(FN), and by `tn_share` for each of u(TN). Those are
    the shares of all cases that were rejected though right, and rejected when wrong.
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


def sensitivity(cases: Decisions, utilities: Utilities, *, grid: bool = True) -> Sensitivity:
    """Refined utilities are left out, since two axes cannot hold them."""
    tp, fp = utilities.tp, utilities.fp
    fn_share = cases.mean(cases.rejected & ~cases.wrong)
    tn_share = cases.mean(cases.rejected & cases.wrong)

    def point(fn: float, tn: float) -> GridPoint:
        worth = value(cases, Utilities(tp, fn, fp, tn))
        return GridPoint(**worth.net_gain._asdict(), fn=fn, tn=tn, verdict=worth.verdict)

    own, axis = point(utilities.fn, utilities.tn), [n / GRID_STEPS for n in range(GRID_STEPS + 1)]
    return Sensitivity(
        tp=tp,
        fp=fp,
        fn_share=fn_share,
        tn_share=tn_share,
        own=own,
        break_even_fn=own.fn - own.value / fn_share if fn_share else None,
        break_even_tn=own.tn - own.value / tn_share if tn_share else None,
        grid=[point(fn, tn) for fn, tn in product(axis, axis)] if grid else [],
    )

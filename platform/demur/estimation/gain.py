"""A gate's net gain, estimated from the few cases that fitted the gate.

The gate is the histogram rule on one binned metafeature. Its classes are RIGHT (0) and WRONG (1),
its predictions are to accept (0) and to reject (1), and its loss is minus the gain of rejecting.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from demur.errors import InputError
from demur.estimation.arrays import Floats, Samples, finite
from demur.estimation.calibration import calibrate_discrete
from demur.estimation.discrete import bayesian_discrete, histogram_rule
from demur.estimation.values import Estimate, as_gain, whole
from demur.method.histograms import numeric_edges
from demur.method.utilities import Utilities


@dataclass(frozen=True)
class GainEstimate:
    """A gate, as the edges between its bins and the bins that it rejects, and its net gain.

    `in_sample` was measured on the cases that chose the bins to reject, so it is too high. It is
    the input of the calibration, and not a measure of performance.
    """

    edges: tuple[float, ...]
    rejected_bins: tuple[int, ...]
    in_sample: float
    calibrated: Estimate
    bayesian: Estimate

    def rejects(self, values: ArrayLike) -> NDArray[np.bool_]:
        """Whether the gate rejects each of these values of the metafeature."""
        bins = np.searchsorted(self.edges, finite(values, "values"), side="right")
        return np.isin(bins, self.rejected_bins)


def estimate_gain(
    values: ArrayLike,
    wrong: ArrayLike,
    utilities: Utilities,
    *,
    bins: int = 4,
    alpha: ArrayLike = 1,
    trials: int = 10_000,
    random_state: int = 0,
) -> GainEstimate:
    """Fit a gate on one metafeature, and estimate its net gain without holding any case out.

    Args:
        values: One metafeature of each case, such as its highest probability.
        wrong: Whether the classifier, which was not fitted on these cases, got each one wrong.
        utilities: The four generic utilities.
        bins: How many bins to cut at the quantiles of `values`; tied values may give fewer.
        alpha: The Dirichlet weights of the bins: one number, or a row for RIGHT and one for WRONG.
        trials: The size of the simulation that calibrates the in-sample gain.
        random_state: Seeds that simulation.
    """
    numbers, flags = finite(values, "values"), finite(wrong, "wrong")
    paired = numbers.ndim == 1 and numbers.size and numbers.shape == flags.shape
    if not paired or not np.isin(flags, (0, 1)).all():
        raise InputError("Give one value for each case, and in wrong a True or False for each.")
    cases = Samples.of(numbers, flags)
    edges, places = quantile_bins(cases.X[0, :, 0], whole(bins, "bins", 2))
    counts = Samples(places.reshape(1, -1, 1), cases.y).counts(len(edges) + 1)[0]
    loss = gate_loss(utilities)
    rejected = np.flatnonzero(histogram_rule(counts, loss))
    in_sample_loss = float((loss[1] @ counts)[rejected].sum()) / cases.n
    sizes = cases.sizes[0]
    # With the class sizes fixed and their posterior as the prior, the table is given them too.
    table = calibrate_discrete(
        sizes.tolist(),
        len(edges) + 1,
        c_prior=sizes + 1,
        alpha=alpha,
        loss=loss,
        trials=trials,
        random_state=random_state,
    )
    return GainEstimate(
        edges=tuple(edges.tolist()),
        rejected_bins=tuple(rejected.tolist()),
        in_sample=0.0 - in_sample_loss,
        calibrated=as_gain(table(in_sample_loss)),
        bayesian=as_gain(bayesian_discrete(counts, alpha=alpha, loss=loss)),
    )


def gate_loss(utilities: Utilities) -> Floats:
    """The loss by decision (accept, reject) and class (RIGHT, WRONG)."""
    if not isinstance(utilities, Utilities):
        raise InputError(f"utilities is {utilities!r}; it must be a demur.Utilities.")
    if utilities.by_class:
        raise InputError(
            "A small sample cannot value utilities refined by class. Give tp, fn, fp and tn only."
        )
    return np.array([[0.0, 0.0], 0.0 - utilities.gains(range(2))[0]])


def quantile_bins(values: Floats, bins: int) -> tuple[Floats, Floats]:
    """The edges of bins of about equal counts, and each value's bin. No label is involved."""
    edges = numeric_edges(values, bins, "quantile")
    return edges, np.searchsorted(edges, values, side="right").astype(np.float64)

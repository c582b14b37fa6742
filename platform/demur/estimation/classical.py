"""The classical estimators: resubstitution, leave-one-out, cross-validation and bootstraps."""

from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from demur.errors import InputError
from demur.estimation import values
from demur.estimation.arrays import MAX_POINTS, Floats, Samples, Weights, loss_table
from demur.estimation.kernels import sampling
from demur.estimation.posterior import SIGNS, standardised
from demur.estimation.rules import Discriminant, Histogram, Learner, SklearnLike, continuous_rule
from demur.estimation.shares import Shares

_CELLS = 2**19  # Training sets are made this many weights at a time, which fit in the cache.
_KERNEL_POINTS = 2_000
_FOLDS, _BOOTSTRAP, _KERNELS = range(3)


def estimate_error(
    X: ArrayLike,
    y: ArrayLike,
    rule: str | SklearnLike = "lda",
    estimator: str | values.Estimator = "cross-validation",
    *,
    c: float | None = None,
    loss: ArrayLike | None = None,
    random_state: int = 0,
) -> values.RawEstimate:
    """A classical estimate of the error of `rule` fitted on this sample.

    Args:
        X: The features; for the rule "histogram", the number of each case's bin.
        y: The labels; class 0 is the one that sorts first.
        rule: A rule's name, or a scikit-learn classifier. Every refit repeats all of it.
        estimator: An estimator's name, or an `Estimator` with other settings.
        c: The probability of class 0, if known. LDA, QDA and naive Bayes then use it in place of
            the training set's class sizes.
        loss: `loss[predicted, true]`; by default 1 for each error. For "histogram" only.
        random_state: Seeds the folds, the resamples and the bolstering points.
    """
    sample, method = Samples.of(X, y), values.as_estimator(estimator)
    costs = loss_table(loss, sample.classes)
    if isinstance(rule, str) and rule.lower() == "histogram":
        sample, width = _in_numbered_bins(sample)
        fitting: Learner = Histogram(width, costs)
    elif loss is None:
        fitting, width = continuous_rule(rule, Shares.of(c).offset), sample.X.shape[2]
    else:
        raise InputError("Only the histogram rule takes a loss.")
    sizes = sample.sizes[0]
    fitting.check(sizes, sample.X.shape[2])
    check_estimators([method], fitting, sample.n, sizes)
    seed = values.whole(random_state, "random_state", 0)
    value = Estimates(sample, fitting, costs, (seed,)).of(method).item()
    origin = values.Provenance(
        sizes.tolist(), width, fitting.describe(), values.describe_estimator(method)
    )
    return values.RawEstimate(value, origin)


def _in_numbered_bins(sample: Samples) -> tuple[Samples, int]:
    """The sample with its distinct rows as bins 0, 1 and so on, and how many there are."""
    if (sample.X % 1).any():
        raise InputError(
            "The histogram rule needs the number of each case's bin, and X holds fractions. "
            "Cut the features into bins first, or use the rule naive-bayes."
        )
    cells, bins = np.unique(sample.X[0], axis=0, return_inverse=True)
    return Samples(bins.reshape(1, -1, 1).astype(np.float64), sample.y, sample.classes), len(cells)


def check_estimators(
    estimators: Iterable[values.Estimator], rule: Learner, n: int, sizes: NDArray[np.int64] | None
) -> None:
    """Refuse an estimator that is not defined for this rule or so few points."""
    if n > MAX_POINTS:
        raise InputError(f"{n:,} rows are more than {MAX_POINTS:,}. With so many, hold a part out.")
    for estimator in estimators:
        least = {"resubstitution": 1, "cross-validation": estimator.folds}.get(estimator.name, 2)
        if n < least:
            raise InputError(f"{estimator.name} needs at least {least} rows, and there are {n}.")
        if estimator.name != "bolstered":
            continue
        if isinstance(rule, Histogram):
            raise InputError("Bolstering needs continuous features; the histogram rule has bins.")
        if sizes is not None and (len(sizes) != 2 or sizes.min() < 2):
            raise InputError(
                "Bolstering needs two classes with at least two rows each; "
                f"the class sizes are {sizes.tolist()}."
            )


class Estimates:
    """The estimates for a batch of samples. Those that share refits make them once.

    Each kind of resampling has its own stream of random numbers, so an estimate does not depend on
    which others are asked for.
    """

    def __init__(
        self, samples: Samples, rule: Learner, loss: Floats, seed: tuple[int, ...]
    ) -> None:
        self._samples, self._rule, self._loss, self._seed = samples, rule, loss, seed
        self._zeros: dict[int, Floats] = {}

    def of(self, estimator: values.Estimator) -> Floats:
        match estimator.name:
            case "resubstitution":
                return self._resubstitution
            case "leave-one-out":
                return self._leave_one_out()
            case "cross-validation":
                return self._cross_validation(estimator.folds, estimator.repeats)
            case "bolstered":
                return self._bolstered()
        if estimator.resamples not in self._zeros:
            self._zeros[estimator.resamples] = self._bootstrap_zero(estimator.resamples)
        zero = self._zeros[estimator.resamples]
        if estimator.name == "bootstrap-zero":
            return zero
        if estimator.name == "b632":
            return b632(self._resubstitution, zero)
        return b632_plus(self._resubstitution, zero, self._no_information())

    def _rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self._seed, spawn_key=(stream,)))

    @cached_property
    def _predictions(self) -> Samples:
        samples = self._samples
        return Samples(samples.X, self._rule.predict(samples, samples.X), samples.classes)

    @cached_property
    def _resubstitution(self) -> Floats:
        predicted, y = self._predictions.y[:, None], self._samples.y
        every_point = np.zeros(predicted.shape, np.int8)
        loss: Floats = sampling.left_out_loss(predicted, y, every_point, self._loss)
        return loss

    def _no_information(self) -> Floats:
        """The loss if predictions and labels were independent."""
        pairs: Floats = (self._predictions.sizes @ self._loss * self._samples.sizes).sum(axis=1)
        return pairs / self._samples.n**2

    def _leave_one_out(self) -> Floats:
        n = self._samples.n
        weights = 1 - np.eye(n, dtype=np.int8)
        return self._left_out(n, lambda count: np.tile(weights, (count, 1, 1)))

    def _cross_validation(self, folds: int, repeats: int) -> Floats:
        rng, n = self._rng(_FOLDS), self._samples.n
        return self._left_out(
            folds * repeats,
            lambda count: sampling.assign_folds(rng.random((count, repeats, n)), folds),
        )

    def _bootstrap_zero(self, resamples: int) -> Floats:
        rng, n = self._rng(_BOOTSTRAP), self._samples.n

        def resample(count: int) -> Weights:
            draws = rng.integers(n, size=(count, resamples, n), dtype=np.int16)
            weights: Weights = sampling.count_draws(draws)
            return weights

        zero = self._left_out(resamples, resample)
        while (nothing_left_out := np.isnan(zero)).any():
            zero = np.where(nothing_left_out, self._left_out(resamples, resample), zero)
        return zero

    def _left_out(self, refits: int, training_sets: Callable[[int], Weights]) -> Floats:
        batch = self._samples
        step = max(1, _CELLS // (refits * max(batch.n, batch.X.shape[2] ** 2)))
        parts = []
        for start in range(0, len(batch.y), step):
            rows = slice(start, start + step)
            part = Samples(batch.X[rows], batch.y[rows], batch.classes)
            parts.append(left_out_loss(part, self._rule, self._loss, training_sets(len(part.y))))
        return np.concatenate(parts)

    def _bolstered(self) -> Floats:
        samples, rule = self._samples, self._rule
        if isinstance(rule, Discriminant):
            return bolstered_plane(samples, rule.planes(samples))
        count, n, features = samples.X.shape
        draws = max(5, _KERNEL_POINTS // n)
        noise = self._rng(_KERNELS).standard_normal((count, n, draws, features))
        points = samples.X[:, :, None] + kernel_widths(samples)[..., None, None] * noise
        labels = rule.predict(samples, points.reshape(count, -1, features))
        error: Floats = (labels.reshape(count, n, draws) != samples.y[..., None]).mean(axis=(1, 2))
        return error


def left_out_loss(samples: Samples, rule: Learner, loss: Floats, weights: Weights) -> Floats:
    """Each sample's loss, pooled over the points that its training sets leave out."""
    predicted = rule.predict_left_out(samples, weights)
    pooled: Floats = sampling.left_out_loss(predicted, samples.y, weights, loss)
    return pooled


def b632(resubstitution: Floats, zero: Floats) -> Floats:
    """Efron's (1983) blend of an optimistic estimate and a pessimistic one."""
    return 0.368 * resubstitution + 0.632 * zero


def b632_plus(resubstitution: Floats, zero: Floats, no_information: Floats) -> Floats:
    """Efron and Tibshirani's (1997) blend, which leans on `zero` as the rule overfits."""
    excess = np.minimum(zero, no_information) - resubstitution
    room = no_information - resubstitution
    overfitting = np.divide(excess, room, out=np.zeros_like(excess), where=excess > 0)
    extra: Floats = excess * 0.368 * 0.632 * overfitting / (1 - 0.368 * overfitting)
    return b632(resubstitution, zero) + extra


def kernel_widths(samples: Samples) -> Floats:
    """Each point's kernel holds half its mass within its class's mean nearest distance."""
    chi_median = np.sqrt(2 * special.gammaincinv(samples.X.shape[2] / 2, 0.5))
    widths: Floats = sampling.nearest_distances(samples.X, samples.y) / chi_median
    return np.take_along_axis(widths, samples.y, axis=1)


def bolstered_plane(samples: Samples, planes: Floats) -> Floats:
    """Bolstered resubstitution (Braga-Neto and Dougherty 2004) of linear classifiers, exactly."""
    slopes = planes[:, :-1]
    side = np.einsum("tid,td->ti", samples.X, slopes) + planes[:, -1:]
    sd = kernel_widths(samples) * np.linalg.norm(slopes, axis=1, keepdims=True)
    error: Floats = special.ndtr(SIGNS[samples.y] * standardised(side, sd)).mean(axis=1)
    return error

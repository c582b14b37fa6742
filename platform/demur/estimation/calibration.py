"""Calibration (Dalton and Dougherty 2012): the expected true error, given a raw estimate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from demur.errors import InputError
from demur.estimation import arrays
from demur.estimation.classical import Estimates, check_estimators
from demur.estimation.gaussian import GaussianPrior, belief_of
from demur.estimation.kernels import sampling
from demur.estimation.populations import DiscreteModel, GaussianModel, PriorModel
from demur.estimation.rules import Histogram, Learner, SklearnLike, continuous_rule
from demur.estimation.shares import Shares
from demur.estimation.table import CalibrationTable, Setting, tabulate
from demur.estimation.values import Estimator, as_estimator, describe_estimator, whole
from demur.method.monitor import current_monitor

_POINTS_A_BATCH = 2**16


def calibrate_discrete(
    n: int | Sequence[int],
    bins: int,
    estimator: str | Estimator = "resubstitution",
    c: ArrayLike | None = None,
    *,
    c_prior: ArrayLike | None = None,
    alpha: ArrayLike = 1,
    loss: ArrayLike | None = None,
    trials: int = 10_000,
    random_state: int = 0,
) -> CalibrationTable:
    """The calibration table of an estimator of the histogram rule's error, or expected loss.

    Args:
        n: The sample size if labels fall at random, or each class's size if the design fixes them.
        bins: The number of bins.
        estimator: An estimator's name, or an `Estimator` with other settings.
        c: The probability of class 0, or of each class, if known.
        c_prior: Otherwise the weights of their Dirichlet prior; uniform by default.
        alpha: The Dirichlet weights of the bins: one number, or `alpha[class, bin]`.
        loss: `loss[predicted, true]`; by default 1 for each error. The rule minimises it.
        trials: How many populations to draw, with one sample from each.
        random_state: Seeds the draws.
    """
    bins = whole(bins, "bins", 1, arrays.MAX_POINTS)
    by_class = ((n, "n", 1), (c, "c", 1), (c_prior, "c_prior", 1), (alpha, "alpha", 2))
    shapes = [(arrays.finite(v, name).shape, axes) for v, name, axes in by_class if v is not None]
    lengths = [shape[0] for shape, axes in shapes if len(shape) == axes]
    classes = max(
        2, *lengths, 0 if loss is None else len(np.atleast_1d(arrays.finite(loss, "loss")))
    )
    costs = arrays.loss_table(loss, classes)
    model = DiscreteModel(arrays.positive(alpha, "alpha", (classes, bins)))
    design = Design.of(n, Shares.of(c, c_prior, classes))
    simulation = Simulation(model, design, Histogram(bins, costs), costs)
    return simulation.tables([as_estimator(estimator)], trials, random_state)[0]


def calibrate_gaussian(
    n: int | Sequence[int],
    prior: GaussianPrior,
    rule: str | SklearnLike = "lda",
    estimator: str | Estimator = "cross-validation",
    *,
    c: float | None = None,
    c_prior: ArrayLike | None = None,
    trials: int = 10_000,
    random_state: int = 0,
) -> CalibrationTable:
    """The calibration table of an estimator of a rule's error on two Gaussian classes.

    `prior` must be proper, and `rule` is a rule's name or a scikit-learn classifier. The other
    arguments are those of `calibrate_discrete`.
    """
    design = Design.of(n, Shares.of(c, c_prior))
    fitting = continuous_rule(rule, design.shares.offset)
    if design.sizes is not None:
        fitting.check(np.array(design.sizes), belief_of(prior).features)
    simulation = Simulation(GaussianModel(prior), design, fitting, arrays.loss_table(None, 2))
    return simulation.tables([as_estimator(estimator)], trials, random_state)[0]


@dataclass(frozen=True)
class Design:
    """How a sample gets its labels: at random from the population, or in fixed numbers."""

    n: int
    sizes: tuple[int, ...] | None
    shares: Shares

    @classmethod
    def of(cls, n: int | Sequence[int], shares: Shares) -> "Design":
        if np.ndim(n) == 0:
            return cls(whole(n, "n", 1), None, shares)
        sizes = tuple(whole(size, "A class's size", 0) for size in np.asarray(n).tolist())
        if len(sizes) != len(shares.values):
            raise InputError(f"n gives {len(sizes)} class sizes for {len(shares.values)} classes.")
        return cls(whole(sum(sizes), "n", 1), sizes, shares)

    def draw(self, rng: np.random.Generator, count: int) -> tuple[arrays.Floats, arrays.Labels]:
        """The class probabilities of `count` populations, and the labels of a sample from each."""
        shares = self.shares.draw(rng, count)
        if self.sizes is not None:
            labels = np.repeat(np.arange(len(self.sizes), dtype=np.int16), self.sizes)
            return shares, np.tile(labels, (count, 1))
        one_group = np.zeros((count, self.n), np.int16)
        return shares, sampling.categories(shares[:, None], one_group, rng.random(one_group.shape))


@dataclass(frozen=True)
class Trials:
    """Simulated samples, the true loss of the rule fitted on each, and each raw estimate of it."""

    samples: arrays.Samples
    true: arrays.Floats
    raw: list[arrays.Floats]


@dataclass(frozen=True, eq=False)
class Simulation:
    """All that calibration simulates apart from the estimator: a prior, a design and a rule."""

    model: PriorModel
    design: Design
    rule: Learner
    loss: arrays.Floats

    def setting(self, estimator: Estimator) -> Setting:
        sizes = self.design.sizes
        return Setting(
            prior=self.model.describe() | self.design.shares.describe(),
            n=self.design.n,
            sampling={"sizes": None if sizes is None else list(sizes)},
            rule=self.rule.describe(),
            estimator=describe_estimator(estimator),
        )

    def run(self, estimators: Sequence[Estimator], trials: int, seed: int) -> Iterator[Trials]:
        """The trials, a batch at a time. All estimators see the same samples."""
        sizes = None if self.design.sizes is None else np.array(self.design.sizes)
        check_estimators(estimators, self.rule, self.design.n, sizes)
        batch = max(1, min(self.rule.batch, _POINTS_A_BATCH // self.design.n))
        for start in range(0, trials, batch):
            key = (whole(seed, "random_state", 0), start)
            rng = np.random.default_rng(key)
            shares, y = self.design.draw(rng, min(batch, trials - start))
            populations = self.model.draw(y, rng)
            losses = populations.class_losses(self.rule, self.loss, rng)
            estimates = Estimates(populations.samples, self.rule, self.loss, key)
            raw = [estimates.of(estimator) for estimator in estimators]
            yield Trials(populations.samples, np.einsum("tc,tc->t", shares, losses), raw)

    def tables(
        self, estimators: Sequence[Estimator], trials: int, seed: int, stage: str = "Calibrating"
    ) -> list[CalibrationTable]:
        """A table for each estimator; each is the same as if it had been built alone."""
        trials, done = whole(trials, "trials", 1), 0
        true, raw = np.empty(trials), np.empty((len(estimators), trials))
        for batch in self.run(estimators, trials, seed):
            rows = slice(done, done + len(batch.true))
            true[rows], raw[:, rows], done = batch.true, batch.raw, rows.stop
            current_monitor().progress(stage, done, trials)
        return [
            tabulate(self.setting(estimator), values, true)
            for estimator, values in zip(estimators, raw, strict=True)
        ]

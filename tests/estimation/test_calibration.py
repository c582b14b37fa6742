import subprocess
import sys

import numpy as np
import pytest
from pydantic import BaseModel
from sklearn.naive_bayes import GaussianNB

from demur.errors import InputError
from demur.estimation import (
    CalibrationTable,
    Estimator,
    GaussianPrior,
    bayesian_discrete,
    bayesian_gaussian,
    calibrate_discrete,
    calibrate_gaussian,
    estimate_error,
    estimate_gain,
)
from demur.estimation.arrays import loss_table
from demur.estimation.calibration import Design, Simulation
from demur.estimation.discrete import linear_moments
from demur.estimation.gain import gate_loss
from demur.estimation.gaussian import belief_of
from demur.estimation.populations import DiscreteModel, GaussianModel
from demur.estimation.posterior import plane_moments
from demur.estimation.rules import Discriminant, Histogram
from demur.estimation.shares import Shares
from demur.estimation.table import require_setting
from demur.estimation.values import ESTIMATORS
from demur.method.monitor import Monitor, monitored
from demur.method.utilities import DEFAULT_UTILITIES, Utilities

ERRORS, GATE = loss_table(None, 2), gate_loss(DEFAULT_UTILITIES)
MEANS = [[0, 0], [1, 1]]
PRIOR = GaussianPrior(MEANS, nu=4, S=3, kappa=6)


def discrete(n, shares, loss, bins=8):
    model = DiscreteModel(np.ones((len(loss), bins)))
    return Simulation(model, Design.of(n, shares), Histogram(bins, loss), loss)


def gaussian(prior, n, shares):
    return Simulation(
        GaussianModel(prior), Design.of(n, shares), Discriminant(shares.offset), ERRORS
    )


def bayesian(simulation, samples):
    rule, shares = simulation.rule, simulation.design.shares
    if isinstance(rule, Histogram):
        bins = np.tile(np.arange(float(rule.bins))[:, None], (len(samples.y), 1, 1))
        moments = linear_moments(
            samples.counts(rule.bins) + 1, rule.loss[rule.predict(samples, bins)].mT
        )
    else:
        moments = plane_moments(
            belief_of(simulation.model.prior).given(samples), rule.planes(samples)
        )
    return (shares if simulation.design.sizes else shares.given(samples.sizes)).combine(*moments)


def rms(differences):
    return np.sqrt(np.mean(differences**2))


@pytest.mark.parametrize(
    "simulation",
    [
        discrete(20, Shares.of(0.5), ERRORS),
        discrete(20, Shares.of(None, None, 3), np.array([[0, 2, 5], [1, 0, 1], [1, 3, 0.0]]), 4),
        discrete((20, 10), Shares.of(None, (21, 11)), GATE, 4),
        gaussian(PRIOR, (15, 15), Shares.of(0.5)),
        gaussian(GaussianPrior(MEANS, 2, [2, 5], 1, "scaled-identity"), 16, Shares.of(None)),
        gaussian(GaussianPrior(MEANS, 1, [[1, 0.5], [0.5, 2]], 0, "known"), 12, Shares.of(0.3)),
    ],
    ids=["discrete", "three classes", "gate", "general", "scaled identity", "known"],
)
def test_on_fresh_draws_estimates_are_unbiased_and_ordered_by_rms(simulation):
    binned = isinstance(simulation.rule, Histogram)
    estimators = [Estimator(n, 5, 2, 20) for n in ESTIMATORS if not (binned and n == "bolstered")]
    built, fresh = 10_000, 4_000
    tables = simulation.tables(estimators, built, seed=1)
    batches = list(simulation.run(estimators, fresh, seed=2))
    true = np.concatenate([batch.true for batch in batches])
    mean, variance = np.concatenate([bayesian(simulation, b.samples) for b in batches], axis=1)

    assert abs(np.mean(mean - true)) < 4 * rms(mean - true) / np.sqrt(fresh)
    assert np.sqrt(variance.mean()) == pytest.approx(rms(mean - true), rel=0.06)
    for table, raw in zip(tables, np.concatenate([b.raw for b in batches], axis=1), strict=True):
        calibrated = np.array([row.mean for row in table.bins])[np.searchsorted(table.cuts, raw)]
        error = calibrated - true
        assert abs(error.mean()) < 4 * rms(error) * np.sqrt(1 / built + 1 / fresh)
        assert rms(mean - true) <= rms(error) <= rms(raw - true), table.setting.estimator
        assert rms(error) <= 1.005 * true.std()
        assert np.sqrt(np.mean(variance + (mean - raw) ** 2)) == pytest.approx(
            rms(raw - true), rel=0.06
        )


def mean_error(table):
    return sum(row.size * row.mean for row in table.bins) / table.trials


def test_a_rule_that_is_not_linear_is_scored_on_fresh_points():
    one_feature = GaussianPrior([[0], [2]], nu=1e6, S=1, covariance="known")
    best = 0.158655
    for rule in ("qda", GaussianNB()):
        table = calibrate_gaussian(
            (100, 100), one_feature, rule, "resubstitution", c=0.5, trials=60
        )
        assert mean_error(table) == pytest.approx(best, abs=0.005)


def test_scaling_a_sample_scales_its_population_too():
    design, estimator = Design.of((10, 10), Shares.of(0.5)), [Estimator("resubstitution")]
    plain, scaled = (
        next(
            Simulation(GaussianModel(PRIOR, s), design, Discriminant(0.0), ERRORS).run(
                estimator, 50, 0
            )
        )
        for s in ("none", "whitened")
    )
    assert np.cov(scaled.samples.X[0].T) == pytest.approx(np.eye(2))
    assert scaled.true == pytest.approx(plain.true)


def test_a_table_depends_on_its_seed_and_not_on_the_others_built_with_it():
    estimators = [Estimator(name) for name in ESTIMATORS]
    together = gaussian(PRIOR, 12, Shares.of(0.5)).tables(estimators, 200, seed=3)
    for estimator, table in zip(estimators, together, strict=True):
        assert (
            calibrate_gaussian(12, PRIOR, "lda", estimator, c=0.5, trials=200, random_state=3)
            == table
        )
    assert calibrate_gaussian(12, PRIOR, "lda", estimator, c=0.5, trials=200) != table
    assert CalibrationTable.model_validate_json(table.model_dump_json()) == table
    assert len({table.setting.digest for table in together}) == len(estimators)


def test_a_build_reports_progress_and_can_be_cancelled():
    seen = []

    class Impatient(Monitor):
        def progress(self, stage, done, total):
            seen.append((done, total))
            if len(seen) == 2:
                raise TimeoutError

    with monitored(Impatient()), pytest.raises(TimeoutError):
        calibrate_discrete(20, 8, trials=100_000)
    assert 0 < seen[0][0] < seen[1][0] < seen[1][1] == 100_000


def test_a_table_refuses_an_estimate_from_another_setting():
    X, y = np.random.default_rng(0).normal(size=(12, 2)), np.arange(12) % 2
    table = calibrate_gaussian((6, 6), PRIOR, c=0.5, trials=100)
    raw = estimate_error(X, y, c=0.5)
    assert table(raw) == table(raw.estimate)
    others = {
        "n is 12, not 10": estimate_error(X[:10], y[:10], c=0.5),
        "sampling is": estimate_error(X, np.arange(12) < 5, c=0.5),
        "rule is": estimate_error(X, y, "3nn"),
        "features is 2, not 1": estimate_error(X[:, 0], y, c=0.5),
        "features is 2, not 4": estimate_error(np.c_[X, X**2], y, c=0.5),
        '"offset": null': estimate_error(X, y),
        '"folds": 3': estimate_error(X, y, "lda", Estimator("cross-validation", folds=3), c=0.5),
    }
    for message, other in others.items():
        with pytest.raises(InputError, match=f"does not match.*{message}"):
            table(other)
    other_prior = calibrate_gaussian((6, 6), GaussianPrior(MEANS, 5, 3, 6), c=0.5, trials=100)
    with pytest.raises(InputError, match="its prior is"):
        require_setting(table.setting, other_prior.setting)


def test_endless_bins_and_utilities_as_text_are_refused():
    with pytest.raises(InputError, match="bins is 10,001; it can be at most 10,000"):
        estimate_error([0, 1], [0, 1], "naive-bayes:10001")
    with pytest.raises(InputError, match=r"must be a demur\.Utilities"):
        estimate_gain([0, 1], [0, 1], "tp=1,fn=0.35,fp=0,tn=0.85")


def test_results_expose_only_what_is_promised():
    def public(thing):
        return {name for name in dir(thing) if name[0] != "_"} - set(dir(BaseModel))

    table = calibrate_discrete(12, 4, trials=100)
    assert public(table) == {"setting", "trials", "cuts", "bins"}
    assert public(table.setting) == {"prior", "n", "sampling", "rule", "estimator", "digest"}
    assert public(table.bins[0]) == {"size", "raw", "mean", "variance"}
    assert public(table(0.1)) == {"estimate", "rms", "rms_of"}
    assert public(estimate_error([0, 1], [0, 1], "histogram", "resubstitution")) == {"estimate"}
    assert public(Estimator("b632")) == {"name", "folds", "repeats", "resamples"}
    assert public(PRIOR) == set()


def test_a_discrete_table_allows_empty_bins_and_refuses_extra_ones():
    table, y = calibrate_discrete(12, 4, trials=100), np.arange(12) % 2
    fewer, more = (
        estimate_error(np.arange(12) % bins, y, "histogram", "resubstitution") for bins in (3, 5)
    )
    assert table(fewer) == table(fewer.estimate)
    with pytest.raises(InputError, match="number of bins is 4, not 5"):
        table(more)


def test_fixed_class_sizes_say_nothing_of_the_class_probabilities():
    counts = [[9, 0], [0, 1]]
    assert bayesian_discrete(counts, fixed_sizes=True).estimate == pytest.approx(
        (1 / 11 + 1 / 3) / 2
    )
    assert bayesian_discrete(counts).estimate == pytest.approx((10 / 11 + 2 / 3) / 12)


def test_an_empty_class_keeps_its_prior_and_a_constant_classifier_is_certain():
    result = bayesian_gaussian([[0, 1], [1, 0]], [0, 0], PRIOR, c=0.3)
    assert (result.estimate, result.rms) == (pytest.approx(0.7), 0)
    on_the_mean = bayesian_gaussian([[0, 0]], [0], PRIOR, ([1, -1], 0), c=0.3)
    assert on_the_mean.estimate == pytest.approx(0.5)


def test_net_gain_of_a_gate():
    wrong = np.array([1] * 8 + [0] * 2 + [1] * 2 + [0] * 18 + [0] * 10)
    gain = estimate_gain(np.arange(40), wrong, DEFAULT_UTILITIES)
    assert (gain.edges, gain.rejected_bins) == ((9.5, 19.5, 29.5), (0,))
    assert gain.rejects([-5, 9, 10]).tolist() == [True, True, False]
    assert gain.in_sample == pytest.approx(DEFAULT_UTILITIES.net_gain(tp=28, fn=2, fp=2, tn=8))
    assert gain.bayesian.estimate == pytest.approx(
        0.85 * 11 / 42 * 9 / 14 - 0.65 * 31 / 42 * 3 / 34
    )
    assert 0.05 < gain.calibrated.estimate < gain.in_sample
    assert 0.02 < gain.calibrated.rms < 0.08


def test_a_gate_accepts_a_bin_whose_gain_is_exactly_zero():
    wrong = [1] * 13 + [0] * 17 + [0] * 30
    gain = estimate_gain([0] * 30 + [1] * 30, wrong, DEFAULT_UTILITIES, trials=100)
    assert (gain.rejected_bins, gain.in_sample, gain.bayesian.rms) == ((), 0, 0)


IMPROPER = GaussianPrior(np.zeros((2, 2)), nu=0, S=0, kappa=0)
LINE = [[0, 0], [1, 1], [2, 2], [0, 1], [1, 5], [3, 2]]
FLAT = np.c_[np.arange(30), np.repeat([0.1, 0.7], 15)], np.repeat([0, 1], 15)
REFINED = Utilities(1, 0, 0, 1, {("accept", "a", "b"): 0.5})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: calibrate_gaussian(20, IMPROPER), "improper .* nu is not above 0"),
        (lambda: calibrate_gaussian(20, GaussianPrior(MEANS, 1, 1, 1)), "kappa is too small"),
        (lambda: calibrate_gaussian((2, 9), PRIOR, "qda"), "smaller class has 2"),
        (lambda: calibrate_gaussian((2, 9, 3), PRIOR), "3 class sizes for 2"),
        (lambda: bayesian_gaussian(LINE, [0, 0, 0, 1, 1, 1], IMPROPER), "class 0, S is singular"),
        (lambda: bayesian_gaussian(LINE, [0] * 6, IMPROPER), "class 1, nu is not above 0"),
        (lambda: bayesian_gaussian(*FLAT, IMPROPER), "class 0, S is singular"),
        (lambda: GaussianPrior(MEANS, 1, np.ones((2, 2)), 0, "known"), "cannot be singular"),
        (lambda: bayesian_gaussian(*FLAT, "open"), "must be a GaussianPrior"),
        (lambda: calibrate_gaussian(20, "open"), "must be a GaussianPrior"),
        (lambda: bayesian_gaussian(*FLAT, PRIOR, random_state=-1), "random_state is -1"),
        (lambda: estimate_error(*FLAT, random_state=None), "random_state is None"),
        (lambda: calibrate_discrete(20, 4, trials=9)([0.1, 0.2]), "one raw estimate at a time"),
        (lambda: estimate_gain([1, 2], [0], DEFAULT_UTILITIES), "one value for each case"),
        (lambda: bayesian_gaussian([1, 2], [0, 1], PRIOR), "for 2 features; X has 1"),
        (lambda: bayesian_gaussian(LINE, [0, 1] * 3, PRIOR, ([1], 0)), "2 coefficients"),
        (lambda: GaussianPrior(MEANS, 1, [[1, 2], [2, 1]]), "no negative eigenvalue"),
        (lambda: GaussianPrior([0, 1], 1, 1), "two rows"),
        (lambda: bayesian_discrete([[1, 2], [0, 1]], alpha=0), "improper"),
        (lambda: bayesian_discrete([[1, -2], [0, 1]]), "none negative"),
        (lambda: bayesian_discrete([[1, 2], [0, 1]], [0, 2]), "class from 0 to 1"),
        (lambda: bayesian_discrete([[1, 2], [0, 1]], c=1.5), "c is 1.5"),
        (lambda: bayesian_discrete([[1, 2], [0, 1]], c=0.5, c_prior=1), "not both"),
        (lambda: calibrate_discrete(20, 0), "bins is 0"),
        (lambda: calibrate_discrete(2.5, 4), "n is 2.5"),
        (lambda: calibrate_discrete(20, 4, trials=0), "trials is 0"),
        (lambda: calibrate_discrete(20, 4, trials=9)(float("nan")), "missing or infinite"),
        (lambda: estimate_gain([1, 2], [0, 2], DEFAULT_UTILITIES), "True or False"),
        (lambda: estimate_gain([1, 2], [0, 1], REFINED), "refined by class"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_the_spec_loads_neither_numba_nor_scikit_learn():
    code = "import sys, demur.experiment.study.spec; print({'numba', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"

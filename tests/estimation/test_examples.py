"""Worked examples, computed independently of Demur in rational arithmetic or by integration."""

import itertools
import json
import math
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

from demur.estimation import (
    GaussianPrior,
    bayesian_discrete,
    bayesian_gaussian,
    calibrate_discrete,
    estimate_error,
)
from demur.estimation.arrays import Samples, loss_table
from demur.estimation.classical import (
    b632,
    b632_plus,
    bolstered_plane,
    kernel_widths,
    left_out_loss,
)
from demur.estimation.discrete import linear_moments
from demur.estimation.gaussian import belief_of
from demur.estimation.posterior import SIGNS, error_scores, plane_moments
from demur.estimation.rules import Discriminant, Histogram
from demur.estimation.table import Setting, tabulate

EXAMPLES = json.loads(Path(__file__).with_name("examples.json").read_text())
ERRORS = loss_table(None, 2)


def each(kind):
    return pytest.mark.parametrize(
        ("given", "expected"), [(e["input"], e["expected"]) for e in EXAMPLES[kind]]
    )


def close(expected):
    return approx(np.array(expected), abs=1e-9)


def shares(prior):
    return {"c": prior.get("known"), "c_prior": prior.get("beta")}


def points(given):
    first, second = given["points_class0"], given["points_class1"]
    return first + second, [0] * len(first) + [1] * len(second)


def gaussian_prior(given):
    m, scale = [given["m_class0"], given["m_class1"]], given.get("S", given.get("Sigma"))
    return GaussianPrior(m, given["nu"], scale, given.get("kappa", 0), given["covariance"])


@each("discrete")
def test_discrete(given, expected):
    counts = np.array([given["counts_class0"], given["counts_class1"]])
    alpha, labels = [given["alpha_class0"], given["alpha_class1"]], given["classifier"]
    result = bayesian_discrete(counts, labels, alpha=alpha, **shares(given["c_prior"]))
    assert [result.estimate, result.rms**2] == close([expected["estimate"], expected["variance"]])
    other = result.rms_of(given["other_estimate"])
    assert other**2 == close(expected["conditional_mse_of_other_estimate"])
    by_class = np.ravel(linear_moments(counts + alpha, ERRORS[labels].T))
    assert by_class == close([expected[name] for name in ("e0", "e1", "v0", "v1")])


@each("multiclass")
def test_several_classes_and_any_loss(given, expected):
    counts, loss = given["counts_by_class_then_bin"], given["loss_by_predicted_then_true"]
    result = bayesian_discrete(counts, given["classifier"], loss=loss)
    assert [result.estimate, result.rms**2] == close([expected["estimate"], expected["variance"]])


@each("linear_utility")
def test_linear_utilities(given, expected):
    posterior = np.add(given["counts"], given["alpha"])
    u, v = np.array(given["weights"]), np.array(given["second_weights"])
    (mean, variance), second = linear_moments(posterior, u), linear_moments(posterior, v)
    covariance = (linear_moments(posterior, u + v)[1] - variance - second[1]) / 2
    assert [mean, variance, *second, covariance] == close(list(expected.values()))


@each("gaussian_linear")
def test_gaussian_with_a_linear_classifier(given, expected):
    prior, (X, y) = gaussian_prior(given), points(given)
    result = bayesian_gaussian(X, y, prior, (given["a"], given["a0"]), **shares(given["c_prior"]))
    assert [result.estimate, result.rms**2] == close([expected["estimate"], expected["variance"]])

    posterior = belief_of(prior).given(Samples.of(X, y))
    plane = np.array([[*given["a"], given["a0"]]], dtype=float)
    found = dict(zip("ev", plane_moments(posterior, plane), strict=True))
    found["z"] = error_scores(plane, posterior.m, posterior.psi)
    found |= vars(posterior) | {"dof": posterior.dof, "Psi": posterior.psi}
    for label in range(len(SIGNS)):
        for name, value in expected[f"posterior_class{label}"].items():
            assert found[name][0, label] == close(value), name


@pytest.mark.parametrize(
    ("rule", "expected"),
    list(
        zip(["lda", "qda", "3nn", "naive-bayes:3"], EXAMPLES["gaussian_monte_carlo"], strict=True)
    ),
)
def test_gaussian_with_fitted_rules(rule, expected):
    given = EXAMPLES["gaussian_linear"][0]["input"]
    result = bayesian_gaussian(*points(given), gaussian_prior(given), rule)
    assert result.estimate == approx(expected["estimate"], abs=4 * math.hypot(0.0002, 0.0007))
    assert result.rms == approx(expected["posterior_sd"], abs=0.005)
    if rule == "lda":
        exact = [expected["closed_form_estimate"], expected["closed_form_variance"]]
        assert [result.estimate, result.rms**2] == close(exact)
        plane = Discriminant(None).planes(Samples.of(*points(given)))
        assert plane[0] == close([*expected["a"], expected["a0"]])


def test_bolstering():
    given, expected, medians = EXAMPLES["bolstered"].values()
    sample = Samples.of(*points(given))
    assert kernel_widths(sample)[0, [0, -1]] == close(expected["sigma"])
    plane = np.array([[*given["a"], given["a0"]]])
    assert bolstered_plane(sample, plane) == close([expected["bolstered"]])
    for features, median in medians.items():
        one_apart = np.eye(1, int(features)) * [[0], [1], [5], [6]]
        assert kernel_widths(Samples.of(one_apart, [0, 0, 1, 1]))[0, 0] == close(1 / median)


def test_counting_estimators():
    given, expected = EXAMPLES["counting"].values()
    bins, labels = given["bins"], given["labels"]
    sample, rule = Samples.of(bins, labels), Histogram(given["b"], ERRORS)
    assert (
        rule.predict(sample, np.arange(4.0).reshape(1, 4, 1))[0].tolist() == expected["classifier"]
    )
    for name in ("resubstitution", "leave_one_out"):
        assert estimate_error(bins, labels, "histogram", name).estimate == close(expected[name])

    def pooled(weights):
        return left_out_loss(sample, rule, ERRORS, np.array([weights], np.int8))

    folds = itertools.chain(*given["cv_test_folds_by_repeat"])
    assert pooled([~np.isin(range(10), f) for f in folds]) == close([expected["cross_validation"]])
    zero = pooled([np.bincount(rows, minlength=10) for rows in given["bootstrap_resamples"]])
    fit, gamma = np.array([expected["resubstitution"]]), np.array([expected["gamma"]])
    found = np.ravel([zero, b632(fit, zero), b632_plus(fit, zero, gamma)])
    assert found == close([expected[name] for name in ("bootstrap_zero", "b632", "b632_plus")])

    own = {
        n: float(estimate_error(bins, labels, "histogram", n))
        for n in ("bootstrap-zero", "b632-plus")
    }
    assert b632_plus(fit, np.array([own["bootstrap-zero"]]), gamma) == close([own["b632-plus"]])


@each("b632_plus_branches")
def test_each_branch_of_632_plus(given, expected):
    fit, zero, gamma = (np.array([value]) for value in given.values())
    found = np.ravel([b632(fit, zero), b632_plus(fit, zero, gamma)])
    assert found == close([expected["b632"], expected["b632_plus"]])


def test_binning():
    given, expected = EXAMPLES["binning"].values()
    setting = Setting(prior={}, n=10, sampling={}, rule={}, estimator={})
    raw, true = np.array(given["estimates"]), np.array(given["true_errors"])
    table = tabulate(setting, raw, true)
    assert list(table.cuts) == expected["cuts"]
    assert [row.size for row in table.bins] == expected["sizes"]
    assert [row.mean for row in table.bins] == close(expected["calibrated"])
    assert [row.variance for row in table.bins] == close(expected["conditional_mse"])
    assert [table(t).estimate for t in given["queries"]] == close(expected["lookups"])
    assert table(0.05) == table(0.15 - 0.1) == table(-1) != table(0.050001)


def every_sample(bins, n, c_known):
    """Each table of counts as a sample, with its probability under uniform priors."""
    for cells in itertools.combinations_with_replacement(range(2 * bins), n):
        labels, places = np.divmod(cells, bins)
        n1 = int(labels.sum())
        split = math.comb(n, n1) / 2**n if c_known else 1 / (n + 1)
        ways = math.comb(n1 + bins - 1, n1) * math.comb(n - n1 + bins - 1, n - n1)
        yield places, labels, np.bincount(cells, minlength=2 * bins).reshape(2, -1), split / ways


@pytest.mark.parametrize("exact", [t for t in EXAMPLES["exact_calibration"] if t["n"] <= 6])
def test_small_exact_tables_follow_from_every_possible_sample(exact):
    c = exact["c_prior"].get("known")
    sums, variance = defaultdict(lambda: np.zeros(3)), 0
    for places, labels, counts, chance in every_sample(exact["b"], exact["n"], c):
        raw = estimate_error(places, labels, "histogram", exact["estimator"]).estimate
        bayes = bayesian_discrete(counts, c=c)
        sums[round(raw * exact["n"])] += chance * np.array(
            [1, bayes.estimate, bayes.rms_of(0) ** 2]
        )
        variance += chance * bayes.rms**2
    found = [[k, p, m / p, s / p - (m / p) ** 2] for k, (p, m, s) in sorted(sums.items())]
    assert np.array(found) == close([[k, p, mean, rms**2] for k, p, mean, rms in exact["rows"]])
    assert math.sqrt(variance) == close(exact["rms_bayesian"])
    errors, chance, mean, spread = np.transpose(found)
    gap = errors / exact["n"] - mean
    overall = [chance @ mean, chance @ gap, *np.sqrt([chance @ (spread + gap**2), chance @ spread])]
    names = ("mean_true_error", "bias_raw", "rms_raw", "rms_calibrated")
    assert overall == close([exact[name] for name in names])


@pytest.mark.parametrize("exact", EXAMPLES["exact_calibration"])
def test_simulated_tables_match_the_exact_ones(exact):
    n, trials = exact["n"], 100_000
    table = calibrate_discrete(
        n, exact["b"], exact["estimator"], trials=trials, **shares(exact["c_prior"])
    )
    common = [row for row in exact["rows"] if row[1] > 0.01]
    assert len(common) >= 3
    for errors, chance, mean, rms in common:
        allowed = 4 * rms / math.sqrt(chance * trials) + 1e-7
        assert table(errors / n).estimate == approx(mean, abs=allowed)
        assert table(errors / n).rms == approx(rms, abs=allowed)
    mse = sum(row.size * row.variance for row in table.bins) / trials
    assert math.sqrt(mse) == approx(exact["rms_calibrated"], rel=0.01)
    means, sizes = [(row.mean, row.raw) for row in table.bins], [row.size for row in table.bins]
    true, raw = np.average(means, axis=0, weights=sizes)
    allowed = 4 * exact["rms_raw"] / math.sqrt(trials)
    assert [true, raw - true] == approx([exact["mean_true_error"], exact["bias_raw"]], abs=allowed)

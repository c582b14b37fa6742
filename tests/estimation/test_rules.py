from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from demur.errors import InputError
from demur.estimation import Estimator, GaussianPrior, bayesian_gaussian, estimate_error
from demur.estimation.arrays import Samples, loss_table
from demur.estimation.kernels import sampling
from demur.estimation.rules import Histogram, continuous_rule
from demur.estimation.values import ESTIMATORS
from tests.estimation import twins

RULES = ["lda", "qda", "3nn", "scaled-3nn", "naive-bayes"]


def sample(n=40, seed=0):
    rng = np.random.default_rng(seed)
    y = (np.arange(n) % 5 < 2).astype(int)
    return (rng.normal(size=(n, 3)) + y[:, None]) * [1, 20, 0.1], y


@pytest.mark.parametrize(
    ("rule", "twin", "rounded"),
    [
        (Histogram(8, loss_table(None, 2)), twins.histogram, True),
        (continuous_rule("lda", None), twins.lda, False),
        (continuous_rule("lda", 0.7), partial(twins.lda, offset=0.7), False),
        (continuous_rule("qda", None), twins.qda, False),
        (continuous_rule("qda", -1.0), partial(twins.qda, offset=-1), False),
        (continuous_rule("3nn", None), twins.neighbours, True),
        (continuous_rule("scaled-3nn", None), twins.scaled_neighbours, False),
        (continuous_rule("naive-bayes:3", None), twins.naive_bayes, True),
        (continuous_rule("naive-bayes:3", 0.0), partial(twins.naive_bayes, offset=0.0), False),
    ],
)
def test_each_refit_agrees_with_the_slow_twin(rule, twin, rounded):
    rng = np.random.default_rng(1)
    X, y = (np.stack(part) for part in zip(*(sample(seed=s) for s in range(3)), strict=True))
    X = np.floor(X) % 8 if rounded else X + 1e6
    batch = Samples(X, y.astype(np.int16))
    weights = rng.multinomial(40, np.full(40, 1 / 40), size=(3, 10)).astype(np.int8)
    new = X[::-1]
    refitted, fitted = rule.predict_left_out(batch, weights), rule.predict(batch, new)
    for t in range(3):
        assert (fitted[t] == twin(X[t], y[t], new[t])).all()
        for r in range(10):
            rows, out = np.repeat(np.arange(40), weights[t, r]), weights[t, r] == 0
            assert (refitted[t, r, out] == twin(X[t, rows], y[t, rows], X[t, out])).all()


def test_folds_are_even_complete_and_uniformly_shuffled():
    weights = sampling.assign_folds(np.random.default_rng(0).random((3000, 2, 7)), 3)
    tested = (weights == 0).reshape(6000, 3, 7)
    assert (tested.sum(axis=1) == 1).all()
    assert (tested.sum(axis=2) == [3, 2, 2]).all()
    assert tested[:, 0].mean(axis=0) == pytest.approx(np.full(7, 3 / 7), abs=0.025)
    assert (tested[:, :, 0] & tested[:, :, 1]).sum(axis=1).mean() == pytest.approx(
        5 / 21, abs=0.025
    )


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_scikit_learn_pipeline_is_refitted_whole(name):
    X, y = sample(20)
    pipeline = make_pipeline(StandardScaler(), KNeighborsClassifier(3))
    estimator = Estimator(name, repeats=1, resamples=5)
    own = estimate_error(X, y, "scaled-3nn", estimator)
    assert estimate_error(X, y, pipeline, estimator).estimate == own.estimate


def test_simulation_agrees_with_the_closed_forms():
    X, y = sample()
    X /= X.std(axis=0)
    prior = GaussianPrior(np.zeros((2, 3)), 1, 3, 7)
    exact = bayesian_gaussian(X, y, prior)
    simulated = bayesian_gaussian(X, y, prior, LinearDiscriminantAnalysis())
    assert simulated.estimate == pytest.approx(exact.estimate, abs=0.003)
    assert simulated.rms == pytest.approx(exact.rms, abs=0.003)
    bolstered = estimate_error(X, y, LinearDiscriminantAnalysis(), "bolstered").estimate
    assert bolstered == pytest.approx(estimate_error(X, y, "lda", "bolstered").estimate, abs=0.03)


def test_an_unseeded_classifier_gives_one_answer_and_is_left_unchanged():
    X, y = sample()
    forest, estimator = ExtraTreesClassifier(1), Estimator("cross-validation", repeats=1)
    assert len({float(estimate_error(X, y, forest, estimator)) for _ in range(3)}) == 1
    assert forest.random_state is None


def test_several_classes_with_names():
    bins, labels = [0, 0, 1, 1, 2, 2], ["b", "b", "a", "c", "c", "c"]
    assert estimate_error(bins, labels, "histogram", "resubstitution").estimate == 1 / 6
    loss = [[0, 9, 9], [9, 0, 9], [3, 9, 0]]
    assert estimate_error(bins, labels, "histogram", "resubstitution", loss=loss).estimate == 0.5


@pytest.mark.parametrize("rule", ["lda", "qda"])
def test_a_singular_covariance_gets_a_ridge_that_changes_nothing_else(rule):
    X, y = sample()
    singular = np.column_stack([X, X[:, 0] * 2, np.full(40, 0.1)])
    plain = estimate_error(X, y, rule, "leave-one-out").estimate
    assert estimate_error(singular, y, rule, "leave-one-out").estimate == plain


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(
    "X",
    [[0, 0, 0, 0, 0, 0], [0, 0, 0, 0, 1, 1], [1, 2, 3, 4, 5, 6]],
    ids=["flat", "split", "plain"],
)
def test_degenerate_samples_give_error_rates(rule, X):
    y = [0, 0, 0, 0, 1, 1]
    assert all(0 <= estimate_error(X, y, rule, name).estimate <= 1 for name in ESTIMATORS)


@pytest.mark.parametrize("rule", ["lda", "3nn", "naive-bayes", "histogram"])
@pytest.mark.parametrize("label", [0, 1])
def test_one_class_gives_the_constant_classifier(rule, label):
    assert estimate_error([1, 1, 1, 1], [label] * 4, rule, "leave-one-out").estimate == 0


def test_a_bootstrap_that_leaves_nothing_out_is_drawn_again():
    once = Estimator("bootstrap-zero", resamples=1)
    found = {float(estimate_error([0, 1], [0, 1], "lda", once, random_state=s)) for s in range(8)}
    assert found == {1}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, np.nan], [0, 1]), "X holds a missing"),
        ((["a", "b"], [0, 1]), "numbers only"),
        (([1, 2, 3], [0, 1]), "one label for each case"),
        (([1, 2], ["a", None]), "missing label"),
        (([1, 2], pd.Series(["a", None], dtype="string")), "missing label"),
        (([1, 2], pd.Series(["a", 2])), "mixes text and numbers"),
        (([1, 1e308], [0, 1]), "Rescale"),
        (([0.3, 1.2], [0, 1], "Histogram"), "X holds fractions"),
        (([1, 2], [0, 1], ExtraTreesClassifier), "Give an instance"),
        (([1, 2], [0, 1], ExtraTreesRegressor()), "is a regressor"),
        (([1, 2], ["a", "a"]), "needs two classes"),
        (([1, 2, 3], [0, 1, 2]), "for two classes"),
        (([1, 2, 3], [0, 1, 1]), "at least 5 rows"),
        (([1, 2, 3], [0, 1, 1], "qda"), "smaller class has 1"),
        (([1, 2, 3], [0, 1, 1], "lda", "bolstered"), "at least two rows each"),
        (([1, 2, 3], [0, 1, 1], "histogram", "bolstered"), "continuous features"),
        (([1, 2, 3], [0, 1, 1], "svm"), "No rule 'svm'"),
        (([1, 2, 3], [0, 1, 1], "naive-bayes:1"), "number of bins"),
        (([1, 2, 3], [0, 1, 1], "lda", "jackknife"), "No estimator"),
        (([1, 2, 3], [0, 1, 1], KNeighborsClassifier(), "resubstitution"), "failed on a training"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(InputError, match=message):
        estimate_error(*arguments)

"""What is particular to the default classifier. `test_classifiers.py` holds it to the contract."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from scipy.stats import multivariate_t
from sklearn.datasets import make_classification
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold
from sklearn.tree import ExtraTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from demur import AutoClassifier, Gate, GatedClassifier, HistogramNB, Utilities
from demur.method.blending import fitting
from demur.method.blending.columns import SoftStandardiser
from demur.method.blending.discriminant import fit_discriminant
from demur.method.blending.extra_trees import ExtraTrees
from demur.method.blending.fourier import cross_fit_fourier_ridge
from demur.method.blending.member import Sample, thinning
from demur.method.blending.pooling import pool_weights
from demur.method.blending.searched import SearchedBayes
from demur.method.classifiers import auto
from demur.method.classifiers.base import Classifier
from tests.experiment.test_no_rows import numbers_in
from tests.method.stored import through_storage


def sample(rows=240, classes=3):
    X, y = make_classification(
        rows, 5, n_informative=4, n_redundant=0, n_classes=classes, random_state=0
    )
    return Sample(X, y, np.ones(rows), np.arange(rows) % 3, classes, seed=0)


def rings(rows, seed):
    """No line parts the classes, and the true chance of each row's class is known."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    chance = 1 / (1 + np.exp(2 * (X[:, 0] ** 2 + X[:, 1] ** 2 - 1.4)))
    return X, (rng.random(rows) < chance).astype(int), chance


@pytest.mark.slow
@parametrize_with_checks([AutoClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_its_probabilities_are_near_the_true_ones():
    model = AutoClassifier().fit(*rings(1500, 0)[:2])
    X, y, chance = rings(20_000, 1)
    proba = model.predict_proba(X)[:, 1]

    assert np.abs(proba - chance).mean() < 0.04
    by_band = pd.DataFrame({"said": proba, "seen": y}).groupby(pd.qcut(proba, 5)).mean()
    assert np.abs(by_band["said"] - by_band["seen"]).max() < 0.04
    assert sum(model.members_.values()) == pytest.approx(1)
    assert model.members_.get("logistic regression", 0) < 0.3


@pytest.mark.parametrize(("rows", "columns"), [(200, 14), (100, 300)])
def test_a_search_among_noise_does_not_make_it_sure(rows, columns):
    rng, model = np.random.default_rng(0), AutoClassifier()
    y = rng.integers(2, size=rows)
    out_of_fold = model.cross_fit(rng.normal(size=(rows, columns)), y, None, None)

    assert (out_of_fold.argmax(axis=1) == y).mean() < 0.66
    assert np.abs(model.predict_proba(rng.normal(size=(500, columns))) - 0.5).mean() < 0.1


def test_neither_a_lone_category_nor_the_row_of_a_tiny_class_is_kept():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(6, size=(120, 3))).astype("str").rename(columns=str)
    X["mail"] = [f"person{n}@example.org" for n in range(120)]
    actual = np.append(np.arange(119) % 2, 2)
    model = AutoClassifier().fit(X, actual)
    assert "example.org" not in str(model.to_state())
    assert np.isfinite(model.predict_proba(X.assign(mail="new@example.org"))).all()

    member = SearchedBayes(HistogramNB().fit(X, actual), 1, None, model.features_)
    rows = Sample(model.features_.encode(X), actual, np.ones(120), np.arange(120) % 2, 3, 0)
    terms = member.cross_fit(rows).refit().terms
    np.testing.assert_allclose(terms[:, 2], terms[:, :2].mean(axis=1), atol=1)


@pytest.mark.slow
def test_naive_bayes_is_kept_where_it_alone_reads_hundreds_of_categories():
    rng = np.random.default_rng(0)
    codes, chances = rng.integers(600, size=(2, 4000)), rng.choice([0.05, 0.95], 600)
    X = pd.DataFrame({"postcode": codes[0], "noise": codes[1] % 5}).astype("str")
    y = rng.random(4000) < chances[codes[0]]
    model = AutoClassifier().fit(X[:3500], y[:3500])
    assert "naive Bayes" in model.members_
    assert model.score(X[3500:], y[3500:]) > 0.88


def test_a_missing_value_is_evidence_and_a_stray_one_spoils_nothing():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"dose": rng.normal(size=600) * 1e-9, "test": rng.normal(size=600)})
    y = np.where(np.arange(600) % 4, X["dose"].gt(0).map({True: "high", False: "low"}), "untested")
    X.loc[y == "untested", "test"], X.loc[1, "dose"] = np.nan, 1e300
    assert AutoClassifier().fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.97


def test_a_weight_counts_as_repeats_and_the_order_of_rows_does_not_count():
    X, y, _ = rings(60, 0)
    folds, counts = np.arange(60) % 3, np.arange(60) % 4
    repeats = np.random.default_rng(0).permutation(np.repeat(np.arange(60), counts))
    weighted = AutoClassifier(cv=folds).fit(X, y, counts)
    repeated = AutoClassifier(cv=folds[repeats]).fit(X[repeats], y[repeats])
    np.testing.assert_array_equal(weighted.predict_proba(X), repeated.predict_proba(X))


def test_its_state_holds_no_cell_and_no_fold_of_a_training_row():
    X, y, _ = rings(300, 0)
    y[7] = 2  # A class of one row.
    model = AutoClassifier(cv=list(GroupKFold(3).split(X, y, np.arange(300) // 5))).fit(X, y)
    state = through_storage(model.to_state())

    assert state["parameters"] == {"random_state": 0}
    assert not np.isin(X, numbers_in(state)).any()
    assert not [name for name, kept in vars(model).items() if name != "cv" and np.size(kept) >= 300]
    np.testing.assert_array_equal(
        Classifier.from_state(state).predict_proba(X), model.predict_proba(X)
    )


def test_a_gated_blend_is_fitted_once_and_its_gate_sees_out_of_fold_answers(monkeypatch):
    fits, real = [], auto.fit_blend
    monkeypatch.setattr(auto, "fit_blend", lambda *given: fits.append(1) or real(*given))
    X, y, _ = rings(400, 0)
    weights = np.arange(400) % 5 > 0
    model = GatedClassifier(AutoClassifier(), Gate(kind="threshold")).fit(X, y, weights)
    X_new, y_new, _ = rings(3000, 1)
    decided = model.decide(X_new)
    gains = np.where(decided["predicted"] == y_new, -0.65, 0.85) * decided["rejected"]

    assert len(fits) == 1
    assert model.gate_.selection_score_ == pytest.approx(gains.mean(), abs=0.04)
    assert decided["rejected"].any()


def test_rows_past_the_samples_get_out_of_fold_answers_too(monkeypatch):
    monkeypatch.setattr(fitting, "_MOST_CELLS", 3 * 300)
    monkeypatch.setattr(fitting, "_MOST_POOLED_CELLS", 0)
    monkeypatch.setattr(fitting, "_FEWEST_POOLED_ROWS", 400)
    X, y, chance = rings(2000, 0)
    proba = AutoClassifier().cross_fit(X, y, None, 3)
    assert np.abs(proba[:, 1] - chance).mean() < 0.12


def test_thinning_keeps_a_rare_class_and_the_shares():
    actual, folds = (np.arange(10_000) % 500 == 0).astype(int), np.arange(10_000) % 3
    rows, standing_for = thinning(actual, folds, 600, seed=0)
    assert 600 <= len(rows) < 700
    assert actual[rows].sum() == 20
    assert np.bincount(actual[rows], standing_for) == pytest.approx([9980, 20])


def test_the_columns_against_their_definition(monkeypatch):
    monkeypatch.setattr("demur.method.blending.columns._MOST_INDICATORS", 3)
    values = np.column_stack([np.arange(400.0), np.arange(400) % 2, np.arange(400) // 399])
    values[3, 0] = np.nan
    fitted = SoftStandardiser.fit(values, [False, True, True])
    inner = np.delete(values[:, 0], 3).clip(2, 397)
    far = inner.mean() - 14 * inner.std()
    columns = fitted.transform(np.array([[300, 1, 0], [far, np.nan, 0], [np.nan, 0, 0]]))

    # The three common categories, the number and its absence, then the codes with a rare one.
    z = (300 - inner.mean()) / inner.std()
    expected = [[1, 0, 1, z, 0], [1, 0, 0, -4 - np.log(11), 0], [1, 1, 0, 0, 1]]
    np.testing.assert_allclose(columns[:, :5], expected)
    assert columns.shape[1] == 6


def test_trees_as_arrays_vote_as_scikit_learns_do():
    rows = sample(classes=4)
    seen = rows.take(rows.actual != 1)
    trees = [
        ExtraTreeClassifier(min_samples_leaf=size, random_state=0).fit(seen.columns, seen.actual)
        for size in (1, 7, 1000)
    ]
    expected = np.mean([tree.predict_proba(rows.columns) for tree in trees], axis=0)
    proba = ExtraTrees.of(trees, 4).proba(rows.columns)
    np.testing.assert_allclose(proba, np.insert(expected, 1, 0, axis=1), atol=1e-6)


def test_the_discriminant_against_scipys_densities():
    rows = sample()
    fitted = fit_discriminant(rows)
    points = rows.columns @ fitted.axes.weights + fitted.axes.intercepts
    classes = [points[rows.actual == name] for name in range(3)]
    scatters = [len(own) * np.cov(own.T, bias=True) for own in classes]
    joint = []
    for own, scatter in zip(classes, scatters, strict=True):
        shape = (scatter + 5 * sum(scatters) / 240) / (len(own) + 5) + 0.01 * np.eye(5)
        joint.append(np.log(len(own)) + multivariate_t(own.mean(axis=0), shape, 8).logpdf(points))
    np.testing.assert_allclose(fitted.proba(rows.columns), softmax(joint, axis=0).T, atol=1e-9)


def test_the_discriminant_keeps_no_mean_of_a_few_rows():
    rows = sample()
    rows.actual[:] = np.arange(240) < 3
    fitted = fit_discriminant(rows)
    assert not fitted.deviations.intercepts[5:10].any()


def test_the_kernel_ridges_shared_sums_against_separate_fits():
    rows = sample()
    by_fold, refit = cross_fit_fourier_ridge(rows)
    phases = rows.columns @ refit().phases.weights
    waves = np.hstack([np.cos(phases), np.sin(phases)]) / np.sqrt(phases.shape[1])
    shares = np.bincount(rows.actual) / 240
    targets = np.eye(3)[rows.actual] - shares

    def out_of_fold(ridge):
        margins = np.empty((240, 3))
        for held in (rows.folds == fold for fold in range(3)):
            model = Ridge(ridge, fit_intercept=False).fit(waves[~held], targets[~held])
            margins[held] = model.predict(waves[held])
        return margins

    best = min(map(out_of_fold, (0.03, 0.3, 3)), key=lambda each: ((each - targets) ** 2).sum())
    for fold, proba in enumerate(by_fold):
        expected = softmax(4 * (best + shares), axis=1)[rows.folds == fold]
        np.testing.assert_allclose(proba(rows.columns[rows.folds == fold]), expected, atol=1e-8)


def test_the_weights_against_a_plain_search_and_a_toll():
    rng = np.random.default_rng(0)
    actual, weights = rng.integers(3, size=300), rng.random(300)
    logs = rng.normal(size=(3, 300, 3)) + np.multiply.outer([1.5, 0.3, -1], np.eye(3)[actual])

    def loss(tried):
        pooled = log_softmax(tried[0] * logs[0] + tried[1] * logs[1], axis=1)
        return -weights @ pooled[np.arange(300), actual] + ((tried - 1 / 3) ** 2).sum()

    expected = minimize(loss, [1, 1], method="Nelder-Mead").x
    assert pool_weights(logs, actual, weights, np.zeros(3)) == pytest.approx(
        [*expected, 0], abs=1e-3
    )
    assert pool_weights(logs, actual, weights, np.array([0, 50, 0]))[1] == 0


def test_calibrated_probabilities_get_chows_cut_unless_the_rows_clearly_say_otherwise():
    _, y, chance = rings(600, 0)
    honest = np.column_stack([1 - chance, chance])
    brash = softmax(6 * np.log(honest), axis=1)

    trusting = Gate().fit(honest, y, calibrated=True)
    assert (trusting.kind_, trusting.description_["cut"]) == (
        "threshold",
        pytest.approx(0.85 / 1.5),
    )
    assert Gate(kind="threshold").fit(honest, y).description_["cut"] != pytest.approx(0.85 / 1.5)

    cheap = Gate(Utilities(tp=1, fn=0.85, fp=0, tn=0.85), "threshold")
    assert cheap.fit(honest, y, calibrated=True).description_["cut"] == pytest.approx(0.85)
    assert cheap.fit(brash, y, calibrated=True).description_["cut"] > 0.99

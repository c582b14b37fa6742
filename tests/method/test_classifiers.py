"""One contract for Demur's own classifiers, then what is particular to each."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, StandardScaler

from demur import HistogramNB
from demur.errors import InputError
from demur.method.classifiers.base import CLASSIFIERS, Classifier
from demur.method.classifiers.fitting import reproducibly
from demur.method.classifiers.forest import Forest
from demur.method.classifiers.logistic import Logistic
from tests.method.stored import through_storage

KINDS = [pytest.param(kind.estimator, id=name) for name, kind in CLASSIFIERS.all().items()]


@pytest.fixture(autouse=True)
def one_thread():
    """scikit-learn's threads spin, and so crawl, on a busy machine."""
    with reproducibly():
        yield


def numbers(rows=300, classes=3):
    return make_classification(
        rows, 5, n_informative=4, n_redundant=0, n_classes=classes, class_sep=2, random_state=0
    )


@pytest.fixture(scope="module")
def table():
    values, truth = numbers()
    X = pd.DataFrame(values, columns=list("abcde"))
    X["colour"] = np.where(np.arange(300) % 4, np.array(["red", "007", "null"])[truth], None)
    X["constant"], X["empty"] = 1.0, np.nan
    X.loc[::7, "a"] = np.nan
    return X, np.array(["x", "UNKNOWN", "z"])[truth]


@pytest.fixture(scope="module", params=KINDS)
def fitted(request, table):
    X, y = table
    return request.param().fit(X[:200], y[:200], classes=["z", "absent", "x", "UNKNOWN"])


def test_it_learns_and_keeps_the_given_class_order(fitted, table):
    X, y = table
    assert fitted.score(X[200:], y[200:]) > 0.85
    assert fitted.classes_.tolist() == ["z", "absent", "x", "UNKNOWN"]
    proba = fitted.predict_proba(X)
    assert not proba[:, 1].any()
    np.testing.assert_allclose(proba.sum(axis=1), 1)


def test_every_way_of_asking_gives_the_same_bits(fitted, table):
    X = table[0][200:240]
    expected = fitted.predict_proba(X)
    reloaded = Classifier.from_state(through_storage(fitted.to_state()))
    for proba in (
        reloaded.predict_proba(X),
        fitted.predict_proba(X.iloc[:, ::-1].assign(other="ignored")),
        np.vstack([fitted.predict_proba(X[row : row + 1]) for row in range(len(X))]),
    ):
        np.testing.assert_array_equal(proba, expected)
    np.testing.assert_array_equal(reloaded.predict(X), fitted.predict(X))


def test_an_unseen_category_is_treated_as_missing(fitted, table):
    X = table[0]
    unseen = fitted.predict_proba(X.assign(colour="teal", b=np.inf, c=-1e300))
    assert np.isfinite(unseen).all()
    missing = fitted.predict_proba(X.assign(colour=None, b=np.inf, c=-1e300))
    np.testing.assert_array_equal(unseen, missing)


def test_a_lacking_column_or_a_stray_word_is_named(fitted, table):
    with pytest.raises(InputError, match="lacks the columns 'b'"):
        fitted.predict(table[0].drop(columns="b"))
    with pytest.raises(InputError, match=r"'c' needs numbers.*many"):
        fitted.predict(table[0].assign(c="many"))


@pytest.mark.parametrize("kind", KINDS)
def test_one_class_two_classes_and_weights(kind):
    X = np.zeros((40, 1))
    assert kind().fit(X, [5] * 40, classes=[4, 5]).predict_proba(X[:1]).tolist() == [[0, 1]]
    model = HistogramNB(prior="empirical") if isinstance(kind(), HistogramNB) else kind()
    model.fit(X, [0, 1] * 20, sample_weight=[1, 3] * 20)
    assert model.predict_proba(X[:1])[0, 1] == pytest.approx(0.75, abs=0.01)


def test_naive_bayes_agrees_with_scikit_learn_to_the_fixed_point_step():
    X, y = numbers()
    binned = KBinsDiscretizer(8, encode="ordinal", strategy="uniform").fit_transform(X)
    expected = CategoricalNB(alpha=0.5).fit(binned, y).predict_proba(binned)
    ours = HistogramNB(8, smoothing=0.5, prior="empirical").fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X), expected, rtol=6 / 256)


def test_missing_cells_leave_the_prior_and_outliers_go_to_the_end_bins():
    X = pd.DataFrame({"size": [1.0, 2, 3, 4], "kind": list("ppqq"), "same": 0.0})
    model = HistogramNB(prior={"b": 0.2, "a": 0.8}).fit(X, list("aabb"))
    assert model.n_bins_.tolist() == [16, 2, 1]
    blank = pd.DataFrame([{"size": None, "kind": "new", "same": 9}])
    assert model.predict_proba(blank)[0].tolist() == pytest.approx([0.8, 0.2], abs=0.001)
    for outside, end in ((-50, 1), (50, 4)):
        np.testing.assert_array_equal(
            *(model.predict_proba(blank.assign(size=v)) for v in (outside, end))
        )


def test_800_columns_and_unused_bins_give_finite_probabilities():
    random = np.random.default_rng(0)
    model = HistogramNB(512, smoothing=1e-9).fit(random.normal(size=(30, 800)), np.arange(30) % 3)
    np.testing.assert_allclose(model.predict_proba(random.normal(size=(9, 800))).sum(axis=1), 1)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"bins": 1}, "bins is 1"),
        ({"binning": "wide"}, "binning is 'wide'"),
        ({"smoothing": 0}, "smoothing is 0"),
        ({"prior": "flat"}, "prior is 'flat'"),
        ({"prior": {0: 1}}, "lacks the classes '1'"),
        ({"prior": [1, -1]}, "needs a probability"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises(InputError, match=message):
        HistogramNB(**parameters).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("classes", [2, 3])
def test_the_logistic_classifier_agrees_with_scikit_learn(classes):
    X, y = numbers(classes=classes)
    expected = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(Logistic.estimator().fit(X, y).predict_proba(X), expected, atol=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
def test_trees_as_arrays_predict_exactly_as_lightgbm_does(classes):
    X, y = numbers(classes=classes)
    X[(y == 0) & (np.arange(300) % 2 == 0), 0] = X[::7, 1] = np.nan
    model = LGBMClassifier(n_estimators=10, n_jobs=1, verbosity=-1).fit(X[:200], y[:200])
    forest = Forest.fit(X[:200], y[:200], np.ones(200), num_iterations=10)
    np.testing.assert_array_equal(forest.margins(X).squeeze(), model.predict(X, raw_score=True))
    thrice = Forest.mean([forest, forest, forest]).margins(X)
    np.testing.assert_allclose(thrice, forest.margins(X), atol=1e-12)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_value_that_was_never_missing_goes_the_way_of_most_rows(sign):
    X = sign * np.arange(200.0)[:, None]
    forest = Forest.fit(X, (np.arange(200) < 50).astype(int), np.ones(200), num_iterations=1)
    assert forest.margins(np.array([[np.nan]])) == forest.margins(X[-1:]) != forest.margins(X[:1])


def test_a_word_in_a_list_leaves_its_numbers_numeric():
    model = HistogramNB(2).fit([[1.5, "x"], [2.5, "x"], [7.5, "x"], [8.5, "x"]], [0, 0, 1, 1])
    assert model.predict([[2.0, "x"], [8.0, "x"]]).tolist() == [0, 1]


def test_numbered_categories_survive_a_missing_cell():
    whole, gappy = pd.Series([1, 2]), pd.Series([1, 2, None])
    for fitted_to, asked in ((whole, gappy), (gappy[:2], whole)):
        model = HistogramNB().fit(pd.DataFrame({"code": fitted_to.astype("category")}), ["a", "b"])
        assert model.predict(pd.DataFrame({"code": asked}))[:2].tolist() == ["a", "b"]


def test_labels_keep_their_type_and_may_have_only_one():
    labels = [2**60, 2**60 + 1]
    model = HistogramNB().fit([[0], [1]], pd.Series(labels, dtype="Int64"))
    assert model.predict([[0], [1]]).tolist() == labels
    with pytest.raises(InputError, match="Some labels are text"):
        HistogramNB().fit([[0], [1]], pd.Series([1, "a"]))

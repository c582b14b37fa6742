"""How a gate reads probabilities, labels and folds, and what it refuses."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

from demur import Gate
from demur.errors import InputError
from tests.method.answers import answers

PROBA, TRUTH, INPUTS = answers(200, classes=3)
NAMES = np.array(["UNKNOWN", "a", "007"])


def fit(*data, **options):
    return Gate(kind="class-threshold").fit(*data, **options)


def frame(columns, order=(0, 1, 2)):
    return pd.DataFrame(PROBA, columns=columns).iloc[:, list(order)]


@pytest.mark.parametrize(
    ("columns", "labels", "classes"),
    [
        (NAMES, NAMES[TRUTH], None),
        (NAMES, NAMES[TRUTH], NAMES[::-1]),
        ([f"p_{name}" for name in NAMES], NAMES[TRUTH], None),
        ([f"p_{name}" for name in NAMES], NAMES[TRUTH], NAMES),
        (["p_0", "p_1", "p_2"], TRUTH, None),
        ([0, 1, 2], TRUTH.astype(float), None),
        ([1, 2, 3], TRUTH + 1, None),
        (["1", "2", "3"], TRUTH + 1, [1, 2, 3]),
    ],
)
@pytest.mark.parametrize("order", [(1, 2, 0), (2, 1, 0)])
def test_columns_are_matched_by_name(columns, labels, classes, order):
    gate = fit(frame(columns, order), labels, classes=classes)
    expected = fit(PROBA, TRUTH).scores(PROBA)
    for asked in ((0, 1, 2), (2, 0, 1)):
        np.testing.assert_array_equal(gate.scores(frame(columns, asked)), expected)
    with pytest.raises(InputError, match="lack the columns"):
        gate.scores(frame(["x", "y", "z"]))


def test_column_numbers_serve_a_frame_and_names_serve_a_gate_fitted_to_an_array():
    expected = fit(PROBA, TRUTH).scores(PROBA)
    np.testing.assert_array_equal(
        fit(frame(NAMES), TRUTH).scores(frame(NAMES, (1, 0, 2))), expected
    )
    named = fit(PROBA, NAMES[TRUTH], classes=NAMES)
    np.testing.assert_array_equal(named.scores(frame(NAMES, (1, 0, 2))), expected)
    np.testing.assert_array_equal(named.scores(pd.DataFrame(PROBA)), expected)


def test_a_novel_class_is_named_and_always_wrong_and_an_empty_class_is_allowed():
    labels = np.where(PROBA.argmax(axis=1) == 0, "new", "a")
    gate = fit(PROBA, labels, classes=NAMES)
    assert gate.notes_ == (
        "Novel classes have no probability column, and are always wrong: new.",
        "The gate saw no rows of these classes: UNKNOWN, 007.",
    )
    np.testing.assert_array_equal(gate.rejects(PROBA), PROBA.argmax(axis=1) != 1)


def test_sums_near_one_are_renormalised_with_a_note():
    gate = fit(PROBA * 1.00002, TRUTH)
    assert gate.notes_ == ("200 rows of probabilities were renormalised to sum to 1.",)
    np.testing.assert_allclose(gate.scores(PROBA * 0.991), fit(PROBA, TRUTH).scores(PROBA))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([0.25, 0.125, 0.125], r"sums to 0\.5.*normalize"),
        ([2.5, -1, -0.5], "logits.*softmax"),
        ([70, 20, 10], "percentages.*/ 100"),
        ([0.5, 0.5, np.nan], "missing"),
    ],
)
def test_other_rows_are_refused_by_number_with_the_way_out(row, message):
    proba = PROBA.copy()
    proba[7] = row
    with pytest.raises(InputError, match=f"Row 7 .*{message}"):
        fit(proba, TRUTH)


def test_folds_may_be_numbers_names_a_splitter_or_splits():
    expected = fit(PROBA, TRUTH, cv=np.arange(200) // 50).cv_scores_
    for cv in (np.repeat(list("wxyz"), 50), KFold(4), KFold(4).split(PROBA)):
        np.testing.assert_array_equal(fit(PROBA, TRUTH, cv=cv).cv_scores_, expected)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Gate(kind="chow").fit(PROBA, TRUTH), "no gate 'chow'"),
        (lambda: Gate(bins=0).fit(PROBA, TRUTH), "bins is 0"),
        (lambda: Gate(search="all").fit(PROBA, TRUTH), "no search 'all'"),
        (lambda: Gate({"tp": 1}).fit(PROBA, TRUTH), "must be a demur.Utilities"),
        (lambda: fit(PROBA[:, 0], TRUTH), "One score fits two classes"),
        (lambda: fit(PROBA[:0], TRUTH[:0]), "no rows"),
        (lambda: fit(PROBA, TRUTH[1:]), "200 rows but 199 labels"),
        (lambda: fit(PROBA, NAMES[TRUTH]), "classes="),
        (lambda: fit(PROBA, TRUTH, classes=NAMES), "classes="),
        (lambda: fit(PROBA, TRUTH, classes=[0, 1]), "3 different classes"),
        (lambda: fit(PROBA, [None, *TRUTH[1:]]), "Row 0 has no label"),
        (lambda: fit(PROBA, TRUTH, sample_weight=-TRUTH), "not negative"),
        (lambda: fit(PROBA, TRUTH, cv=1), "at least 2 folds"),
        (lambda: fit(PROBA, TRUTH, cv=TimeSeriesSplit()), "exactly one test fold"),
        (lambda: fit(PROBA, TRUTH).rejects([[0.5, 0.5]]), "2 columns.*fitted to 3"),
        (lambda: Gate().fit(PROBA, TRUTH, INPUTS[:9]), "X has 9 rows"),
        (lambda: Gate(kind="logistic").fit(PROBA, TRUTH, INPUTS).rejects(PROBA), "pass X"),
    ],
)
def test_bad_input_is_named(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()


def test_an_unfitted_gate_says_so():
    with pytest.raises(NotFittedError):
        Gate().rejects(PROBA)


def test_labels_that_count_the_columns_another_way_are_refused():
    two, truth, _ = answers(200, classes=2)
    for proba, labels in ((PROBA, TRUTH + 1), (two, truth + 1), (two, 2 * truth - 1)):
        with pytest.raises(InputError, match=r"numbered from 0 to \d.*classes="):
            fit(proba, labels)
        assert not fit(proba, labels, classes=np.unique(labels)).notes_
    one_empty_and_one_novel = np.where(TRUTH == 0, 3, TRUTH)
    assert "always wrong: 3" in fit(PROBA, one_empty_and_one_novel).notes_[0]


def test_single_precision_is_not_worth_a_note():
    assert not fit(PROBA.astype(np.float32), TRUTH).notes_


@pytest.mark.parametrize("cv", [GroupKFold(), 2.5])
def test_folds_that_cannot_be_made_are_refused_with_the_way_out(cv):
    with pytest.raises(InputError, match=r"split\(X, y, groups\)"):
        fit(PROBA, TRUTH, cv=cv)


def test_a_kind_that_was_not_tried_is_refused():
    with pytest.raises(InputError, match="tried class-threshold, and not 'bayes'"):
        fit(PROBA, TRUTH).candidate("bayes")


def test_the_papers_gate_says_that_its_score_is_in_sample():
    assert "in-sample" in Gate(paper=True).fit(PROBA, TRUTH).notes_[-1]

import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from demur import AutoClassifier, Gate, GatedClassifier, HistogramNB
from demur.errors import InputError
from demur.method.classifiers.fitting import reproducibly
from tests.experiment.tables import features

X, Y = make_classification(200, 6, n_informative=4, n_classes=3, flip_y=0.2, random_state=0)
THRESHOLD = Gate(kind="threshold")


@parametrize_with_checks(
    [
        HistogramNB(),
        GatedClassifier(HistogramNB(), Gate(kind="logistic"), cv=2),
        GatedClassifier(LogisticRegression(), THRESHOLD, cv=2),
    ]
)
def test_scikit_learns_checks(estimator, check):
    with reproducibly():
        check(estimator)


@pytest.mark.parametrize(
    "names", [["UNKNOWN", "b", "c"], ["a", "b", "c"], [-1, 0, 2**60 + 1], [True, False, False]]
)
def test_a_rejection_is_missing_and_never_a_class(names):
    y = np.array(names)[Y]
    model = GatedClassifier(HistogramNB(), THRESHOLD).fit(X, y)
    decisions = model.decide(X)
    assert decisions.columns.tolist() == ["predicted", "rejected", "answer"]
    assert decisions["predicted"].tolist() == HistogramNB().fit(X, y).predict(X).tolist()
    assert 0 < decisions["rejected"].sum() < len(X)
    assert decisions["answer"].isna().tolist() == decisions["rejected"].tolist()
    accepted = decisions[~decisions["rejected"]]
    assert accepted["answer"].tolist() == accepted["predicted"].tolist()


def test_one_row_at_a_time_equals_a_batch_whatever_callers_do_with_it():
    frame = pd.DataFrame(X, columns=list("abcdef"), index=np.arange(200) * 10)
    model = GatedClassifier(HistogramNB(), Gate(kind="logistic")).fit(frame, Y)
    expected = model.decide(frame.iloc[:, ::-1])
    for row in range(30):
        decision = model.decide(frame[row : row + 1])
        pd.testing.assert_frame_equal(decision, expected[row : row + 1])
        decision.iloc[0, 0] = 99
        decision["mine"], decision.columns.name = 1, "mine"


@pytest.mark.parametrize("names", [[3, 4, 5], [True, False, False], [1.0, 2.0, 3.0], list("abc")])
def test_filling_in_one_rows_answer_never_reaches_the_next(names):
    model = GatedClassifier(HistogramNB(), THRESHOLD).fit(X, np.array(names)[Y])
    expected = model.decide(X)
    for row in (expected["rejected"].argmax(), expected["rejected"].argmin()):
        mine = model.decide(X[row : row + 1])
        with suppress(ValueError):  # Which says that the array is read-only.
            mine["answer"].values[0] = names[0]
        mine.loc[0, "answer"] = names[1]
        alone = expected[row : row + 1].reset_index(drop=True)
        pd.testing.assert_frame_equal(model.decide(X[row : row + 1]), alone)


@pytest.mark.parametrize("use_inputs", [True, False])
def test_decide_gives_the_verdicts_of_the_gate_asked_directly(use_inputs):
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(g=["u", "v", "w", None] * 50)
    model = GatedClassifier(HistogramNB(), Gate(kind="logistic"), use_inputs=use_inputs)
    model.fit(frame[::2], Y[::2])
    rejected = model.gate_.rejects(model.predict_proba(frame), frame)
    assert 0 < rejected.sum() < len(frame)
    assert model.decide(frame.iloc[:, ::-1])["rejected"].tolist() == rejected.tolist()


def test_the_gate_learns_from_answers_for_unseen_rows():
    memoriser = GatedClassifier(KNeighborsClassifier(1), THRESHOLD).fit(X, np.arange(200) % 3)
    assert memoriser.decide(X)["rejected"].all()


def test_a_frozen_classifier_is_used_as_it_is():
    fitted = LogisticRegression().fit(X[:100], Y[:100])
    model = GatedClassifier(FrozenEstimator(fitted), THRESHOLD).fit(X[100:], Y[100:])
    alone = Gate(kind="threshold").fit(fitted.predict_proba(X[100:]), Y[100:])
    assert model.gate_.description_ == alone.description_
    np.testing.assert_array_equal(model.predict_proba(X), fitted.predict_proba(X))


def test_classes_with_fewer_rows_than_folds_are_named():
    y = np.array(["lone", "pair", "pair", *np.array(["x", "y", "z"])[Y[3:]]])
    model = GatedClassifier(LogisticRegression(), THRESHOLD).fit(X, y)
    assert model.gate_.notes_[-1] == "These classes have fewer rows than folds: lone, pair."
    assert model.gate_.classes_ == ("lone", "pair", "x", "y", "z")


def test_pipelines_inside_and_outside_and_grid_search():
    inner = make_pipeline(StandardScaler(), LogisticRegression())
    weighted = GatedClassifier(inner, THRESHOLD).fit(X, Y, sample_weight=1 + 99 * (Y == 2))
    assert (weighted.predict(X) == 2).mean() > 0.9
    outer = make_pipeline(StandardScaler(), GatedClassifier(HistogramNB(), THRESHOLD))
    grid = {"gatedclassifier__gate__kind": ["none"], "gatedclassifier__estimator__bins": [4, 512]}
    best = GridSearchCV(outer, grid, cv=2).fit(X, Y).best_estimator_[-1]
    assert (best.estimator_.bins, best.gate_.kind_) == (4, "none")


@pytest.mark.parametrize("form", ["texts", "ragged", "dicts"])
def test_inputs_that_are_no_table_are_left_to_the_classifier(form):
    words = [["good"] * (1 + row % 3) if y else ["bad"] for row, y in enumerate(Y)]
    inputs = {
        "texts": [" ".join(row) for row in words],
        "ragged": words,
        "dicts": [dict.fromkeys(row) for row in words],
    }[form]
    reader = CountVectorizer() if form == "texts" else CountVectorizer(analyzer=list)
    model = GatedClassifier(make_pipeline(reader, LogisticRegression()), Gate(kind="logistic"))
    assert model.fit(inputs, Y > 0).decide(inputs)["answer"].tolist() == (Y > 0).tolist()
    assert model.gate_.input_names_ == ()


def test_a_classifier_without_probabilities_is_refused():
    with pytest.raises(InputError, match="LinearSVC has no predict_proba"):
        GatedClassifier(LinearSVC()).fit(X, Y)


def test_a_kind_is_not_a_gate():
    with pytest.raises(InputError, match="must be a Gate"):
        GatedClassifier(HistogramNB(), "bayes").fit(X, Y)


def test_the_examples_in_the_docs_run_and_deliver():
    page = (Path(__file__).parents[2] / "docs/reference/library.md").read_text(encoding="utf-8")
    names = {}
    for example in re.findall(r"```python\n(.*?)```", page, flags=re.DOTALL):
        exec(example, names)
    assert names["delivered"] > 0.97


def test_the_gate_reads_its_own_categories_where_the_classifier_drops_a_lone_one():
    table = features().frame
    X = table[["x"]].assign(site=table["site"].mask(table.index == 0, "a lone one"))
    model = GatedClassifier(AutoClassifier(), Gate(kind="logistic")).fit(X, table["label"])
    assert model.estimator_.features_.categories != model.gate_.features_.categories
    assert (model.decide(X)["rejected"] == model.gate_.rejects(model.predict_proba(X), X)).all()

import numpy as np
import pandas as pd
import pytest

from demur import HistogramNB
from demur.errors import InputError
from demur.method.classifiers.wrapper import search_classifier

CLASSES = ["a", "b", "c", "single"]
COSTS = np.array([[0, 1, 9, 2], [1, 0, 1, 2], [3, 1, 0, 2], [1, 1, 1, 0]], dtype=float)
FOLDS = np.arange(120) % 3


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    truth = np.append(random.integers(3, size=119), 3)
    X = pd.DataFrame(
        {
            "signal": truth + random.normal(size=120) / 2,
            "gappy": np.where(random.random(120) < 0.2, np.nan, random.normal(truth)),
            "word": [*random.choice(["p", "q"], 118), "rare", "rarer"],
            "constant": 1.0,
        }
    )
    return X, np.array(CLASSES)[truth]


def subsets(record):
    evaluations = record.result.evaluations
    for index, score in enumerate(evaluations.score):
        yield [record.features[position] for position in evaluations.features(index)], score


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("costs", [None, COSTS])
def test_every_score_is_that_of_refitting_without_each_fold(table, costs, weighted):
    X, y = table
    weights = np.arange(120) % 4 if weighted else np.ones(120)
    model, records = search_classifier(
        HistogramNB(binning="quantile", prior="empirical"),
        X,
        y,
        bins=(8, 3),
        folds=FOLDS,
        costs=costs,
        sample_weight=weights,
    )
    truth = np.searchsorted(CLASSES, y)
    for record in records:
        assert record.skipped == {"constant": "constant"}
        for names, score in subsets(record):
            predicted = np.empty(120, dtype=int)
            for held in (fold == FOLDS for fold in range(3)):
                refit = HistogramNB(record.bins, "quantile", prior="empirical")
                refit.fit(X.loc[~held, names], truth[~held], weights[~held], classes=range(4))
                predicted[held] = refit.predict(X[held])
            values = predicted == truth if costs is None else -costs[predicted, truth]
            assert score == pytest.approx(np.average(values, weights=weights))
    (chosen,) = (record for record in records if record.chosen)
    assert chosen.result.score == max(record.result.score for record in records)
    assert (model.bins, tuple(model.feature_names_in_)) == (chosen.bins, chosen.selected)


def test_the_papers_search_scores_other_rows_where_a_novel_class_is_wrong(table):
    X, y = table
    _, (record,) = search_classifier(HistogramNB(), X[:80], y[:80], scored_on=(X[80:], y[80:]))
    for names, score in subsets(record):
        assert score == pytest.approx(
            HistogramNB().fit(X[names][:80], y[:80]).score(X[80:], y[80:])
        )


def test_constant_features_alone_are_refused(table):
    with pytest.raises(InputError, match="Every feature is constant"):
        search_classifier(HistogramNB(), table[0][["constant"]], table[1])


def test_a_sampled_search_is_not_fooled_by_classes_that_take_turns(monkeypatch):
    monkeypatch.setattr("demur.method.classifiers.wrapper._LARGEST_TABLE", 0)
    y = np.arange(4000) % 2
    X = pd.DataFrame({"useless": np.arange(4000) // 2 % 2, "telling": y})
    model, _ = search_classifier(HistogramNB(), X, y, folds=np.arange(4000) // 2000)
    assert model.feature_names_in_.tolist() == ["telling"]

"""How long it takes to fit the paper's gate, and to answer one case.

./run python -m benchmarks.latency
"""

import sys
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.datasets import make_classification
from sklearn.naive_bayes import CategoricalNB
from sklearn.preprocessing import KBinsDiscretizer

from benchmarks.baselines import gate_scores
from benchmarks.timing import Figure, report, side_by_side
from demur import Gate, GatedClassifier, HistogramNB
from demur.method.model import Model
from demur.method.monitor import Monitor
from demur.method.search.problems import GateProblem

ROWS = 100_000
CLASSES = 10
FEATURES = 16
CALLS = 500


def whole_fit() -> Figure:
    """The baseline's time depends on the table's size alone, so its terms are random."""
    random = np.random.default_rng(0)
    truth = random.integers(CLASSES, size=ROWS)
    proba = softmax(2 * random.normal(size=(ROWS, CLASSES)) + 5 * np.eye(CLASSES)[truth], axis=1)
    wrong = proba.argmax(axis=1) != truth
    terms = random.integers(-256, 256, size=(FEATURES, ROWS))
    problem = GateProblem(terms, np.zeros(ROWS, int), wrong, np.where(wrong, 0.85, -0.65))
    gate = Gate(kind="bayes", bins=16)
    ours, baseline = side_by_side(
        lambda: gate.fit(proba, truth), lambda: gate_scores(problem, Monitor().threads), rounds=3
    )
    detail = (
        f"{ours:.2f} s for {gate.searches_[0].result.evaluated:,} subsets, NumPy {baseline:.2f} s"
    )
    return Figure(f"A whole bayes fit on {ROWS:,} rows", baseline / ours, 10, detail)


def one_case(kind: str) -> list[Figure]:
    X, y = make_classification(
        5000, FEATURES, n_informative=10, n_classes=CLASSES, class_sep=2, random_state=0
    )
    binned = KBinsDiscretizer(16, encode="ordinal", strategy="uniform").fit_transform(X).astype(int)
    theirs = CategoricalNB().fit(binned, y)
    model = GatedClassifier(HistogramNB(), Gate(kind=kind)).fit(X, y)
    classifier, gate = model.estimator_, model.gate_
    served = Model(classifier, gate, gate.utilities, gate.classes_, inputs=())
    row, case = X[:1], pd.Series(X[0]).add_prefix("x").to_dict()
    ways = {
        "predict_proba, then rejects": lambda: gate.rejects(classifier.predict_proba(row), row),
        "a mapping, as served": lambda: served.decide_one(case),
        "decide, as a DataFrame": lambda: model.decide(row),
    }
    works = [lambda: theirs.predict_proba(binned[:1]), *ways.values()]
    baseline, *times = (t / CALLS * 1e6 for t in side_by_side(*map(repeated, works), rounds=20))
    return [
        Figure(
            f"One case, {gate.kind_} gate: {way}",
            baseline / time,
            5,
            f"{time:.1f} µs, CategoricalNB {baseline:.0f} µs",
        )
        for way, time in zip(ways, times, strict=True)
    ]


def repeated(work: Callable[[], object]) -> Callable[[], object]:
    return lambda: [work() for _ in range(CALLS)]


if __name__ == "__main__":
    sys.exit(report("Times faster", [whole_fit(), *one_case("bayes"), *one_case("auto")]))
